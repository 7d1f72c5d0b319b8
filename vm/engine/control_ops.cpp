// Jumps and exits, where paths divide and end.
#include "vm/engine/executor.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

template <bool Backward> const Op* jump(const Op* op, Executor& x) {
  return Backward ? x.loopBack(op->target) : op->target;
}

template <bool Backward> const Op* jumpIf(const Op* op, Executor& x) {
  const Register& guard = x[op->a];
  if (guard.pattern)
    return (guard.base != 0) != op->flag ? jump<Backward>(op, x) : op + 1;

  // The lanes that will be further ahead leave the current path.
  Path ahead = x.split(guard, op->flag == Backward);
  ahead.op = Backward ? op + 1 : op->target;
  if (x.path.warps == 0) {
    x.bundle->release(x.path.lanes);
    x.path = ahead;
    return ahead.op;
  }
  if (ahead.warps != 0)
    x.park(ahead);
  else
    x.bundle->release(ahead.lanes);
  return Backward ? x.loopBack(op->target) : op + 1;
}

const Op* exitAll(const Op*, Executor& x) {
  // The team's last threads have nobody to tell.
  if (x.bundle->paths.empty() && x.team->bundles.size() == 1 && !x.team->synchronising)
    x.bundle->release(x.path.lanes);
  else
    x.retire(x.path);
  return suspended();
}

const Op* exitIf(const Op* op, Executor& x) {
  const Register& guard = x[op->a];
  if (guard.pattern)
    return (guard.base != 0) != op->flag ? exitAll(op, x) : op + 1;
  x.retire(x.split(guard, !op->flag));
  if (x.path.warps != 0)
    return op + 1;
  x.bundle->release(x.path.lanes);
  return suspended();
}

const Op* targetFor(const Op* op, Executor& x, unsigned warp, unsigned lane) {
  const Step& step = *op->step;
  const uint64_t key = x[op->a].at(warp, lane);
  const auto found = std::ranges::lower_bound(step.keys, key);
  if (found != step.keys.end() && *found == key)
    return &x.team->code.ops[step.targets[found - step.keys.begin()]];
  const std::string_view opcode = step.origin ? step.origin->opcode() : "";
  x.fault(op, warp, lane, FaultKind::BadCall,
          opcode == "brx"    ? "index " + std::to_string(key) + " is past the end of the labels"
          : opcode == "call" ? "the pointer leads to no function with these parameters"
                             : "the function's return address was overwritten");
}

/// Sets the predicate in the path's lanes that hold `key`, and says whether those are all.
template <class Lane>
bool matchLanes(const Path& path, const Register& source, Lane key, Register& matches) {
  bool all = true;
  for (const unsigned warp : Warps{path.warps}) {
    const Lane* lanes = source.lanes<Lane>(warp);
    LaneMask bits = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      bits |= detail::kLaneBits[lane] & -static_cast<LaneMask>(lanes[lane] == key);
    matches.ownBits(warp) = bits;
    all = all && (path.lanes[warp] & ~bits) == 0;
  }
  matches.setOwn();
  return all;
}

const Op* jumpByKey(const Op* op, Executor& x) {
  Register& source = x[op->a];
  Register& matches = x.spare(Width::Predicate);
  while (true) {
    const unsigned warp = *Warps{x.path.warps};
    const unsigned lane = *Lanes{x.path.lanes[warp]};
    const Op* target = targetFor(op, x, warp, lane);
    const uint64_t key = source.at(warp, lane);
    if (source.uniform() || (source.width == Width::Wide
                                 ? matchLanes<uint64_t>(x.path, x.expanded(source), key, matches)
                                 : matchLanes<uint32_t>(x.path, x.expanded(source), key, matches)))
      return x.loopBack(target);
    Path part = x.split(matches, true);
    part.op = target;
    x.park(part);
  }
}

} // namespace

Handler controlHandler(const Step& step, bool backward) {
  if (step.kind == StepKind::Switch)
    return jumpByKey;
  if (step.kind == StepKind::Exit)
    return step.guard ? exitIf : exitAll;
  if (step.guard)
    return backward ? jumpIf<true> : jumpIf<false>;
  return backward ? jump<true> : jump<false>;
}

} // namespace vgpu::vm
