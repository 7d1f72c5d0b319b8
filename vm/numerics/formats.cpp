#include "vm/numerics/formats.h"

#include "vm/numerics/narrowing.h"

namespace vgpu::vm {
namespace {

/// For the exponents of normal doubles.
double powerOfTwo(int exponent) {
  return fromBits<double>(kF64.one() + exponent * kF64.leastNormal());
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
  return Narrowing{format, rounding}(value);
}

} // namespace vgpu::vm
