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
  // `__syncthreads` has gone straight on, since all the threads were together.
  if (step.kind == StepKind::Barrier && step.barrier == BarrierKind::Sync && next != suspended())
    for (Observer* observer : launch.observers)
      observer->barrierOpened(
          {*team, team->blockNumber(*bundle, 0), static_cast<unsigned>((*this)[op->a].base), true});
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

uint32_t WarpEvent::word(unsigned source, unsigned lane) const {
  return reinterpret_cast<const uint32_t*>(dispatch.executor().warpSourcePointers[source])[lane];
}

void Executor::observeWarpStep(unsigned warp, LaneMask members) const {
  LaneMask lanes = members;
  if (const Rendezvous* meeting = bundle->rendezvous[warp].get())
    for (const unsigned lane : Lanes{members & meeting->waiting})
      lanes &= ~(LaneMask{meeting->ops[lane] != warpOp} << lane);
  const Dispatch dispatch(*this, *warpOp);
  for (Observer* observer : launch.observers)
    observer->warpStep({dispatch, warp, members, lanes});
}

void Executor::observeOpening(unsigned block, const Barrier& barrier) const {
  const Block& owner = team->blocks[block];
  uint32_t waiting = 0;
  for (const unsigned warp : Lanes{barrier.counted})
    waiting |= uint32_t{barrier.waiting[warp] != 0} << warp;
  const bool wholeBlock = std::popcount(waiting) + owner.exitedWarps == team->blockWarps;
  for (Observer* observer : launch.observers)
    observer->barrierOpened({*team, block, static_cast<unsigned>(&barrier - owner.barriers->data()),
                             wholeBlock, barrier.counted, waiting});
}

void Executor::failIfStuck(const Op* loop) {
  for (Observer* observer : launch.observers)
    if (observer->isStuck(*this, loop)) {
      if (loop)
        park({loop, path.warps, path.lanes});
      reportWhereThreadsAre(FaultKind::Deadlock, "threads spin in a loop that nothing can end");
    }
}

} // namespace vgpu::vm
