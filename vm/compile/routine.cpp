#include "vm/compile/routine.h"

#include "vm/chained.h"

#include <functional>

namespace vgpu::vm {
namespace {

template <class To, class From> To convert(From value) { return static_cast<To>(value); }
template <class T> T select(T ifTrue, T ifFalse, bool condition) {
  return condition ? ifTrue : ifFalse;
}
bool negate(bool value) { return !value; }
template <class Operation> uint64_t wide(uint64_t a, uint64_t b) { return Operation()(a, b); }

Step laneStep(const LaneKernel& kernel, Algebra algebra, Value result, Values sources) {
  return {.results = {result},
          .sources = std::move(sources),
          .kernel = &kernel,
          .options = {.algebra = algebra}};
}

using KernelsByWidth = std::array<const LaneKernel*, 3>;

constexpr KernelsByWidth kMoves{&vectorised<convert<bool, bool>>,
                                &chained<convert<uint32_t, uint32_t>>,
                                &chained<convert<uint64_t, uint64_t>>};
constexpr KernelsByWidth kSelects{&vectorised<select<bool>>, &vectorised<select<uint32_t>>,
                                  &vectorised<select<uint64_t>>};

} // namespace

Step moveStep(Width width, Value result, Value source) {
  return laneStep(*kMoves[static_cast<size_t>(width)], Algebra::Move, result, {source});
}

Step convertStep(Width to, Width from, bool signExtend, Value result, Value source) {
  const auto step = [&](const LaneKernel& kernel, Algebra algebra = Algebra::None) {
    return laneStep(kernel, algebra, result, {source});
  };
  if (to == from)
    return moveStep(to, result, source);
  if (to == Width::Predicate)
    return step(from == Width::Wide ? scalar<convert<bool, uint64_t>>
                                    : scalar<convert<bool, uint32_t>>);
  if (from == Width::Predicate)
    return step(to == Width::Wide ? scalar<convert<uint64_t, bool>>
                                  : scalar<convert<uint32_t, bool>>);
  if (to == Width::Narrow)
    return step(vectorised<convert<uint32_t, uint64_t>>, Algebra::Truncate);
  return signExtend ? step(vectorised<convert<int64_t, int32_t>>, Algebra::ExtendSigned)
                    : step(vectorised<convert<uint64_t, uint32_t>>, Algebra::Extend);
}

Step selectStep(Width width, Value result, Value ifTrue, Value ifFalse, Value condition) {
  return laneStep(*kSelects[static_cast<size_t>(width)], Algebra::Select, result,
                  {ifTrue, ifFalse, condition});
}

Step notStep(Value result, Value predicate) {
  return laneStep(scalar<negate>, Algebra::Not, result, {predicate});
}

Step addWideStep(Value result, Value a, Value b) {
  return laneStep(vectorised<wide<std::plus<>>>, Algebra::Add, result, {a, b});
}

Step andWideStep(Value result, Value a, Value b) {
  return laneStep(scalar<wide<std::bit_and<>>>, Algebra::And, result, {a, b});
}

Step loadStep(const Transfer& transfer, const Address& from, Values results) {
  return {.kind = StepKind::Load,
          .results = std::move(results),
          .sources = {from.base},
          .space = from.space,
          .transfer = transfer,
          .offset = from.offset};
}

Step storeStep(const Transfer& transfer, const Address& to, const Values& sources) {
  Step step = loadStep(transfer, to, {});
  step.kind = StepKind::Store;
  step.sources.insert(step.sources.end(), sources.begin(), sources.end());
  return step;
}

} // namespace vgpu::vm
