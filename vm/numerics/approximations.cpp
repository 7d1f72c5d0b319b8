#include "vm/numerics/approximations.h"

#include <cmath>

namespace vgpu::vm::approx {
namespace {

constexpr float kNan = kCanonicalNan<float>;
/// What ptxas multiplies a subnormal by.
constexpr float kBoost = 0x1p24F;

template <class Function> float fromTable(float x) {
  const uint32_t position = Function::position(x);
  return Function::result(x, position, Function::table.at(position));
}

} // namespace

float rcp(float x) {
  if (Rcp::ordinary(x))
    return fromTable<Rcp>(x);
  return isNan(x) ? kNan : std::copysign(isTiny(x) ? kInfinity : 0, x);
}

float rsqrt(float x) {
  if (Rsqrt::ordinary(x))
    return fromTable<Rsqrt>(x);
  return isTiny(x) ? std::copysign(kInfinity, x) : x == kInfinity ? 0 : kNan;
}

float sqrt(float x) {
  if (Sqrt::ordinary(x))
    return fromTable<Sqrt>(x);
  return isTiny(x) || x == kInfinity ? flush(x) : kNan;
}

float ex2(float x) {
  if (Ex2::ordinary(x))
    return fromTable<Ex2>(x);
  return isNan(x) ? kNan : 0;
}

float lg2(float x) {
  if (Lg2::ordinary(x))
    return fromTable<Lg2>(x);
  if (isTiny(x))
    return -kInfinity;
  return x == 1 ? 0 : x == kInfinity ? x : kNan;
}

float sin(float x) { return Sin::ordinary(x) ? fromTable<Sin>(x) : kNan; }
float cos(float x) { return Cos::ordinary(x) ? fromTable<Cos>(x) : kNan; }

float tanh(float x) {
  const auto binade = static_cast<uint32_t>(exponentOf(x) - kFirstTanhExponent);
  if (binade >= kTanhBinades.size())
    return exponentOf(x) < 0 ? x : isNan(x) ? kNan : std::copysign(1.F, x);
  const auto [firstRow, droppedBits] = kTanhBinades[binade];
  const uint32_t position = (toBits(x) & kFractionMask) >> droppedBits;
  const TanhRow& row = kTanhRows[firstRow + (position >> kOffsetBits)];
  const int64_t offset = position & kOffsetMask, square = truncatedSquare(offset);
  const int64_t sum = row.constant + row.slope * offset + row.curvature * square * 2;
  return std::copysign(truncated(static_cast<double>(sum) * 0x1p-40), x);
}

float rcpWithSubnormals(float x) {
  const float scale = isTiny(x) ? kBoost : absolute(x) > kGreatestDivisor ? 0.25F : 1;
  return canonical(rcp(x * scale) * scale);
}

float rsqrtWithSubnormals(float x) {
  return isTiny(x) ? canonical(rsqrt(x * kBoost) * 0x1p12F) : rsqrt(x);
}

float sqrtWithSubnormals(float x) {
  return isTiny(x) ? canonical(sqrt(x * kBoost) * 0x1p-12F) : sqrt(x);
}

float ex2WithSubnormals(float x) {
  if (x < Ex2::kLeastNormalPower) {
    const float root = ex2(x / 2);
    return root * root;
  }
  return ex2(x);
}

float lg2WithSubnormals(float x) { return isTiny(x) ? canonical(lg2(x * kBoost) - 24) : lg2(x); }

} // namespace vgpu::vm::approx
