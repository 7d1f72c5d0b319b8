// The card's floating-point types as bits, and the conversions between them.
//
// The inline functions are free of branches, so lane loops that call them become vector code.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

namespace vgpu::vm {

enum class Rounding : uint8_t;

/// The layout of a binary floating-point type.
struct FloatFormat {
  uint8_t exponentBits, fractionBits;
  /// Without one, the greatest exponent holds numbers too, and only all ones is a NaN.
  bool hasInfinity = true;

  constexpr int bias() const { return (1 << (exponentBits - 1)) - 1; }
  constexpr uint64_t sign() const { return uint64_t{1} << (exponentBits + fractionBits); }
  constexpr uint64_t leastNormal() const { return uint64_t{1} << fractionBits; }
  constexpr uint64_t one() const { return bias() * leastNormal(); }
  constexpr uint64_t infinity() const { return sign() - leastNormal(); }
  constexpr uint64_t canonicalNan() const { return sign() - 1; }
  constexpr uint64_t greatestFinite() const {
    return (hasInfinity ? infinity() : canonicalNan()) - 1;
  }
  bool operator==(const FloatFormat&) const = default;
};

constexpr FloatFormat kE4M3{4, 3, false}, kE5M2{5, 2}, kF16{5, 10}, kBF16{8, 7}, kF32{8, 23},
    kF64{11, 52};
/// A register holds a tf32 in its high 19 bits, as the f32 of the same value.
constexpr FloatFormat kTF32{8, 10};
constexpr unsigned kTF32Padding = kF32.fractionBits - kTF32.fractionBits;

/// The exact value of the format's low bits. A NaN keeps its sign and payload, and is made quiet.
double decodeFloat(FloatFormat format, uint64_t bits);
/// Rounds once to a format narrower than f64, whatever the host's rounding mode. A NaN gives the
/// canonical one. Where IEEE 754 asks for an infinity and the format has none, it saturates.
uint32_t encodeFloat(FloatFormat format, double value, Rounding rounding);

struct Half {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

template <class T>
concept ShortFloat = std::same_as<T, Half> || std::same_as<T, BFloat16>;

template <class T>
constexpr FloatFormat kFormatOf = std::same_as<T, Half>       ? kF16
                                  : std::same_as<T, BFloat16> ? kBF16
                                  : std::same_as<T, float>    ? kF32
                                                              : kF64;

constexpr uint32_t toBits(ShortFloat auto value) { return value.bits; }
constexpr uint32_t toBits(float value) { return std::bit_cast<uint32_t>(value); }
constexpr uint64_t toBits(double value) { return std::bit_cast<uint64_t>(value); }

/// The unsigned type that `toBits` gives for T.
template <class T> using WordOf = decltype(toBits(T{}));

template <class T> constexpr T fromBits(WordOf<T> bits) {
  if constexpr (ShortFloat<T>)
    return T{static_cast<uint16_t>(bits)};
  else
    return std::bit_cast<T>(bits);
}

template <class T> constexpr WordOf<T> kSignBit = kFormatOf<T>.sign();

template <class T> constexpr WordOf<T> signOf(T value) { return toBits(value) & kSignBit<T>; }
template <class T> constexpr WordOf<T> magnitudeOf(T value) { return toBits(value) & ~kSignBit<T>; }

template <class T> constexpr bool isNan(T value) {
  if constexpr (ShortFloat<T>)
    return static_cast<int32_t>(magnitudeOf(value)) > static_cast<int32_t>(kFormatOf<T>.infinity());
  else
    return __builtin_isnan(value);
}

/// Turns a subnormal into the zero of its sign, as `.ftz` does.
template <class T> constexpr T flush(T value) {
  constexpr WordOf<T> exponent = kFormatOf<T>.infinity();
  return fromBits<T>((toBits(value) & exponent) == 0 ? signOf(value) : toBits(value));
}

/// The only NaN that f32, f16 and bf16 arithmetic gives.
template <class T> constexpr T kCanonicalNan = fromBits<T>(kFormatOf<T>.canonicalNan());
/// What an invalid f64 operation gives.
constexpr double kInvalidDouble = fromBits<double>(0xfff8'0000'0000'0000);

/// A NaN as the card's arithmetic passes it on: an f64 is made quiet, and any other canonical.
template <class T> constexpr T canonical(T value) {
  if constexpr (std::same_as<T, double>)
    return isNan(value) ? fromBits<double>(toBits(value) | kF64.leastNormal() >> 1) : value;
  else
    return fromBits<T>(isNan(value) ? toBits(kCanonicalNan<T>) : toBits(value));
}

/// Exact. A NaN keeps its sign and payload.
constexpr float toFloat(BFloat16 value) { return fromBits<float>(toBits(value) << 16); }

constexpr float toFloat(Half value) {
  constexpr uint32_t rebias = kF32.one() - (kF16.one() << 13);
  const auto magnitude = static_cast<int32_t>(magnitudeOf(value));
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 2 * rebias : rebias);
  const uint32_t subnormal = toBits(static_cast<float>(magnitude) * 0x1p-24F);
  return fromBits<float>((magnitude < 0x400 ? subnormal : normal) | signOf(value) << 16);
}

/// Drops the low `count` bits, rounding to nearest even.
constexpr uint32_t shiftToNearest(uint32_t bits, unsigned count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

/// Rounds to nearest even, which must be the host's mode too. A NaN gives the canonical one.
template <ShortFloat T> constexpr T fromFloat(float value) {
  uint32_t bits = 0;
  if constexpr (std::same_as<T, BFloat16>) {
    bits = shiftToNearest(toBits(value), 16);
  } else {
    constexpr uint32_t rebias = kF32.one() - (kF16.one() << 13);
    const float size = fromBits<float>(magnitudeOf(value));
    const uint32_t normal = shiftToNearest(toBits(size < 0x1p16F ? size : 0x1p16F) - rebias, 13);
    // Beside a half, the last place of an f32 is worth the least f16, so the host does the
    // rounding.
    const uint32_t subnormal = toBits(size + 0.5F) - toBits(0.5F);
    bits = (size < 0x1p-14F ? subnormal : normal) | signOf(value) >> 16;
  }
  return fromBits<T>(isNan(value) ? toBits(kCanonicalNan<T>) : bits);
}

/// The halves of an f16x2 or a bf16x2.
template <ShortFloat T> constexpr T lowOf(uint32_t pair) { return fromBits<T>(pair & 0xffff); }
template <ShortFloat T> constexpr T highOf(uint32_t pair) { return fromBits<T>(pair >> 16); }
template <ShortFloat T> constexpr uint32_t pairOf(T low, T high) {
  return toBits(low) | toBits(high) << 16;
}

} // namespace vgpu::vm
