#include "vm/engine/access.h"

namespace vgpu::vm {
namespace {

const Op* followPlan(const Op* op, Executor& x) {
  std::byte* memory = plannedMemory(op, x);
  if (!memory || x.mustMerge(op)) [[unlikely]]
    return op->inner(op, x);
  const Plan& plan = x.windows[op->memo].plan;
  return plan.action(op, x, memory, *plan.pattern, x[op->result]);
}

/// Whether the active lanes are inside the window, and the idle ones at least inside its margin.
bool fitsWithMargin(const Path& path, const Window& window, const Pattern& pattern, uint64_t start,
                    unsigned size) {
  const uint64_t reach = start - window.begin + kSharedMargin;
  if (window.kind != Window::Kind::Shared || window.size < size ||
      reach > window.size + 2 * kSharedMargin ||
      reach + pattern.max + size > window.size + 2 * kSharedMargin)
    return false;
  const auto least = static_cast<int32_t>(window.begin - start);
  const auto most = static_cast<int32_t>(least + window.size - size);
  for (const unsigned warp : Warps{path.warps}) {
    if (pattern.warpMin[warp] >= least && pattern.warpMax[warp] <= most)
      continue;
    // In a run the first and the last active lane are the extremes.
    const LaneMask lanes = path.lanes[warp];
    const LaneMask ends = (lanes & -lanes) | std::bit_floor(lanes);
    for (const unsigned lane : Lanes{pattern.run == kWarpSize ? ends : lanes})
      if (const auto offset = static_cast<int32_t>(pattern.offsets[warp * kWarpSize + lane]);
          offset < least || offset > most)
        return false;
  }
  return true;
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
    if (window.kind == Window::Kind::Local)
      return false;
    if (!window.holds(first, size))
      aim(op, x, warp, lane, first);
    if (!window.holds(start, span) && !fitsWithMargin(x.path, window, pattern, start, size))
      return false;
  }
  if (((start | pattern.bits) & (size - 1)) != 0)
    return false;
  if (window.plan.seen == &pattern)
    return true;
  const Patterned biased = window.bias == kSameForAll.data()
                               ? Patterned{&pattern, 0}
                               : x.bundle->patterns.derive({Recipe::Rule::Linear, &pattern,
                                                            x.bundle->sharedOffset.pattern, 1});
  if (biased.pattern)
    window.plan = {&pattern, span <= window.size ? window.size - span + 1 : 0, size - 1,
                   window.host + biased.base, biased.pattern};
  return biased.pattern != nullptr;
}

Handler plannedAccessHandler() { return followPlan; }

} // namespace vgpu::vm
