#include "vm/engine/transfer.h"

namespace vgpu::vm {
namespace {

template <class Element, unsigned N> struct Load {
  using Loader = Mover<Element, N, false>;
  using Results = std::array<Register*, N>;

  static Loader loaderFor(const Results& results) {
    Loader loader;
    for (unsigned index = 0; index < N; ++index)
      loader.streams[index] = results[index]->stream;
    return loader;
  }

  static void whole(const Results& results, Executor& x, std::byte* memory, const Window& window,
                    const Pattern& pattern, bool mayView) {
    const bool oneBlock = window.bias == kSameForAll.data();
    const bool alike = oneBlock && pattern.periodic;
    if (oneBlock && &pattern == &kUniform) {
      for (Register* result : results)
        result->setCommon();
      Loader loader = loaderFor(results);
      loader.enter(0);
      loader.template run<kWarpSize, 0>(0, memory);
      for (unsigned index = 0; index < N; ++index) {
        results[index]->pattern = &kUniform;
        results[index]->base = loader.lanes[index][0];
      }
    } else if (N == 1 && sizeof(Element) >= 4 && mayView && oneBlock && pattern.run == kWarpSize &&
               pattern.stride == sizeof(Element)) {
      results[0]->setLanes({memory, alike ? kSameForAll.data() : pattern.warpFirst.data()});
    } else {
      for (Register* result : results)
        alike ? result->setCommon() : result->setOwn();
      transfer::byPattern(loaderFor(results), x.path, alike ? 1 : x.path.warps, memory, window.bias,
                          pattern);
    }
  }

  static const Op* run(const Op* op, Executor& x) {
    Results results{&x[op->result]};
    for (unsigned index = 1; index < N; ++index)
      results[index] = &x[op->step->results[index]];
    const Register& address = x[op->a];
    const Window& window = x.windows[op->memo];
    const bool merging = x.mustMerge(op);
    std::byte* memory = reachWhole<Loader::kSize>(op, x, address);
    if (memory && (N == 1 || !merging)) [[likely]] {
      if (merging)
        results[0] = &x.spare(results[0]->width);
      whole(results, x, memory, window, *address.pattern, op->flag || merging);
      if (merging)
        x.merge(x[op->result], *results[0]);
      return op + 1;
    }
    for (Register* result : results)
      x.open(op, *result);
    transfer::byAddress(loaderFor(results), op, x);
    return op + 1;
  }
};

} // namespace

Handler loadHandler(const Transfer& transfer, Target target) {
  return transfer::handlerFor<Load>(transfer, target);
}

} // namespace vgpu::vm
