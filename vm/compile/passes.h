// The passes between lowering and a Program. compile.cpp has their order.
#pragma once

#include "vm/compile/routine.h"

#include <span>

namespace vgpu::vm {

/// Each node's successors.
using Graph = std::vector<std::vector<uint32_t>>;

/// The strongly connected components that node 0 reaches. Edges lead only to later components,
/// and each starts with the node by which it was first entered.
std::vector<std::vector<uint32_t>> componentsOf(const Graph& graph);

/// Drops unreachable blocks and orders the rest, so that running the threads that are furthest
/// behind first makes diverged ones meet again as early as they can: branches lead forward, a
/// loop's blocks lie together, and only its last one jumps back.
void layOut(Routine& routine);

/// How often the text of a routine writes and reads each value.
struct Counts {
  std::vector<uint32_t> writes, reads;

  explicit Counts(const Routine& routine);
  bool writtenOnce(Value value) const { return writes[value.id] == 1; }
};

void propagateCopies(Routine& routine);
/// Fuses floating-point products into sums where ptxas does.
void contract(Routine& routine);
void removeDeadSteps(Routine& routine);
/// Moves what is the same in every block of a launch to the prologue.
void hoistInvariants(Routine& routine, uint32_t parameterBytes);
/// Makes a step write straight into the value that its result is copied to.
void coalesceMoves(Routine& routine);
void loosenNans(Routine& routine);
/// Keeps values on the stack across the calls that may come back into the routine.
void saveAcrossRecursion(Routine& routine, std::span<const uint32_t> cycle);

struct Variation {
  std::vector<bool> varying; ///< For each value: it will probably be held lane by lane.
  bool suitsGangs = true;
};
Variation estimateVariation(const Routine& routine);

// Each of these puts a step in front of a group, which does the group's work and skips it, or else
// leaves the work to the group's own steps.
void formGathers(Routine& routine, const Variation& variation);
void formChains(Routine& routine, const Variation& variation);

/// A load that may change places with other loads and with lane steps.
inline bool isPlainLoad(const Step& step) {
  return step.kind == StepKind::Load && !step.guard && step.transfer.strength == Strength::Weak;
}

/// Whether a special register can change within a launch, for one place in a block.
bool changesWithinLaunch(ptx::Special special);
bool isClock(ptx::Special special);

} // namespace vgpu::vm
