// A copy of all that changes in a team as it runs.
#pragma once

#include "vm/async/copy_queue.h"
#include "vm/engine/team.h"

#include <optional>

namespace vgpu::vm {

/// It goes back into the very team that it came from, whose patterns and memory it points to.
class TeamState {
public:
  /// Leaves out the executor's current path.
  explicit TeamState(Team& team);

  Team& restore() const;
  /// Makes a team that was stopped midway fit to start again.
  static void abandon(Team& team);

private:
  struct PathState {
    Path path;
    WarpLanes lanes;
  };

  struct BundleState {
    explicit BundleState(const Bundle& bundle);
    void restore(Bundle& bundle) const;

    std::vector<Patterned> patterns; ///< For each register.
    std::vector<std::byte> lanes;    ///< Of those that have no pattern, end to end.
    std::vector<PathState> paths;
    bool woken;
    WarpLanes live, blocked, inClusterBarrier, awaitingCluster;
    std::array<uint32_t, kMaxWarps> barrierResults;
    std::vector<std::pair<unsigned, Rendezvous>> rendezvous; ///< With their warps.
    std::vector<uint32_t> local;
    uint64_t localBytes;
  };

  struct BlockState {
    BlockState(const Block& block, uint32_t sharedBytes);
    void restore(Block& block) const;

    std::vector<std::byte> shared;
    unsigned exitedWarps;
    uint32_t usedBarriers;
    std::vector<Barrier> barriers;                             ///< The used ones.
    std::vector<std::pair<const void*, CopyQueue>> extensions; ///< The others are only caches.
  };

  Team* team_;
  uint64_t number_, clock_;
  ptx::Extent origin_;
  bool synchronising_;
  std::vector<BundleState> bundles_;
  std::vector<BlockState> blocks_;
};

} // namespace vgpu::vm
