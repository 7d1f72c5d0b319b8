// One function on its way from PTX to a Program: basic blocks of steps over any number of values.
#pragma once

#include "vm/program.h"

#include <optional>
#include <vector>

namespace vgpu::vm {

struct ValueFacts {
  Width width = Width::Narrow;
  std::optional<uint64_t> constant;
  bool invariant = false; ///< A constant, or a result of the prologue.
};

struct BasicBlock {
  std::vector<Step> steps; ///< The last one ends the block.

  std::vector<uint32_t>& successors() { return steps.back().targets; }
  const std::vector<uint32_t>& successors() const { return steps.back().targets; }
};

struct Routine {
  /// Holds the callee's frame address from a call to the callee's first step, and on the way back.
  static constexpr Value kFrameLink{0};

  const ptx::Function* function = nullptr;
  std::vector<ValueFacts> values{{.width = Width::Wide}};
  std::vector<BasicBlock> blocks; ///< The entry is first.
  std::vector<Step> prologue;
  std::vector<Values> pinned; ///< For each PTX register, if all are to keep their values.
  FrameLayout frame;          ///< Its values are kept too, in that case.
  /// A constant that each call adds to the stack: room to save registers, under recursion.
  Value saveBytes;
  uint64_t frameBytes = 0;

  Value add(const ValueFacts& facts) {
    values.push_back(facts);
    return {static_cast<uint32_t>(values.size() - 1)};
  }
  Value temporary(Width width) { return add({.width = width}); }
  Value constant(Width width, uint64_t bits) { return add({width, bits, true}); }
  const ValueFacts& operator[](Value value) const { return values[value.id]; }
};

/// Calls `use` with a reference to each value that a step reads.
template <class StepType, class Use> void forEachSource(StepType& step, Use use) {
  for (auto& source : step.sources)
    use(source);
  if (step.guard)
    use(step.guard);
}

/// The steps that the compiler itself needs. None has a guard.
Step moveStep(Width width, Value result, Value source);
/// Between any two widths.
Step convertStep(Width to, Width from, bool signExtend, Value result, Value source);
Step selectStep(Width width, Value result, Value ifTrue, Value ifFalse, Value condition);
Step notStep(Value result, Value predicate);
Step addWideStep(Value result, Value a, Value b);
Step andWideStep(Value result, Value a, Value b);
Step loadStep(const Transfer& transfer, const Address& from, Values results);
Step storeStep(const Transfer& transfer, const Address& to, const Values& sources);

} // namespace vgpu::vm
