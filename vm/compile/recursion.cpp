// A routine has one set of slots, so a call that may enter it again saves the live values just
// below the callee's frame.
#include "vm/compile/liveness.h"
#include "vm/compile/passes.h"

#include <algorithm>

namespace vgpu::vm {

void saveAcrossRecursion(Routine& routine, std::span<const uint32_t> cycle) {
  const Liveness liveness(routine);
  int64_t most = 0;
  for (BasicBlock& block : routine.blocks) {
    const Step call = block.steps.back();
    if (call.kind != StepKind::Call || std::ranges::count(cycle, call.callee) == 0)
      continue;
    std::vector<Step> saves;
    std::vector<Step> restores;
    Address place{ptx::Space::Local, Routine::kFrameLink};
    for (const Value value : liveness.atEntry(call.targets[0])) {
      if (value == Routine::kFrameLink)
        continue;
      const Width width = routine[value].width;
      const Transfer transfer{.bytes = static_cast<uint8_t>(width == Width::Wide ? 8 : 4)};
      const Value held = width == Width::Predicate ? routine.temporary(Width::Narrow) : value;
      place.offset -= 8;
      if (held != value)
        saves.push_back(convertStep(Width::Narrow, width, false, held, value));
      saves.push_back(storeStep(transfer, place, {held}));
      restores.push_back(loadStep(transfer, place, {held}));
      if (held != value)
        restores.push_back(convertStep(width, Width::Narrow, false, value, held));
    }
    most = std::max(most, -place.offset);
    for (auto* steps : {&saves, &restores})
      for (Step& step : *steps)
        step.origin = call.origin;
    block.steps.insert(block.steps.end() - 1, saves.begin(), saves.end());
    auto& after = routine.blocks[call.targets[0]].steps;
    after.insert(after.begin(), restores.begin(), restores.end());
  }
  routine.values[routine.saveBytes.id].constant = (most + 15) / 16 * 16;
}

} // namespace vgpu::vm
