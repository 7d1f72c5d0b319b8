#include "vm/debug/tape.h"

#include "vm/debug/inspection.h"

#include <llvm/ADT/ScopeExit.h>

#include <algorithm>

namespace vgpu::vm {

bool Tape::wants(const Step& step) {
  if (step.kind == StepKind::Special)
    return step.special >= ptx::Special::Globaltimer && step.special <= ptx::Special::GlobaltimerHi;
  return step.kind == StepKind::Warps && step.origin->opcode() == "call";
}

const Op* Tape::perform(const Op* op, Executor& x, const std::function<const Op*()>& run) {
  if (position_ < results_.size()) {
    // Reading a clock also tells the scheduler that the warp may be waiting.
    if (op->step->kind == StepKind::Special)
      run();
    play(op, x);
    return op + 1;
  }
  const uint64_t generation = x.machine.memory().generation();
  const llvm::scope_exit stop([&] {
    recording_ = false;
    freed_ |= op->step->kind == StepKind::Warps && x.machine.memory().generation() != generation;
  });
  recording_ = true;
  written_.clear();
  const Op* next = run();
  record(op, x);
  return next;
}

void Tape::range(const RangeEvent& event) {
  if (recording_ && event.access != Access::Read)
    written_.push_back({event.warp, event.lane, event.place, std::vector<std::byte>(event.size)});
}

void Tape::record(const Op* op, const Executor& x) {
  for (Patch& patch : written_)
    WarpView(x, patch.warp).memory(patch.lane).read(patch.place, patch.bytes);
  if (!written_.empty())
    patches_[position_] = written_;

  const Register& result = x[op->step->results[0]];
  for (const unsigned warp : Warps{x.path.warps}) {
    std::vector<uint64_t> values;
    for (const unsigned lane : Lanes{x.path.lanes[warp]})
      values.push_back(result.at(warp, lane));
    if (std::ranges::count(values, values[0]) == std::ssize(values))
      values.resize(1);
    results_.push_back(values.size());
    results_.insert(results_.end(), values.begin(), values.end());
  }
  position_ = results_.size();
}

void Tape::play(const Op* op, Executor& x) {
  if (const auto found = patches_.find(position_); found != patches_.end())
    for (const auto& [warp, lane, place, bytes] : found->second) {
      x.warpOp = op;
      x.observeRange(warp, lane, place.space, place.address, bytes.size(), Access::Write);
      WarpView(x, warp).memory(lane).write(place, bytes);
    }

  // A race with the host can make a second run differ, and then the tape may run out.
  const auto at = [&](size_t index) { return index < results_.size() ? results_[index] : 0; };
  Register& result = x[op->step->results[0]];
  x.kernels.materialise(result, x.bundle->warps);
  for (const unsigned warp : Warps{x.path.warps}) {
    const uint64_t count = at(position_);
    for (size_t next = position_ + 1; const unsigned lane : Lanes{x.path.lanes[warp]}) {
      const uint64_t value = at(count == 1 ? next : next++);
      if (result.width == Width::Wide)
        result.ownLanes<uint64_t>(warp)[lane] = value;
      else
        result.ownLanes<uint32_t>(warp)[lane] = value;
    }
    position_ = std::min<size_t>(position_ + 1 + count, results_.size());
  }
}

} // namespace vgpu::vm
