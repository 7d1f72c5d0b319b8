#include "vm/numerics/formats.h"

#include "vm/emitter.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

/// For the exponents of normal doubles.
double powerOfTwo(int exponent) {
  return fromBits<double>(kF64.one() + exponent * kF64.leastNormal());
}

bool roundsOutward(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::Down : Rounding::Up);
}

/// Drops the low `count` bits of a significand.
uint64_t shiftRounding(uint64_t digits, unsigned count, Rounding rounding, bool negative) {
  const uint64_t unit = uint64_t{1} << count;
  if (rounding == Rounding::Nearest)
    return (digits + unit / 2 - 1 + (digits >> count & 1)) >> count;
  return (digits + (roundsOutward(rounding, negative) ? unit - 1 : 0)) >> count;
}

} // namespace

double decodeFloat(FloatFormat format, uint64_t bits) {
  if (format == kF64)
    return canonical(fromBits<double>(bits));
  const uint64_t sign = (bits & format.sign()) != 0 ? kF64.sign() : 0;
  const uint64_t magnitude = bits & (format.sign() - 1);
  const uint64_t aligned = magnitude << (kF64.fractionBits - format.fractionBits);
  if (magnitude > format.greatestFinite())
    return canonical(fromBits<double>(sign | kF64.infinity() | aligned));
  if (magnitude >= format.leastNormal())
    return fromBits<double>(sign | (aligned + toBits(powerOfTwo(-format.bias()))));
  const double least = powerOfTwo(1 - format.bias() - format.fractionBits);
  return fromBits<double>(sign | toBits(static_cast<int32_t>(magnitude) * least));
}

uint32_t encodeFloat(FloatFormat format, double value, Rounding rounding) {
  if (isNan(value))
    return format.canonicalNan();
  const bool negative = signOf(value) != 0;
  const uint64_t sign = negative ? format.sign() : 0;
  const uint64_t magnitude = magnitudeOf(value);
  if (magnitude == 0)
    return sign;

  // A subnormal double is taken for a normal one: both lie far below every narrower format.
  const int field = static_cast<int>(magnitude >> kF64.fractionBits) - kF64.bias() + format.bias();
  const uint64_t digits = (magnitude & (kF64.leastNormal() - 1)) | kF64.leastNormal();
  const int dropped = kF64.fractionBits - format.fractionBits + std::max(1 - field, 0);
  // The leading digit adds one to the exponent's field, and so does a carry out of the fraction.
  const uint64_t rounded = std::max(field - 1, 0) * format.leastNormal() +
                           shiftRounding(digits, std::min(dropped, 62), rounding, negative);
  if (rounded <= format.greatestFinite())
    return sign | rounded;

  const bool infinite = magnitude == kF64.infinity() || rounding == Rounding::Nearest ||
                        roundsOutward(rounding, negative);
  return sign | (infinite && format.hasInfinity ? format.infinity() : format.greatestFinite());
}

} // namespace vgpu::vm
