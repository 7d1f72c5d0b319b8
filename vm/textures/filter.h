// The card's weighted sum of texels, for one channel of a warp. See docs/textures.md.
//
// It is all inline and free of branches within a lane, so that each target gets vector code.
#pragma once

#include "vm/numerics/formats.h"
#include "vm/textures/texels.h"

#include <algorithm>
#include <cmath>

namespace vgpu::vm {

/// Weights, and the fractions of coordinates, are in 256ths.
constexpr int kWeightBits = 8;
constexpr int32_t kWholeWeight = 1 << kWeightBits;

/// For the four texels around a point: the lower row first, and in each row the lower column.
template <class T> using Quad = std::array<Each<T>, 4>;

constexpr int32_t shareOf(int32_t weight, int32_t fraction) {
  return (weight * fraction + kWholeWeight / 2) >> kWeightBits;
}

/// Shares out each lane's `total`, so that the parts add up to it exactly.
inline Quad<int32_t> weightsOf(const Each<int32_t>& total, const Each<int32_t>& across,
                               const Each<int32_t>& up) {
  Quad<int32_t> weights;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const int32_t right = shareOf(total[lane], across[lane]), left = total[lane] - right;
    const int32_t first = shareOf(left, kWholeWeight - up[lane]), last = shareOf(right, up[lane]);
    weights[0][lane] = first;
    weights[1][lane] = right - last;
    weights[2][lane] = left - first;
    weights[3][lane] = last;
  }
  return weights;
}

class Filter {
public:
  /// The channel does not hold integers.
  void start(const Channel& channel) {
    channel_ = channel;
    empty_ = true;
  }

  void add(const Quad<int32_t>& weights, const Quad<uint32_t>& stored) {
    if (fixedPoint())
      addFixed(weights, stored);
    else
      addFloating(weights, stored);
    empty_ = false;
  }

  Each<uint32_t> result() const { return fixedPoint() ? fixedResult() : floatingResult(); }

private:
  static constexpr int32_t kLeastExponent = -126;

  struct Floats {
    Each<uint32_t> bits;
    Each<int32_t> exponents; ///< As `frexp` gives them.
  };

  static double powerOfTwo(int32_t exponent) {
    return fromBits<double>(static_cast<uint64_t>(exponent + kF64.bias()) << kF64.fractionBits);
  }

  bool fixedPoint() const {
    return channel_.reading == Reading::Unorm || channel_.reading == Reading::Snorm;
  }

  void addFixed(const Quad<int32_t>& weights, const Quad<uint32_t>& stored) {
    const Channel extended{.bits = channel_.reading == Reading::Snorm ? channel_.bits : 32};
    if (empty_)
      total_.fill(0);
    for (unsigned corner = 0; corner < 4; ++corner) {
      VGPU_INDEPENDENT_LANES
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        total_[lane] += weights[corner][lane] * extended.extendSign(stored[corner][lane]);
    }
  }

  /// The sum is rounded to a fraction of 16 bits.
  Each<uint32_t> fixedResult() const {
    Each<uint32_t> rounded;
    const bool narrow = channel_.bits == 8;
    if (narrow && channel_.reading == Reading::Snorm) {
      // The card's product with 32767 / (127 * 256).
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        const int32_t sum = total_[lane];
        rounded[lane] = std::max(sum + (((sum >> 4) + (sum >> 12) + 4) >> 3), INT16_MIN);
      }
    } else {
      const int32_t widening = narrow ? 0x101 : 1;
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        rounded[lane] = shareOf(total_[lane], widening);
    }
    return decode({channel_.reading, 16}, rounded);
  }

  Floats floatsOf(const Each<uint32_t>& stored) const {
    Floats floats{.bits = decode(channel_, stored)};
    const int32_t least = channel_.reading == Reading::Half ? 2 - kF16.bias() : kLeastExponent;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const auto value = flush(fromBits<float>(floats.bits[lane]));
      const auto field = static_cast<int32_t>(magnitudeOf(value) >> kF32.fractionBits);
      floats.bits[lane] = toBits(value);
      floats.exponents[lane] = std::max(field + kLeastExponent, least);
    }
    if (channel_.reading == Reading::Srgb) {
      const SrgbTable& table = srgbTable();
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        floats.exponents[lane] = table.exponents[stored[lane]];
    }
    return floats;
  }

  /// Texels are aligned to the greatest that has any weight, and cut to this many bits.
  int32_t alignedBits() const {
    return channel_.reading == Reading::Float  ? 28
           : channel_.reading == Reading::Half ? 15
                                               : SrgbTable::kSignificantBits;
  }

  void addFloating(const Quad<int32_t>& weights, const Quad<uint32_t>& stored) {
    std::array<Floats, 4> texels;
    Each<int32_t> greatest;
    greatest.fill(kLeastExponent);
    for (unsigned corner = 0; corner < 4; ++corner) {
      Floats& texel = texels[corner] = floatsOf(stored[corner]);
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        const uint32_t counts = weights[corner][lane] != 0 ? UINT32_MAX : 0;
        // -0 adds nothing, not even to a sign.
        texel.bits[lane] = (texel.bits[lane] & counts) | (kSignBit<float> & ~counts);
        const int32_t exponent = texel.exponents[lane];
        greatest[lane] = std::max(greatest[lane], counts != 0 ? exponent : kLeastExponent);
      }
    }

    const int32_t bits = alignedBits();
    Each<double> part;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const double scale = powerOfTwo(bits - greatest[lane]);
      double sum = -0.0;
#pragma GCC unroll 4
      for (unsigned corner = 0; corner < 4; ++corner) {
        const double value = fromBits<float>(texels[corner].bits[lane]);
        sum += weights[corner][lane] * std::trunc(value * scale);
      }
      part[lane] = sum * powerOfTwo(greatest[lane] - bits - kWeightBits);
    }
    accumulate(part, greatest);
  }

  /// The exponent of the running sum moves in steps of four.
  void accumulate(const Each<double>& part, const Each<int32_t>& exponents) {
    if (empty_) {
      sum_ = part;
      total_ = exponents;
      return;
    }
    const int32_t bits = alignedBits() + kWeightBits + 2;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      total_[lane] = std::max(total_[lane], exponents[lane]);
      const int32_t last = ((total_[lane] + 2) & ~3) - bits;
      const double scale = powerOfTwo(-last);
      sum_[lane] =
          (std::floor(sum_[lane] * scale) + std::floor(part[lane] * scale)) * powerOfTwo(last);
    }
  }

  /// The sum is rounded to the texels' precision, with ties away from zero.
  Each<uint32_t> floatingResult() const {
    const bool single = channel_.reading == Reading::Float;
    const int32_t fractionBits = single ? kF32.fractionBits : kF16.fractionBits;
    const int32_t least = single ? 2 * kLeastExponent : 1 - kF16.bias();
    const uint32_t nan = toBits(single ? kCanonicalNan<float> : toFloat(kCanonicalNan<Half>));
    Each<uint32_t> results;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const double size = std::abs(sum_[lane]);
      const int32_t exponent =
          static_cast<int32_t>(toBits(size) >> kF64.fractionBits) - kF64.bias();
      const int32_t last = std::max(exponent, least) - fractionBits;
      const double rounded = std::floor(size * powerOfTwo(-last) + 0.5) * powerOfTwo(last);
      const auto value = flush(static_cast<float>(std::copysign(rounded, sum_[lane])));
      results[lane] = isNan(value) ? nan : toBits(value);
    }
    return results;
  }

  Channel channel_;
  bool empty_;
  Each<int32_t> total_; ///< The sum in fixed point, or else the greatest exponent so far.
  Each<double> sum_;
};

} // namespace vgpu::vm
