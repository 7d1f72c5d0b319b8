// The card's special function unit evaluates fixed-point quadratics, whose coefficients it looks up
// by the argument's leading bits. See docs/approximations.md.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace vgpu::vm {

/// A position in a table is a row's number, then an offset of this many bits.
constexpr unsigned kOffsetBits = 17;
constexpr uint32_t kOffsetMask = (1U << kOffsetBits) - 1;

/// A number below 2 with 40 fraction bits, cut so that 32-bit lanes can work on it.
struct Fixed {
  static constexpr unsigned kLowBits = 9;
  static constexpr uint32_t kLowMask = (1U << kLowBits) - 1;

  uint32_t high, low;

  constexpr double value() const {
    // Signed integers convert faster.
    return static_cast<int32_t>(high >> 1) * 0x1p-30 +
           static_cast<int32_t>((high & 1) << kLowBits | low) * 0x1p-40;
  }
};

/// About `offset * offset >> 19`. The card's squarer lacks the partial products of those columns,
/// and so their carries too.
constexpr uint32_t truncatedSquare(uint32_t offset) {
  // Its last bit reaches no column that is kept, and a vector holds twice as many 16-bit lanes.
  const auto x = static_cast<uint16_t>(offset >> 1);
  const auto highProduct = [x](uint16_t first, uint16_t second) {
    const uint16_t a = x & first, b = x & second;
    return static_cast<uint16_t>(uint32_t{a} * b >> 16);
  };
  uint16_t sum = (highProduct(0xff00, 0xff00) >> 1) + highProduct(0xfe00, 0xc0);
#pragma GCC unroll 5
  for (unsigned bit = 1; bit <= 5; ++bit)
    sum += highProduct(0xfe00, 1U << bit);
  return sum;
}

template <size_t Rows> struct QuadraticTable {
  static constexpr unsigned kCurvatureBits = 14;

  /// The high part of each row's constant.
  alignas(64) std::array<uint32_t, Rows> constants;
  /// The magnitudes of each row's slope and, in the low bits, its curvature.
  alignas(64) std::array<uint32_t, Rows> factors;
  uint32_t bias;       ///< The low part of every constant.
  bool rising, convex; ///< The signs of the slopes and of the curvatures.

  /// constant + slope * offset + curvature * square * 2, in units of 2^-40.
  constexpr Fixed evaluate(uint32_t constant, uint32_t factor, uint32_t offset,
                           uint32_t square) const {
    const uint32_t slope = factor >> kCurvatureBits;
    const uint32_t curved = (factor & ((1U << kCurvatureBits) - 1)) * square * 2;
    const uint32_t coarse = slope * (offset >> Fixed::kLowBits);
    const uint32_t fine = slope * (offset & Fixed::kLowMask);
    const auto low =
        static_cast<int32_t>(bias + (rising ? fine : -fine) + (convex ? curved : -curved));
    return {constant + (rising ? coarse : -coarse) + (low >> Fixed::kLowBits),
            low & Fixed::kLowMask};
  }

  constexpr Fixed at(uint32_t position) const {
    const uint32_t row = (position >> kOffsetBits) % Rows, offset = position & kOffsetMask;
    return evaluate(constants[row], factors[row], offset, truncatedSquare(offset));
  }
};

/// Each binade of `tanh` has its own number of rows, and ignores the mantissa bits left over.
struct TanhBinade {
  uint8_t firstRow, droppedBits;
};

/// In the units of QuadraticTable, whose words are too narrow for them.
struct TanhRow {
  int64_t constant;
  int32_t slope, curvature;
};

} // namespace vgpu::vm
