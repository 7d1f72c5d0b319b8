// D = A * B + C on the registers of a warp: what `mma`, `wmma.mma` and `wgmma` have in common.
#pragma once

#include "vm/emitter.h"
#include "vm/numerics/tensor_core.h"

#include <optional>

namespace vgpu::vm {

/// A is m by k, and B is k by n.
struct Shape {
  unsigned m = 0, n = 0, k = 0;
};

struct Product {
  static constexpr unsigned kMaxRows = 32, kMaxColumns = 256, kMaxDepth = 4;

  Shape shape;
  ptx::Type a{}, b{}, c{}, d{};
  /// Half of A is left out, and this selects the threads that say which half.
  std::optional<unsigned> sparsity;

  int fractionBits = Accumulation().fractionBits;
  /// K is summed in this many blocks, each with its own rounding.
  unsigned blocks = 1;
  /// The factors are made f16 first, and C is added to the finished sum with an ordinary addition.
  bool throughHalves = false;
  bool saturates = false;                ///< Of integers.
  bool exclusive = false;                ///< Bits are combined with xor, not with and.
  Rounding rounding = Rounding::Nearest; ///< Of f64.

  /// The tiles along K of B. A tile of f64 has 64-bit lanes.
  unsigned depth() const { return shape.k * std::min(elementBits(a), 32U) / (8 * kTileRowBytes); }
  unsigned depthOfA() const { return sparsity ? depth() / 2 : depth(); }
  unsigned rowGroups() const { return shape.m / kTileRows; }
  unsigned columnGroups() const { return shape.n / kTileRows; }

  /// Which register holds a tile. Those of A go down 16 rows, then along K, then further down.
  unsigned tileOfA(unsigned rowGroup, unsigned step) const {
    return shape.m == kTileRows ? step : (rowGroup / 2 * depthOfA() + step) * 2 + rowGroup % 2;
  }
  unsigned tileOfB(unsigned columnGroup, unsigned step) const {
    return columnGroup * depth() + step;
  }
  /// A tile of sums has one register of f16, or two of any other type.
  unsigned tileOfSums(unsigned rowGroup, unsigned columnGroup) const {
    return columnGroup * rowGroups() + rowGroup;
  }

  unsigned registersOfA() const { return rowGroups() * depthOfA(); }
  unsigned registersOfB() const { return columnGroups() * depth(); }
  unsigned registersOfSums(ptx::Type type) const {
    return rowGroups() * columnGroups() * (type == ptx::Type::F16 ? 1 : 2);
  }
};

/// The lanes of each register. D overlaps none of the others.
struct ProductOperands {
  uint32_t* const* d;
  const Tile *a, *b, *c;
  Tile metadata = nullptr;
};

void multiply(const Product& product, const ProductOperands& operands, Target target);

/// Transposes an 8 by 8 tile of 16-bit elements.
void transposeTile(Tile from, uint32_t* to);

} // namespace vgpu::vm
