// Integer operations that PTX defines for every input and C++ does not. All are free of branches.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace vgpu::vm::integer {

template <class T> constexpr uint32_t kBits = 8 * sizeof(T);
template <class T> using Unsigned = std::make_unsigned_t<T>;

/// A count past the width shifts everything out.
template <std::unsigned_integral T> constexpr T shiftLeft(T value, uint32_t count) {
  return T{count} < kBits<T> ? value << T{count} : 0;
}

template <std::integral T> constexpr T shiftRight(T value, uint32_t count) {
  const Unsigned<T> wide = count;
  if constexpr (std::is_signed_v<T>)
    return value >> (wide < kBits<T> ? wide : kBits<T> - 1);
  else
    return wide < kBits<T> ? value >> wide : 0;
}

/// The low `length` bits, extended as T's sign asks.
template <std::integral T> constexpr T extendLow(T value, uint32_t length) {
  const uint32_t unused = kBits<T> - (length < kBits<T> ? length : kBits<T>);
  return shiftRight<T>(shiftLeft<Unsigned<T>>(value, unused), unused);
}

template <std::integral T> constexpr T minimum(T a, T b) { return a < b ? a : b; }
template <std::integral T> constexpr T maximum(T a, T b) { return a > b ? a : b; }

/// The values that an integer type of at most 32 bits holds, or any other interval.
template <class T = int64_t> struct Bounds {
  T low, high;
  constexpr T clamp(T value) const { return minimum(maximum(value, low), high); }
};

constexpr Bounds<> boundsOf(unsigned bits, bool isSigned) {
  const int64_t low = isSigned ? -(int64_t{1} << (bits - 1)) : 0;
  return {low, low + (int64_t{1} << bits) - 1};
}

} // namespace vgpu::vm::integer
