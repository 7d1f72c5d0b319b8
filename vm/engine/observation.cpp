// Runs a step with the launch's observers looking on.
#include "vm/engine/executor.h"
#include "vm/observer.h"

namespace vgpu::vm {

const Program& Dispatch::program() const { return *executor_.team->shape.program; }
uint32_t Dispatch::stepIndex() const { return op_.step - program().steps.data(); }
WarpMask Dispatch::warps() const { return executor_.path.warps; }
LaneMask Dispatch::lanes(unsigned warp) const { return executor_.path.lanes[warp]; }
LaneMask Dispatch::liveLanes(unsigned warp) const { return executor_.bundle->live[warp]; }
const Register& Dispatch::value(Value slot) const { return executor_[slot]; }
unsigned Dispatch::blockRank() const { return executor_.team->blockOf(*executor_.bundle, 0).rank; }

unsigned Dispatch::warpInBlock(unsigned warp) const {
  return executor_.team->warpInBlock(*executor_.bundle, warp);
}

ptx::Extent Dispatch::threadIndex(unsigned warp, unsigned lane) const {
  return executor_.team->shape.indexOf(warpInBlock(warp) * kWarpSize + lane);
}

ptx::Extent Dispatch::blockIndex() const {
  return executor_.team->indexOf(executor_.team->blockOf(*executor_.bundle, 0));
}

const Op* Executor::runObserved(const Op* op) {
  const Step& step = *op->step;
  const Dispatch dispatch(*this, *op);
  if (step.kind == StepKind::Mark) {
    for (Observer* observer : launch.observers)
      observer->instruction(dispatch);
    return op + 1;
  }
  for (Observer* observer : stepObservers_)
    observer->beforeStep(dispatch);
  if (step.kind == StepKind::Barrier)
    for (Observer* observer : launch.observers)
      observer->barrier(dispatch);

  const Op* next = op->run(op, *this);
  if (next == suspended() || step.kind >= StepKind::Jump || step.kind == StepKind::Barrier)
    return next;

  if (step.accessesMemory()) {
    const MemoryEvent event{dispatch,       step.space, step.access(), step.transfer.size(),
                            (*this)[op->a], op->offset};
    for (Observer* observer : launch.observers)
      observer->memory(event);
  }
  for (Observer* observer : stepObservers_)
    observer->afterStep(dispatch);
  return next;
}

void Executor::observeRange(unsigned warp, unsigned lane, ptx::Space space, uint64_t address,
                            uint64_t size, Access access) const {
  const Dispatch dispatch(*this, *warpOp);
  for (Observer* observer : launch.observers)
    observer->range({dispatch, warp, lane, placeOf(space, address), size, access});
}

} // namespace vgpu::vm
