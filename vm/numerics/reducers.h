// How atomics and asynchronous reductions combine an operand with what is in memory.
#pragma once

#include "frontend/ir.h"
#include "vm/lanes.h"
#include "vm/numerics/arithmetic.h"

#include <algorithm>

namespace vgpu::vm {

enum class Reducer : uint8_t { Add, Min, Max, Inc, Dec, And, Or, Xor };

inline Reducer reducerOf(const ptx::Instruction& instruction) {
  return Reducer(*instruction.which({"add", "min", "max", "inc", "dec", "and", "or", "xor"}));
}

template <Reducer Operation, class T> T combine(T old, T operand) {
  if constexpr (!std::is_integral_v<T>)
    return Operation == Reducer::Add   ? fp::add(old, operand)
           : Operation == Reducer::Min ? fp::minimum(old, operand)
                                       : fp::maximum(old, operand);
  else
    switch (Operation) {
    case Reducer::Add:
      return static_cast<BitsOf<T>>(old) + operand;
    case Reducer::Min:
      return std::min(old, operand);
    case Reducer::Max:
      return std::max(old, operand);
    case Reducer::Inc:
      return old >= operand ? 0 : old + 1;
    case Reducer::Dec:
      return old == 0 || old > operand ? operand : old - 1;
    case Reducer::And:
      return old & operand;
    case Reducer::Or:
      return old | operand;
    default:
      return old ^ operand;
    }
}

inline float addFlushing(float old, float operand) {
  return flush(fp::add(flush(old), flush(operand)));
}

/// The adder of global memory passes a signalling NaN on as it is.
inline double addKeepingNans(double old, double operand) {
  return isNan(operand) ? operand : isNan(old) ? old : fp::add(old, operand);
}

} // namespace vgpu::vm
