// A bundle is the warps that issue together: part of a block, a block, or a gang of neighbouring
// blocks. They share one register file. Those of its threads that are at the same op are a path.
#pragma once

#include "vm/engine/code.h"
#include "vm/engine/register.h"

#include <memory>
#include <vector>

namespace vgpu::vm {

using WarpLanes = std::array<LaneMask, kMaxWarps>;

struct Path {
  enum class State : uint8_t {
    Ready,
    Waiting, ///< Some of its lanes may be blocked.
    Yielded, ///< It polled in vain, and rests until nothing else can run.
  };

  const Op* op = nullptr;
  WarpMask warps = 0;        ///< Those with a lane in the path.
  LaneMask* lanes = nullptr; ///< By warp. Only the entries of `warps` mean anything.
  State state = State::Ready;
};

/// How a load or a store moved all its lanes the last time, to be done again while its address has
/// the same pattern and lies inside the same window.
struct Plan {
  using Action = const Op* (*)(const Op*, Executor&, std::byte* memory, const Pattern&,
                               Register& firstResult);
  const Pattern* seen = nullptr;
  uint64_t limit = 0; ///< The pattern fits at offsets in the window below this.
  uint64_t misalignment = 0;
  std::byte* host = nullptr;        ///< For the offset 0.
  const Pattern* pattern = nullptr; ///< As seen, with any bias added.
  Action action = nullptr;
};

/// A stretch of memory that one op found before, in the addresses that the op uses.
struct Window {
  enum class Kind : uint8_t { Global, Shared, Local };

  uint64_t begin = 0, size = 0; ///< A local window has no size, since it is not contiguous.
  std::byte* host = nullptr;
  const int32_t* bias = kSameForAll.data(); ///< For each warp: in a gang, its block's memory.
  Kind kind = Kind::Global;
  Plan plan;

  bool holds(uint64_t address, uint64_t bytes) const {
    return address - begin < size && bytes <= size - (address - begin);
  }
};

/// The pattern that one op last made.
struct Derivation {
  Recipe recipe;
  Patterned result;
};

/// The lanes of one warp that wait for others in a collective, with what they brought.
struct Rendezvous {
  LaneMask waiting = 0;
  std::array<const Op*, kWarpSize> ops{};
  std::array<LaneMask, kWarpSize> members{};
  std::vector<std::array<uint64_t, kWarpSize>> sources;
};

struct ChainMemo;
struct TeamShape;

struct Bundle {
  /// `first` numbers its first warp through the team's blocks.
  Bundle(const TeamShape& shape, const Code& code, unsigned first, unsigned warps);
  ~Bundle();

  /// Drops all that an earlier launch left.
  void reset(const TeamShape& shape);
  /// Makes one path of all threads.
  void start(const Op* op);

  LaneMask* newLanes();
  void release(LaneMask* lanes) { spareLanes_.push_back(lanes); }
  /// Lets blocked lanes go on.
  void unblock(unsigned warp, LaneMask lanes) {
    blocked[warp] &= ~lanes;
    woken = true;
  }

  /// Local memory holds each word of all threads side by side, as a GPU's does.
  size_t localRowBytes() const { return size_t{warps} * kWarpSize * sizeof(uint32_t); }
  std::byte* localAt(uint64_t address, unsigned warp, unsigned lane) {
    return reinterpret_cast<std::byte*>(&local[(address / 4 * warps + warp) * kWarpSize + lane]) +
           address % 4;
  }
  void growLocal(uint64_t bytes);

  const unsigned first, warps;
  std::vector<Register> registers; ///< The program's slots, then one spare of each width.
  std::vector<Window> windows;
  std::vector<Derivation> derivations;
  std::vector<ChainMemo> chains;
  PatternTable patterns;
  std::array<Patterned, 3> threadIndex;
  Patterned laneIndex, warpIndex;
  Patterned blockIndex, sharedOffset; ///< Within the gang.

  std::vector<Path> paths; ///< All but the one that is running.
  bool woken = false;      ///< A waiting path may have lanes that can go on.
  WarpLanes threads{}, live{}, blocked{};
  WarpLanes inClusterBarrier{}, awaitingCluster{};
  std::array<uint32_t, kMaxWarps> barrierResults{};
  std::vector<std::unique_ptr<Rendezvous>> rendezvous;

  WarpOffsets sharedBias{};
  std::vector<uint32_t> local;
  uint64_t localBytes = 0; ///< Of each thread.

private:
  void findIndexPatterns(const TeamShape& shape);

  struct alignas(64) Line {
    std::byte bytes[64];
  };
  std::unique_ptr<Line[]> room_;
  std::vector<std::unique_ptr<WarpLanes>> allLanes_;
  std::vector<LaneMask*> spareLanes_;
};

} // namespace vgpu::vm
