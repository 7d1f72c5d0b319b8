#include "vm/numerics/tensor_core.h"

#include "vm/emitter.h"
#include "vm/numerics/formats.h"

#include <algorithm>
#include <cmath>

namespace vgpu::vm {

float accumulateOne(Planes a, Planes b, unsigned row, unsigned column, Accumulation how,
                    float addend) {
  // A double holds any product exactly, and any sum of aligned terms.
  const auto forEachTerm = [&](auto use) {
    if (addend != 0)
      use(addend, std::max(std::ilogb(addend), leastExponent(how)));
    for (size_t plane = 0; plane < a.size(); ++plane)
      for (unsigned word = 0; word < kTileRowWords; ++word) {
        const unsigned left = Panel::slot(Panel::Side::Left, row, word);
        const unsigned right = Panel::slot(Panel::Side::Right, column, word);
        if (a[plane].exponents[left] != Panel::kAbsent)
          use(double{a[plane].values[left]} * b[plane].values[right],
              a[plane].exponents[left] + b[plane].exponents[right]);
      }
  };

  double plainSum = 0;
  int top = leastAlignment(how);
  forEachTerm([&](double term, int exponent) {
    plainSum += term;
    top = std::max(top, exponent);
  });
  if (!std::isfinite(plainSum))
    return canonical(static_cast<float>(plainSum));

  const double scale = std::ldexp(1, how.fractionBits - top);
  int64_t units = 0;
  forEachTerm([&](double term, int) { units += static_cast<int64_t>(term * scale); });
  const double sum = static_cast<double>(units) / scale;
  // An f32 is rounded toward zero, and yet overflows to an infinity.
  const Rounding rounding = std::abs(sum) >= 0x1p128 ? Rounding::Nearest : Rounding::Zero;
  const float rounded = how.half
                            ? toFloat(fromBits<Half>(encodeFloat(kF16, sum, Rounding::Nearest)))
                            : fromBits<float>(encodeFloat(kF32, sum, rounding) & keptBits(how));
  return rounded == 0 ? 0 : rounded; // never -0
}

} // namespace vgpu::vm
