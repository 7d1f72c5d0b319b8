// What can be known of a kernel before it runs: its instructions with their text and costs, and the
// straight stretches that they form. It stays valid after the module has gone.
#pragma once

#include "vm/image.h"
#include "vm/profile/instruction_cost.h"

namespace vgpu::vm::profile {

constexpr uint32_t kNone = UINT32_MAX;

/// Instructions whose accesses follow rules of their own.
enum class Style : uint8_t {
  Plain,
  Increment,   ///< Adds 1 and drops the result. Shared memory counts such lanes in one step.
  FloatAdd,    ///< Shared memory has no such atomic, and the L2's is slow.
  CompareSwap, ///< Takes two wavefronts for one.
  Matrix,      ///< `ldmatrix` and `stmatrix`
  Rows,        ///< `wmma.load` and `wmma.store`
  AsyncCopy,
  Bulk,
  Texture,
  Untracked,
};

/// An instruction.
struct Site {
  std::string text;
  uint32_t ptxLine = 0;
  uint32_t file = kNone, line = 0; ///< In Listing::files.
  InstructionCost cost;
  uint32_t stretch = 0;
  bool leads = false; ///< It is the first of its stretch.
  bool guarded = false, branches = false;
  float latency = 0; ///< Its share of its stretch's.

  uint32_t access = kNone; ///< Its number among those that touch memory.
  Style style = Style::Plain;
  bool returnsValue = false; ///< To a register that is read.
  bool bypassesL1 = false;
  /// With its neighbours it fills 16 bytes of shared memory, which ptxas loads at once if aligned.
  bool widens = false;
  /// The loads of a stretch that do not depend on each other wait side by side, as one batch.
  uint32_t batch = kNone;
  bool opensBatch = false;
};

/// Instructions that a warp runs from first to last, with the same lanes.
struct Stretch {
  uint32_t first = 0, end = 0;
  uint32_t latency = 0; ///< For a warp that runs alone, if its loads hit in L1.
  float issue = 0;      ///< The SM's cycles for one warp, on the busiest pipe.
};

struct Listing {
  /// The kernel must be one that observers see.
  explicit Listing(const Kernel& kernel);

  std::vector<Site> sites;
  std::vector<Stretch> stretches;
  std::vector<std::string> files;
  std::vector<uint32_t> siteOfStep; ///< kNone for steps that enter and leave functions.
  uint32_t accesses = 0, batches = 0;
};

} // namespace vgpu::vm::profile
