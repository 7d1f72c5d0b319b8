#include "vm/engine/transfer.h"

namespace vgpu::vm {
namespace {

template <class Element, unsigned N> struct Store {
  static const Op* run(const Op* op, Executor& x) {
    Mover<Element, N, true> storer;
    storer.streams[0] = x.expanded(x[op->b]).stream;
    for (unsigned index = 1; index < N; ++index)
      storer.streams[index] = x.expanded(x[op->step->sources[index + 1]]).stream;
    const Register& address = x[op->a];
    const Window& window = x.windows[op->memo];
    if (std::byte* memory = reachWhole<N * sizeof(Element)>(op, x, address)) [[likely]]
      transfer::byPattern(storer, x.path, x.path.warps, memory, window.bias, *address.pattern);
    else
      transfer::byAddress(storer, op, x);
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
    x.bundle->growLocal(most);
  return op + 1;
}

} // namespace

Handler storeHandler(const Transfer& transfer, Target target) {
  return transfer::handlerFor<Store>(transfer, target);
}

Handler reserveHandler() { return reserve; }

} // namespace vgpu::vm
