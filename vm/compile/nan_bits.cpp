// The card gives particular NaNs, and making them costs the host more than the arithmetic does. A
// step may skip that where its result only goes to steps that treat all NaNs alike.
#include "vm/compile/passes.h"

namespace vgpu::vm {

void loosenNans(Routine& routine) {
  std::vector<bool> seen(routine.values.size());
  std::vector<Values> copiedFrom(routine.values.size());
  Values pending;
  for (const BasicBlock& block : routine.blocks)
    for (const Step& step : block.steps) {
      if (step.is(Algebra::Move) || step.is(Algebra::Select))
        std::ranges::copy(step.sources, std::back_inserter(copiedFrom[step.results[0].id]));
      else if (step.kind != StepKind::Lanes || !step.kernel->ignoresNanBits)
        std::ranges::copy(step.sources, std::back_inserter(pending));
    }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!seen[value.id])
      std::ranges::copy(copiedFrom[value.id], std::back_inserter(pending));
    seen[value.id] = true;
  }
  for (BasicBlock& block : routine.blocks)
    for (Step& step : block.steps)
      if (step.kind == StepKind::Lanes && step.kernel->loose && !seen[step.results[0].id])
        step.kernel = step.kernel->loose;
}

} // namespace vgpu::vm
