// A team is the blocks that one worker runs at a time: a block, a cluster, or a gang of blocks that
// are neighbours along x. All its state is here, so it can be put aside and taken up by any worker.
#pragma once

#include "vm/engine/bundle.h"
#include "vm/windows.h"

#include <memory>
#include <vector>

namespace vgpu::vm {

constexpr uint64_t volumeOf(const ptx::Extent& extent) {
  return uint64_t{extent[0]} * extent[1] * extent[2];
}

/// Teams of one shape can stand in for each other, also in later launches.
struct TeamShape {
  std::shared_ptr<const Program> program;
  ptx::Extent block{}, cluster{};
  uint32_t sharedBytes = 0; ///< Static and dynamic.
  unsigned gang = 1;        ///< With more than one block there is one bundle, and no cluster.
  unsigned bundleWarps = 1;
  /// Where nothing can tell which threads share a warp, a warp takes one row from each of this many
  /// narrow blocks of a gang, so that its lanes reach neighbouring memory.
  unsigned abreast = 1;

  bool operator==(const TeamShape&) const = default;

  unsigned blockThreads() const { return volumeOf(block); }
  unsigned blockWarps() const { return (blockThreads() + kWarpSize - 1) / kWarpSize; }
  unsigned blocks() const { return gang * volumeOf(cluster); }
  uint32_t sharedStride() const { return (sharedBytes + 63) / 64 * 64; }
  /// The lanes that fill up a block's last warp carry on counting, which keeps patterns regular.
  ptx::Extent indexOf(unsigned thread) const;

  struct Owner {
    unsigned block, thread;
  };
  /// Warps are numbered through the team.
  Owner ownerOf(unsigned warp, unsigned lane) const;
};

/// Spare bytes around a team's shared memory, which a load may read for its idle lanes.
constexpr uint32_t kSharedMargin = 4096;

constexpr unsigned kBarriers = 16;
constexpr unsigned kMaxBlockWarps = 32;

struct Barrier {
  /// By warp of the block. A warp counts once all its live lanes have arrived.
  std::array<LaneMask, kMaxBlockWarps> arrived{}, waiting{};
  uint32_t counted = 0; ///< A bit for each warp.
  uint32_t arrivals = 0;
  uint32_t expected = 0; ///< In warps; 0 is all that live.
  uint32_t votes = 0, voters = 0;
  BarrierKind kind = BarrierKind::Sync;
};

struct Block {
  ptx::Extent offset{}; ///< From the team's first block.
  unsigned rank = 0;    ///< In its cluster.
  std::byte* shared = nullptr;
  unsigned exitedWarps = 0;
  uint32_t usedBarriers = 0; ///< A bit for each.
  std::unique_ptr<std::array<Barrier, kBarriers>> barriers;
  std::vector<std::pair<const void*, std::unique_ptr<BlockExtension>>> extensions;
};

struct Team {
  Team(TeamShape shape, Target target);

  /// Sets up the team's first `present` blocks at the kernel's entry.
  void start(const ptx::Extent& first, unsigned present);
  void settleExtensions();
  /// Takes all but the first `count` blocks of a gang out of a path.
  void keepFirst(unsigned count, Path& path) const;

  unsigned blockNumber(const Bundle& bundle, unsigned warp) const {
    return blockOfWarp_[bundle.first + warp];
  }
  Block& blockOf(const Bundle& bundle, unsigned warp) { return blocks[blockNumber(bundle, warp)]; }
  unsigned warpInBlock(const Bundle& bundle, unsigned warp) const {
    return bundle.first + warp - blockNumber(bundle, warp) * blockWarps;
  }
  ptx::Extent indexOf(const Block& block) const {
    return {origin[0] + block.offset[0], origin[1] + block.offset[1], origin[2] + block.offset[2]};
  }

  struct Seat {
    Bundle& bundle;
    unsigned warp;
  };
  Seat seatOf(unsigned block, unsigned warp) {
    const unsigned number = block * blockWarps + warp;
    Bundle& bundle = *bundles[bundleOfWarp_[number]];
    return {bundle, number - bundle.first};
  }

  const TeamShape shape;
  const Code& code;
  const unsigned blockWarps;
  std::vector<Block> blocks;
  std::vector<std::unique_ptr<Bundle>> bundles;

  uint64_t number = 0; ///< Its place in the grid's order.
  ptx::Extent origin{};
  unsigned present = 0;
  uint64_t clock = 0;
  uint64_t memoryGeneration = 0;
  /// Something may wait for threads, so one that exits must say so.
  bool synchronising = false;
  bool blocksChanged = false; ///< `blocks` must be tidied before the next start.

private:
  std::vector<uint16_t> blockOfWarp_, bundleOfWarp_;
  std::vector<std::byte> shared_;
  std::byte* sharedStart_ = nullptr;
};

} // namespace vgpu::vm
