// Floating-point arithmetic with the card's NaNs and zeros, for Half, BFloat16, float and double.
//
// Every function is free of branches. Those of float and double round as the host does; those of
// the 16-bit types round to nearest, and need the host to do so.
#pragma once

#include "vm/numerics/formats.h"

namespace vgpu::vm::fp {

/// GCC vectorises a choice between words, but not between structs.
template <ShortFloat T> constexpr T choose(bool first, T a, T b) {
  return fromBits<T>(first ? toBits(a) : toBits(b));
}

/// `preferred` if it is a NaN. Given in place of the other operand, it leaves the host no choice.
constexpr double nanOr(double preferred, double other) {
  return isNan(preferred) ? preferred : other;
}

/// Gives an invalid f64 operation the card's NaN. `operand` is a NaN if any operand was.
constexpr double markInvalid(double result, [[maybe_unused]] double operand) {
#ifdef __x86_64__
  return result; // The host gives the same one.
#else
  return isNan(result) && !isNan(operand) ? kInvalidDouble : result;
#endif
}

/// Applies a host operation. Of two f64 NaNs the card keeps the second.
template <class T, class Operation> constexpr T apply(Operation operation, T a, T b) {
  if constexpr (ShortFloat<T>) {
    // An f32 has over twice the digits, so rounding twice does no harm.
    return fromFloat<T>(operation(toFloat(a), toFloat(b)));
  } else if constexpr (std::same_as<T, float>) {
    return canonical(operation(a, b));
  } else {
    const double first = nanOr(b, a);
    return markInvalid(operation(first, b), first);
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

/// Of two f64 NaNs this one keeps the first.
template <std::floating_point T> constexpr T divide(T a, T b) {
  return apply([](T divisor, T dividend) { return dividend / divisor; }, b, a);
}

inline float squareRoot(float a) { return canonical(__builtin_sqrtf(a)); }
inline double squareRoot(double a) { return markInvalid(__builtin_sqrt(a), a); }

inline float multiplyAdd(float a, float b, float c) { return canonical(__builtin_fmaf(a, b, c)); }

/// Of several NaNs the card keeps that of b, then that of c.
inline double multiplyAdd(double a, double b, double c) {
  const double addend = nanOr(b, c), factor = nanOr(addend, a);
  return markInvalid(__builtin_fma(factor, b, addend), factor);
}

/// Makes an inexact sum's last bit odd, by a step toward the exact value, so that it is no tie for
/// a second rounding. `excess` is positive if the exact value is further from zero.
constexpr float roundToOdd(float sum, auto excess) {
  const uint32_t step = excess > 0 ? 1 : excess < 0 ? -1 : 0;
  return fromBits<float>(toBits(sum) + ((toBits(sum) & 1) == 0 ? step : 0));
}

/// For the values of three f16: an f32 that rounds to f16 as the exact result does.
inline float multiplyAddForHalf(float a, float b, float c) {
  // The product is exact, and Knuth's two-sum finds the error of the sum.
  const float product = a * b;
  const float sum = product + c, added = sum - product;
  const float error = (product - (sum - added)) + (c - added);
  return roundToOdd(sum, error * sum);
}

inline Half multiplyAdd(Half a, Half b, Half c) {
  return fromFloat<Half>(multiplyAddForHalf(toFloat(a), toFloat(b), toFloat(c)));
}

inline BFloat16 multiplyAdd(BFloat16 a, BFloat16 b, BFloat16 c) {
  // The product may be out of an f32's range. The error's sign is right whenever the sum is a tie.
  const float sum = __builtin_fmaf(toFloat(a), toFloat(b), toFloat(c));
  const double error = (double{toFloat(a)} * toFloat(b) - sum) + toFloat(c);
  return fromFloat<BFloat16>(roundToOdd(sum, error * sum));
}

/// The negative, as an operand: an f64 NaN keeps its sign.
template <class T> constexpr T opposite(T a) {
  if constexpr (ShortFloat<T>)
    return fromBits<T>(toBits(a) ^ kSignBit<T>);
  else
    return std::same_as<T, double> && isNan(a) ? a : -a;
}

template <class T> constexpr T negate(T a) { return canonical(opposite(a)); }

template <class T> constexpr T absolute(T a) {
  return fromBits<T>(isNan(a) ? toBits(canonical(a)) : magnitudeOf(a));
}

/// `.sat`: clamps to [+0, 1], and a NaN gives +0.
template <class T> constexpr T saturate(T a) {
  constexpr WordOf<T> one = kFormatOf<T>.one(), infinity = kFormatOf<T>.infinity();
  return fromBits<T>(toBits(a) > infinity ? 0 : toBits(a) < one ? toBits(a) : one);
}

/// `.relu`: a negative number or -0 gives +0.
template <class T> constexpr T rectify(T a) {
  const WordOf<T> bits = toBits(canonical(a));
  return fromBits<T>(bits < kSignBit<T> ? bits : 0);
}

/// `.ftz` for a result that was rounded. The card flushes what is subnormal at full precision, even
/// if it then rounds up to the least normal number. The result of twice the size tells.
template <class T> constexpr T flushRounded(T result, T doubled) {
  constexpr int32_t least = kFormatOf<T>.leastNormal();
  const int32_t limit = static_cast<int32_t>(magnitudeOf(doubled)) < 2 * least ? least + 1 : least;
  return fromBits<T>(static_cast<int32_t>(magnitudeOf(result)) < limit ? signOf(result)
                                                                       : toBits(result));
}

/// -0 is less than +0, and a NaN loses to a number.
template <bool Greatest, ShortFloat T> constexpr T extreme(T a, T b) {
  const auto rank = [](T x) {
    const auto onTop = static_cast<int32_t>(toBits(x) << 16);
    return isNan(x) ? (Greatest ? INT32_MIN : INT32_MAX) : onTop ^ (onTop >> 31 & INT32_MAX);
  };
  return canonical(choose(Greatest ? rank(a) > rank(b) : rank(a) < rank(b), a, b));
}

template <bool Greatest, std::floating_point T> constexpr T extreme(T a, T b) {
  const auto winner = [](T x, T y) { return toBits((Greatest ? x > y : x < y) ? x : y); };
  a = isNan(a) ? b : a;
  b = isNan(b) ? a : b;
  // The two orders disagree only on zeros, and only in the sign.
  const WordOf<T> one = winner(a, b), other = winner(b, a);
  return canonical(fromBits<T>(Greatest ? one & other : one | other));
}

template <class T> constexpr T minimum(T a, T b) { return extreme<false>(a, b); }
template <class T> constexpr T maximum(T a, T b) { return extreme<true>(a, b); }

} // namespace vgpu::vm::fp
