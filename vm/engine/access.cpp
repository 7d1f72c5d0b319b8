#include "vm/engine/access.h"

namespace vgpu::vm {
namespace {

const Op* followPlan(const Op* op, Executor& x) {
  const Register& address = x[op->a];
  const Window& window = x.windows[op->memo];
  const Plan& plan = window.plan;
  const uint64_t start = startOf(op, address);
  const uint64_t offset = start - window.begin;
  if (address.pattern != plan.seen || offset >= plan.limit || (start & plan.misalignment) != 0 ||
      x.mustMerge(op)) [[unlikely]]
    return op->inner(op, x);
  return plan.action(op, x, plan.host + offset, *plan.pattern, x[op->result]);
}

} // namespace

bool makePlan(const Op* op, Executor& x) {
  const Register& address = x[op->a];
  const Pattern& pattern = *address.pattern;
  Window& window = x.windows[op->memo];
  const unsigned size = op->step->transfer.size();
  const uint64_t start = startOf(op, address);
  const uint64_t span = uint64_t{pattern.max} + size;
  if (!window.holds(start, span)) {
    const unsigned warp = *Warps{x.path.warps};
    const unsigned lane = *Lanes{x.path.lanes[warp]};
    const uint64_t first = start + pattern.offsets[warp * kWarpSize + lane];
    if (window.kind == Window::Kind::Local || window.holds(first, size))
      return false;
    aim(op, x, warp, lane, first);
  }
  if (!window.holds(start, span) || ((start | pattern.bits) & (size - 1)) != 0)
    return false;
  if (window.plan.seen == &pattern)
    return true;
  const Patterned biased = window.bias == kSameForAll.data()
                               ? Patterned{&pattern, 0}
                               : x.bundle->patterns.derive({Recipe::Rule::Linear, &pattern,
                                                            x.bundle->sharedOffset.pattern, 1});
  if (biased.pattern)
    window.plan = {&pattern, window.size - span + 1, size - 1, window.host + biased.base,
                   biased.pattern};
  return biased.pattern != nullptr;
}

Handler plannedAccessHandler() { return followPlan; }

} // namespace vgpu::vm
