#include "vm/engine/transfer.h"

namespace vgpu::vm {
namespace {

template <class Element, unsigned N> struct Store {
  using Storer = Mover<Element, N, true>;
  static constexpr unsigned kCount = N;

  static Storer storerFor(const Op* op, Executor& x) {
    Storer storer;
    storer.streams[0] = x.expanded(x[op->b]).stream;
    for (unsigned index = 1; index < N; ++index)
      storer.streams[index] = x.expanded(x[op->step->sources[index + 1]]).stream;
    return storer;
  }

  template <unsigned Run, unsigned Stride>
  static const Op* inRuns(const Op* op, Executor& x, std::byte* memory, const Pattern& pattern,
                          Register&) {
    transfer::inRuns<Run, Stride>(storerFor(op, x), x.path.lanes, x.path.warps, memory,
                                  pattern.offsets);
    x.wrote = true;
    return op + 1;
  }

  static const Op* run(const Op* op, Executor& x) {
    Window& window = x.windows[op->memo];
    if (x[op->a].pattern && makePlan(op, x)) {
      Plan& plan = window.plan;
      if (!plan.action)
        plan.action = plan.pattern->run > 1 && plan.pattern->stride == Storer::kSize
                          ? transfer::actionFor<Store, Storer::kSize>(plan.pattern->run,
                                                                      x.machine.options().target)
                          : inRuns<1, 0>;
      return plan.action(op, x, plan.host + (startOf(op, x[op->a]) - window.begin), *plan.pattern,
                         x[op->result]);
    }
    transfer::byAddress(storerFor(op, x), op, x);
    x.wrote |= window.kind != Window::Kind::Local;
    return op + 1;
  }
};

const Op* reserve(const Op* op, Executor& x) {
  const Register& base = x[op->a];
  const Program& program = *x.team->shape.program;
  const uint64_t limit = program.frameBytes + program.allFramesBytes + x.launch.stackBytes;
  const auto extra = static_cast<uint64_t>(op->offset);
  uint64_t most = 0;
  for (const unsigned warp : Warps{base.uniform() ? x.path.warps & -x.path.warps : x.path.warps})
    for (const unsigned lane : Lanes{x.path.lanes[warp]}) {
      const uint64_t top = base.at(warp, lane);
      if (top > limit || top + extra > limit)
        x.fault(op, warp, lane, FaultKind::StackOverflow, "the thread's stack overflowed",
                {"recursion and alloca may take " + std::to_string(x.launch.stackBytes) + " bytes"},
                ptx::Space::Local);
      most = std::max(most, top + extra);
      if (base.uniform())
        break;
    }
  if (most > x.bundle->localBytes)
    x.bundle->growLocal((most + 15) / 16 * 16); // Widened loads rely on whole units.
  return op + 1;
}

} // namespace

Handler storeHandler(const Transfer& transfer, Target target) {
  return transfer::handlerFor<Store>(transfer, target);
}

Handler reserveHandler() { return reserve; }

} // namespace vgpu::vm
