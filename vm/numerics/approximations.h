// The `.approx` functions, with the H100's bits. See docs/approximations.md.
#pragma once

#include "vm/numerics/approximation_tables.h"
#include "vm/numerics/formats.h"

#include <algorithm>
#include <limits>

namespace vgpu::vm::approx {

// The card's own instructions. They read and write no subnormals, except for `tanh`.
float rcp(float x);
float rsqrt(float x);
float sqrt(float x);
float ex2(float x);
float lg2(float x);
float sin(float x);
float cos(float x);
float tanh(float x);

// What ptxas makes of them without `.ftz`.
float rcpWithSubnormals(float x);
float rsqrtWithSubnormals(float x);
float sqrtWithSubnormals(float x);
float ex2WithSubnormals(float x);
float lg2WithSubnormals(float x);

constexpr unsigned kFractionBits = kF32.fractionBits;
constexpr uint32_t kUnit = kF32.leastNormal(), kOne = kF32.one();
constexpr uint32_t kFractionMask = kUnit - 1;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
/// The greatest number whose reciprocal is normal.
constexpr float kGreatestDivisor = 0x1p126F;

constexpr float absolute(float x) { return fromBits<float>(magnitudeOf(x)); }
constexpr bool isTiny(float x) { return absolute(x) < std::numeric_limits<float>::min(); }
constexpr bool isPositiveNormal(float x) { return toBits(x) - kUnit < kF32.infinity() - kUnit; }
constexpr int32_t exponentOf(float x) {
  return static_cast<int32_t>(magnitudeOf(x) >> kFractionBits) - kF32.bias();
}

/// Rounds toward zero, whatever the host's mode, within the normal range.
constexpr float truncated(double value) {
  constexpr unsigned dropped = kF64.fractionBits - kFractionBits;
  return static_cast<float>(fromBits<double>(toBits(value) >> dropped << dropped));
}

/// The card's 16-bit functions are its f32 ones, rounded toward zero.
template <ShortFloat T> constexpr T shortened(float y) {
  if constexpr (std::same_as<T, BFloat16>) {
    return fromBits<T>(toBits(y) >> 16);
  } else {
    const T nearest = fromFloat<T>(y);
    const bool grew = absolute(toFloat(nearest)) > absolute(y) && absolute(y) < 0x1p16F;
    return fromBits<T>(toBits(nearest) - (grew ? 1 : 0));
  }
}

// Each of these is a function for its `ordinary` arguments, for which `.ftz` makes no difference:
// a table, the argument's `position` in it, and the `result` from what the table gives there.
// They are free of branches and defined for any argument, so that lane loops become vector code.

struct Rcp {
  static constexpr const auto& table = kRcpTable;

  static constexpr bool ordinary(float x) {
    return magnitudeOf(x) - kUnit <= toBits(kGreatestDivisor) - kUnit;
  }
  static constexpr uint32_t position(float x) { return toBits(x) << 1; }
  static constexpr float result(float x, uint32_t, Fixed y) {
    return fromBits<float>(2 * (kOne - kUnit) - (toBits(x) & ~kFractionMask) + (y.high >> 7));
  }
};

/// Roots have rows for two binades, from 1 to 4.
struct Root {
  static constexpr bool ordinary(float x) { return isPositiveNormal(x); }
  static constexpr uint32_t position(float x) { return toBits(x) - kOne; }
  /// Half the exponent, rounded down, in an exponent's place.
  static constexpr uint32_t halfExponent(float x) {
    return static_cast<int32_t>(position(x)) >> 1 & ~kFractionMask;
  }
};

struct Rsqrt : Root {
  static constexpr const auto& table = kRsqrtTable;

  static constexpr float result(float x, uint32_t, Fixed y) {
    const bool powerOfFour = position(x) % (2 * kUnit) == 0;
    const uint32_t significand = powerOfFour ? 2 * kUnit : y.high >> 7;
    return fromBits<float>(kOne - 2 * kUnit - halfExponent(x) + significand);
  }
};

struct Sqrt : Root {
  static constexpr const auto& table = kSqrtTable;

  static constexpr float result(float x, uint32_t, Fixed y) {
    return fromBits<float>(kOne - kUnit + halfExponent(x) + (y.high >> 8));
  }
};

struct Ex2 {
  static constexpr const auto& table = kEx2Table;
  static constexpr float kLeastNormalPower = -126;

  /// Far below, even a subnormal result is zero. A masked softmax has many such arguments.
  static constexpr bool ordinary(float x) { return (x >= kLeastNormalPower) | (x < -160); }
  /// The argument in fixed point, limited to the powers that make zero and infinity.
  static constexpr uint32_t position(float x) {
    const uint32_t size = std::min(magnitudeOf(x), x < 0 ? toBits(127.F) : toBits(128.F));
    const uint32_t fixed = static_cast<int32_t>(fromBits<float>(size | signOf(x)) * 0x1p23F);
    // The card negates a fraction by inverting its bits.
    return fixed - (std::min(fixed & kFractionMask, 1U) & fixed >> 31);
  }
  static constexpr float result(float, uint32_t place, Fixed y) {
    return fromBits<float>(kOne - kUnit + (place & ~kFractionMask) + (y.high >> 8));
  }
};

struct Lg2 {
  static constexpr const auto& table = kLg2Table;

  static constexpr bool ordinary(float x) { return isPositiveNormal(x) & (x != 1); }
  static constexpr uint32_t position(float x) { return toBits(x); }
  static constexpr float result(float x, uint32_t, Fixed y) {
    // The sum has 36 fraction bits, and the card inverts them if it is negative.
    const double fraction = Fixed{y.high, y.low & ~15U}.value();
    return truncated(exponentOf(x) + fraction + (x < 1 ? 0x1p-36F : 0));
  }
};

template <bool Cosine> struct Sine {
  static constexpr const auto& table = kSinTable;
  static constexpr uint32_t kQuadrant = kUnit;
  static constexpr double kTurnsPerRadian = 0x1.45f306p-3;

  static constexpr bool ordinary(float x) { return absolute(x) < kInfinity; }
  /// The size of the angle, in quadrants and fixed point.
  static constexpr uint32_t phase(float x) {
    const float quadrants = truncated(absolute(x) * (4 * kTurnsPerRadian));
    const uint32_t significand = (toBits(quadrants) & kFractionMask) | kUnit;
    const int32_t exponent = exponentOf(quadrants);
    const uint32_t fixed =
        significand << std::clamp(exponent, 0, 31) >> std::clamp(-exponent, 0, 31);
    return fixed + (Cosine ? kQuadrant : 0);
  }
  static constexpr uint32_t position(float x) {
    return phase(x) ^ ((phase(x) & kQuadrant) != 0 ? kQuadrant - 1 : 0);
  }
  static constexpr float result(float x, uint32_t place, Fixed y) {
    const uint32_t sign = (place & 2 * kQuadrant) << 7 ^ (Cosine ? 0 : signOf(x));
    return fromBits<float>(toBits(truncated(y.value())) | sign);
  }
};
using Sin = Sine<false>;
using Cos = Sine<true>;

/// The f64 forms with `.ftz` read and write only the high word. They are the f32 function for the
/// power of `-1 / Root`, with a power of four taken out of the argument.
template <int Root> struct HighWord {
  static constexpr uint64_t kKept = ~uint64_t{0} << 32;

  /// The argument's power of four, to the power of `-1 / root`.
  static constexpr double scale(double x, int root) {
    const auto biased = static_cast<int32_t>(magnitudeOf(x) >> kF64.fractionBits);
    const int32_t power =
        (biased > 0) & (biased <= 2 * kF64.bias()) ? (biased - kF64.bias()) & ~1 : 0;
    return fromBits<double>(static_cast<uint64_t>(kF64.bias() - power / root) << kF64.fractionBits);
  }
  static constexpr float reduced(double x) {
    return static_cast<float>(flush(fromBits<double>(toBits(x) & kKept)) * scale(x, 1));
  }
  static constexpr double restored(float reduced, double x) {
    const double y = flush(reduced * scale(x, Root));
    return fromBits<double>((isNan(y) ? kF64.canonicalNan() : toBits(y)) & kKept);
  }
};

/// `rsqrt.approx.f64` takes one step of the third order from a guess, as ptxas writes it.
struct RefinedRsqrt {
  static constexpr bool isTiny(double x) { return x < std::numeric_limits<double>::min(); }
  static constexpr double normal(double x) { return x * (isTiny(x) ? 0x1p54 : 1); }
  static double refined(double guess, double x) {
    const double error = __builtin_fma(normal(x), -(guess * guess), 1);
    const double y = __builtin_fma(__builtin_fma(error, 0.375, 0.5), guess * error, guess);
    // The guess is already right for a zero or an infinity.
    const bool exact = (x == 0) | (x == std::numeric_limits<double>::infinity());
    const double number = exact ? guess : y * (isTiny(x) ? 0x1p27 : 1);
    return isNan(x) ? canonical(x) : x < 0 ? kInvalidDouble : number;
  }
};

} // namespace vgpu::vm::approx
