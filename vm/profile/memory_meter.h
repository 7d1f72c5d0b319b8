// Follows a launch's requests through shared memory, the caches and DRAM, and counts their cost.
#pragma once

#include "vm/observer.h"
#include "vm/profile/caches.h"
#include "vm/profile/counts.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallVector.h>

namespace vgpu::vm::profile {

/// A block, or a cluster, that is under way.
struct Progress {
  unsigned sm = 0;
  ptx::Extent block{};
  std::vector<uint64_t> clocks; ///< For each of its warps, the cycles that it has waited so far.
};

class MemoryMeter {
public:
  MemoryMeter(const Listing& listing, Caches& caches, Counts& counts);

  /// What follows belongs to this block.
  void enter(Progress& progress);
  /// Patterns may have been made anew.
  void forgetPatterns() { memos_.clear(); }

  void add(const Site& site, const MemoryEvent& event);
  /// Ranges come lane by lane, and count once `flush` has made requests of them.
  void add(const Site& site, const RangeEvent& event);
  void flush() {
    if (gatheringSite_)
      flushGathered();
  }
  void finish();

private:
  struct Rule {
    Kind kind;
    Sharing sharing = Sharing::Words;
    double cyclesPerUnit = 1;
  };
  /// What one request costs before the caches have their say.
  struct Analysis {
    LaneMask lanes = 0;
    unsigned row = 0; ///< The warp whose part of a pattern it is.
    Cost cost;
    float cycles = 0;
    llvm::SmallVector<Line, 4> lines;
  };
  struct Tally {
    Traffic traffic;
    float cycles = 0;

    void add(const Analysis& analysis) {
      traffic += {1, analysis.cost.units, analysis.cost.ideal};
      cycles += analysis.cycles;
    }
  };
  /// The ranges of one warp's instruction in one space.
  struct Gathered {
    Request request;
    unsigned count = 0;
    Access access = Access::Read;
  };

  static std::optional<Rule> ruleFor(const Site& site, ptx::Space space, Access access,
                                     bool generic);
  static void analyse(const Request& request, const Rule& rule, Analysis& analysis);

  void addPatterned(const Site& site, const MemoryEvent& event);
  void addScattered(const Site& site, const MemoryEvent& event, unsigned warp);
  void addRequest(const Site& site, const Rule& rule, const Request& request, unsigned warp);
  void account(const Site& site, const Rule& rule, const Tally& tally);
  /// Takes a request for global memory through the caches.
  void travel(const Site& site, const Rule& rule, std::span<const Line> lines, uint64_t firstLine,
              unsigned warp);
  bool isExample(const Site& site, const Rule& rule, const Analysis& analysis) const;
  void keepExample(const Site& site, const Rule& rule, const Request& request, Cost cost,
                   unsigned warp);

  /// These return the latency.
  uint32_t load(const Site& site, std::span<const Line> lines, uint64_t firstLine);
  uint32_t store(const Site& site, std::span<const Line> lines, uint64_t firstLine);
  void contend(const Site& site, std::span<const Line> lines, uint64_t firstLine);
  void wait(const Site& site, unsigned warp, uint32_t latency);

  void stream(const Site& site, uint64_t address, uint64_t size, Access access);
  void fetchTexels(const Site& site, const RangeEvent& event);
  void flushGathered();

  Caches& caches_;
  Counts& counts_;
  Progress* progress_ = nullptr;
  Analysis scratch_;
  /// By pattern, and by the rule, size and alignment: an analysis for each whole warp, and then
  /// some for warps with idle lanes.
  llvm::DenseMap<std::pair<const Pattern*, uint32_t>, std::vector<Analysis>> memos_;
  std::vector<std::array<uint16_t, kWarpSize>> waited_; // By batch and warp.
  std::vector<double> sliceCycles_, sectorCycles_;
  llvm::DenseMap<uint64_t, uint64_t> texelsStreamed_;

  const Site* gatheringSite_ = nullptr;
  unsigned gatheringWarp_ = 0;
  std::array<Gathered, 2> gathered_; // Shared, then global.
};

} // namespace vgpu::vm::profile
