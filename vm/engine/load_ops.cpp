#include "vm/engine/transfer.h"

namespace vgpu::vm {
namespace {

/// Copies nothing: the result's lanes are the memory itself.
const Op* view(const Op* op, Executor&, std::byte* memory, const Pattern& pattern,
               Register& result) {
  result.setLanes({memory, pattern.periodic ? kSameForAll.data() : pattern.warpFirst.data()});
  return op + 1;
}

template <class Element, unsigned N> struct Load {
  using Loader = Mover<Element, N, false>;
  using Results = std::array<Register*, N>;

  static constexpr unsigned kCount = N;

  static Results resultsOf(const Op* op, Executor& x, Register& first) {
    Results results{&first};
    for (unsigned index = 1; index < N; ++index)
      results[index] = &x[op->step->results[index]];
    return results;
  }

  static Loader loaderFor(const Results& results) {
    Loader loader;
    for (unsigned index = 0; index < N; ++index)
      loader.streams[index] = results[index]->stream;
    return loader;
  }

  static const Op* uniform(const Op* op, Executor& x, std::byte* memory, const Pattern&,
                           Register& first) {
    const Results results = resultsOf(op, x, first);
    for (unsigned index = 0; index < N; ++index)
      results[index]->setUniform(reinterpret_cast<const Element*>(memory)[index]);
    return op + 1;
  }

  template <unsigned Run, int Stride>
  static const Op* inRuns(const Op* op, Executor& x, std::byte* memory, const Pattern& pattern,
                          Register& first) {
    const Results results = resultsOf(op, x, first);
    for (Register* result : results)
      pattern.periodic ? result->setCommon() : result->setOwn();
    transfer::inRuns<Run, Stride>(loaderFor(results), nullptr, pattern.periodic ? 1 : x.path.warps,
                                  memory, pattern.offsets);
    return op + 1;
  }

  /// For lanes that are any one distance apart, as in a column.
  static const Op* column(const Op* op, Executor& x, std::byte* memory, const Pattern& pattern,
                          Register& first) {
    const Results results = resultsOf(op, x, first);
    for (Register* result : results)
      result->setOwn();
    Loader loader = loaderFor(results);
    const ptrdiff_t stride = pattern.stride;
    for (const unsigned warp : Warps{x.path.warps}) {
      std::byte* top = memory + pattern.warpFirst[warp];
      loader.enter(warp);
      VGPU_INDEPENDENT_LANES
#pragma GCC unroll 4
      for (ptrdiff_t lane = 0; lane < kWarpSize; ++lane)
        loader.one(lane, top + lane * stride);
    }
    return op + 1;
  }

  static bool isViewable(const Pattern& pattern) {
    return N == 1 && sizeof(Element) >= 4 && pattern.run == kWarpSize &&
           pattern.stride == sizeof(Element);
  }

  [[gnu::noinline]] static Plan::Action actionFor(const Op* op, const Pattern& pattern,
                                                  Target target) {
    if (&pattern == &kUniform)
      return uniform;
    if (op->flag && isViewable(pattern))
      return view;
    if (pattern.run > 1 && pattern.stride == Loader::kSize)
      return transfer::actionFor<Load, Loader::kSize>(pattern.run, target);
    if (pattern.run > 1 && pattern.stride == 0)
      return transfer::actionFor<Load, 0>(pattern.run, target);
    if constexpr (N == 1 && sizeof(Element) >= 4)
      if (constexpr int backward = -int{sizeof(Element)};
          pattern.run == kWarpSize && pattern.stride == backward)
        return compiledFor<inRuns<kWarpSize, backward>>(target);
    if (N == 1 && pattern.run == kWarpSize && !pattern.periodic)
      return compiledFor<column>(target);
    return inRuns<1, 0>;
  }

  static const Op* run(const Op* op, Executor& x) {
    Register& result = x[op->result];
    const bool merging = x.mustMerge(op);
    if ((N == 1 || !merging) && x[op->a].pattern && makePlan(op, x)) {
      Window& window = x.windows[op->memo];
      Plan& plan = window.plan;
      if (!plan.action)
        plan.action = actionFor(op, *plan.pattern, x.machine.options().target);
      std::byte* memory = plan.host + (startOf(op, x[op->a]) - window.begin);
      if (!merging)
        return plan.action(op, x, memory, *plan.pattern, result);
      Register& spare = x.spare(result.width);
      (isViewable(*plan.pattern) ? view : plan.action)(op, x, memory, *plan.pattern, spare);
      x.merge(result, spare);
      return op + 1;
    }
    const Results results = resultsOf(op, x, result);
    for (Register* each : results)
      x.open(op, *each);
    transfer::byAddress(loaderFor(results), op, x);
    return op + 1;
  }
};

} // namespace

Handler loadHandler(const Transfer& transfer, Target target) {
  return transfer::handlerFor<Load>(transfer, target);
}

} // namespace vgpu::vm
