#include "vm/engine/code.h"

#include "vm/engine/register.h"

#include <algorithm>
#include <utility>

namespace vgpu::vm {
namespace {

uint32_t placeAmong(const Values& values, size_t index) {
  return index < values.size() ? placeOf(values[index]) : 0;
}

void bindLanes(Op& op, Code& code, Target target) {
  const Step& step = *op.step;
  op.loop = step.kernel->loops[static_cast<size_t>(target)];
  op.rest = &code.rests.emplace_back(LaneRest{step.options.mode});
  op.run = algebraHandler(step, target);
  if (op.run)
    op.memo = code.derivations++;
  else
    op.run = laneHandler(step);
}

void bindAccess(Op& op, Code& code, Target target) {
  const Step& step = *op.step;
  op.memo = code.windows++;
  op.flag = step.viewable;
  op.run = step.kind == StepKind::Load    ? loadHandler(step.transfer, target)
           : step.kind == StepKind::Store ? storeHandler(step.transfer, target)
                                          : atomicHandler(step);
  if (step.transfer.strength == Strength::Strong)
    op.inner = std::exchange(op.run, strongAccessHandler());
  else if (step.kind != StepKind::Atomic)
    op.inner = std::exchange(op.run, plannedAccessHandler());
}

void bindWarps(Op& op) {
  const Step& step = *op.step;
  op.flag = std::ranges::find_first_of(step.results, step.sources) == step.results.end();
  op.run = warpHandler(step);
}

void bindControl(Op& op, const Code& code) {
  const Step& step = *op.step;
  if (step.guard)
    op.a = placeOf(step.guard);
  op.flag = step.guardNegated;
  if (step.kind == StepKind::Jump)
    op.target = &code.ops[step.targets[0]];
  op.run = controlHandler(step, step.kind == StepKind::Jump && op.target <= &op);
}

std::shared_ptr<const Code> bind(const Program& program, Target target) {
  auto code = std::make_shared<Code>();
  code->ops.resize(program.steps.size());
  for (size_t index = 0; index < program.steps.size(); ++index) {
    const Step& step = program.steps[index];
    Op& op = code->ops[index];
    op.step = &step;
    op.result = placeAmong(step.results, 0);
    op.a = placeAmong(step.sources, 0);
    op.b = placeAmong(step.sources, 1);
    op.c = placeAmong(step.sources, 2);
    op.offset = step.offset;
    for (const Value result : step.results)
      op.keep |= program.slots[result.id].keep;

    if (step.kind == StepKind::Lanes)
      bindLanes(op, *code, target);
    else if (step.kind == StepKind::Chain)
      bindChain(op, *code, program, target);
    else if (step.kind == StepKind::Gather)
      op.run = gatherHandler(step.transfer, target);
    else if (step.accessesMemory())
      bindAccess(op, *code, target);
    else if (step.kind >= StepKind::Jump)
      bindControl(op, *code);
    else if (step.kind == StepKind::Warps)
      bindWarps(op);
    else if (step.kind == StepKind::Reserve)
      op.run = reserveHandler();
    else if (step.kind == StepKind::Barrier || step.kind == StepKind::BarrierResult)
      op.run = barrierHandler(step);
    else if (step.kind != StepKind::Mark)
      op.run = specialHandler(step);
  }
  return code;
}

} // namespace

uint32_t placeOf(Value slot) { return slot.id * sizeof(Register); }

const Code& codeFor(const Program& program, Target target) {
  auto& [once, code] = program.bound[static_cast<size_t>(target)];
  std::call_once(once, [&] { code = bind(program, target); });
  return *code;
}

} // namespace vgpu::vm
