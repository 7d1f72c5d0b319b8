// How an H100's tensor cores sum products. docs/tensor-cores.md describes the model.
//
// The unit of work is a tile: one register of a warp, seen as 8 rows of 4 words. A tile of factors
// holds 16 bytes of each row. An 8 by 8 tile of sums takes two registers: lane `4 * row + i` has
// column `2 * i` in the first and the next column in the second.
#pragma once

#include "frontend/types.h"
#include "vm/target.h"

#include <array>
#include <span>

namespace vgpu::vm {

constexpr unsigned kTileRows = 8, kTileRowWords = 4, kTileWords = kTileRows * kTileRowWords;
constexpr unsigned kTileRowBytes = 16;

/// The bits that an element takes in a register.
inline unsigned elementBits(ptx::Type type) {
  return type == ptx::Type::TF32 ? 32 : ptx::bitsOf(type);
}

using Tile = const uint32_t*;
template <class T> using SumTile = std::array<std::array<T, kTileWords>, 2>;

/// Eight rows of A, or eight columns of B, decoded. A plane has one element from each word of a
/// tile. The planes of every tile's first elements come first, then those of the second, and so on.
struct Panel {
  static constexpr unsigned kMaxPlanes = 32;
  /// Stand-ins for exponents, chosen so that the sum of two still says what the product is.
  static constexpr int32_t kZero = -1000, kAbsent = kZero - 1, kNotFinite = 4000;

  enum class Side : uint8_t { Left, Right };

  /// Where a row's word lies in a plane. On the right it suits the lanes of a tile of sums.
  static constexpr unsigned slot(Side side, unsigned row, unsigned word) {
    return side == Side::Left ? row * kTileRowWords + word
                              : word * kTileRows + row % 2 * kTileRowWords + row / 2;
  }

  struct alignas(64) Plane {
    std::array<float, kTileWords> values;
    std::array<int32_t, kTileWords> exponents;
  };
  std::array<Plane, kMaxPlanes> planes;
};
using Planes = std::span<const Panel::Plane>;

struct Accumulation {
  /// What each term keeps below the largest exponent.
  int fractionBits = 25;
  bool half = false; ///< The addend and the sum are f16.
};

/// The operations, compiled for one target.
struct TensorCore {
  /// Decodes tiles that follow each other along K. No exponent is less than `leastExponent`:
  /// subnormals are not normalised.
  void (*unpack)(ptx::Type type, int leastExponent, Panel::Side side, std::span<const Tile> tiles,
                 Panel& panel);
  /// Adds the products of these planes to the sums, as one block with one rounding.
  void (*accumulate)(Planes a, Planes b, Accumulation how, SumTile<float>& sums);
  /// The sums of the products of small integers.
  void (*sumIntegers)(Planes a, Planes b, SumTile<int32_t>& sums);
};

const TensorCore& tensorCore(Target target);

/// The definition of one element of `accumulate`. It is slow, and right for every input.
float accumulateOne(Planes a, Planes b, unsigned row, unsigned column, Accumulation how,
                    float addend);

/// The exponent of the least normal number of the addend's type.
constexpr int leastExponent(Accumulation how) { return how.half ? -14 : -126; }
/// Terms are never aligned to a smaller exponent.
constexpr int leastAlignment(Accumulation how) { return how.half ? -21 : -133; }
/// The bits of an f32 sum that are kept: no more of its fraction than of a term's.
constexpr uint32_t keptBits(Accumulation how) {
  return how.half || how.fractionBits >= 23 ? ~0U : ~0U << (23 - how.fractionBits);
}

} // namespace vgpu::vm
