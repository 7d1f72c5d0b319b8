// Floating-point arithmetic with the card's NaNs and zeros, for Half, BFloat16, float and double.
//
// Every function is free of branches. Those of float and double round as the host does; those of
// the 16-bit types round to nearest, and need the host to do so.
#pragma once

#include "vm/numerics/formats.h"

namespace vgpu::vm::fp {

/// Holds every value of T, and the host has arithmetic for it.
template <class T> constexpr auto widen(T value) {
  if constexpr (ShortFloat<T>)
    return toFloat(value);
  else
    return value;
}

/// `preferred` if it is a NaN. Given in place of the other operand, it leaves the host no choice.
constexpr double nanOr(double preferred, double other) {
  return isNan(preferred) ? preferred : other;
}

/// Applies a host operation. Of two f64 NaNs the card keeps the second.
template <class T, class Operation> constexpr T apply(Operation operation, T a, T b) {
  if constexpr (ShortFloat<T>) {
    // An f32 has over twice the digits, so rounding twice does no harm.
    return fromFloat<T>(operation(toFloat(a), toFloat(b)));
  } else if constexpr (std::same_as<T, float>) {
    return canonical(operation(a, b));
  } else {
    const double first = nanOr(b, a), result = operation(first, b);
#ifndef __x86_64__ // which has the card's NaN for an invalid operation
    if (isNan(result) && !isNan(first))
      return kInvalidDouble;
#endif
    return result;
  }
}

template <class T> constexpr T add(T a, T b) {
  return apply([](auto x, auto y) { return x + y; }, a, b);
}

template <class T> constexpr T subtract(T a, T b) {
  return apply([](auto x, auto y) { return x - y; }, a, b);
}

template <class T> constexpr T multiply(T a, T b) {
  return apply([](auto x, auto y) { return x * y; }, a, b);
}

/// -0 is less than +0, and a NaN loses to a number.
template <bool Greatest, class T> constexpr T extreme(T a, T b) {
  const auto x = widen(a), y = widen(b);
  const WordOf<T> tie = Greatest ? toBits(a) & toBits(b) : toBits(a) | toBits(b);
  const bool first = (Greatest ? x > y : x < y) | (isNan(y) & !isNan(x));
  return canonical(fromBits<T>(x == y ? tie : first ? toBits(a) : toBits(b)));
}

template <class T> constexpr T minimum(T a, T b) { return extreme<false>(a, b); }
template <class T> constexpr T maximum(T a, T b) { return extreme<true>(a, b); }

} // namespace vgpu::vm::fp
