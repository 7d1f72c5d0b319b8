#include "vm/matrix/product.h"

#include "vm/numerics/arithmetic.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

namespace vgpu::vm {
namespace {

using ptx::Type;
using Side = Panel::Side;

constexpr unsigned kMaxRowGroups = Product::kMaxRows / kTileRows;
constexpr unsigned kMaxBlocks = 2;

/// Calls `use(half, lane, row, column)` for each element of a tile of sums.
template <class Use> void forEachSum(Use use) {
  for (unsigned half = 0; half < 2; ++half)
    for (unsigned lane = 0; lane < kTileWords; ++lane)
      use(half, lane, lane / kTileRowWords, lane % kTileRowWords * 2 + half);
}

template <class Use> void forEachTile(const Product& product, Use use) {
  for (unsigned columns = 0; columns < product.columnGroups(); ++columns)
    for (unsigned rows = 0; rows < product.rowGroups(); ++rows)
      use(rows, columns, product.tileOfSums(rows, columns));
}

template <class T> void copyIn(const Tile* registers, unsigned tile, SumTile<T>& sums) {
  for (unsigned half = 0; half < 2; ++half)
    std::memcpy(sums[half].data(), registers[2 * tile + half], sizeof(sums[half]));
}

template <class T> void copyOut(const SumTile<T>& sums, uint32_t* const* registers, unsigned tile) {
  for (unsigned half = 0; half < 2; ++half)
    std::memcpy(registers[2 * tile + half], sums[half].data(), sizeof(sums[half]));
}

/// For the types that are not decoded: folds the words of a row and a column into each sum, in
/// their order along K.
template <class Word, class Fold>
void foldWords(const Product& product, const ProductOperands& operands, Fold fold) {
  const auto words = [](Tile tile) { return reinterpret_cast<const Word*>(tile); };
  forEachTile(product, [&](unsigned rows, unsigned columns, unsigned tile) {
    SumTile<Word> sums;
    copyIn(operands.c, tile, sums);
    for (unsigned step = 0; step < product.depth(); ++step) {
      const Word* a = words(operands.a[product.tileOfA(rows, step)]);
      const Word* b = words(operands.b[product.tileOfB(columns, step)]);
      forEachSum([&](unsigned half, unsigned lane, unsigned row, unsigned column) {
        for (unsigned word = 0; word < kTileRowWords; ++word)
          sums[half][lane] = fold(a[row * kTileRowWords + word], b[column * kTileRowWords + word],
                                  sums[half][lane]);
      });
    }
    copyOut(sums, operands.d, tile);
  });
}

void multiplyBits(const Product& product, const ProductOperands& operands) {
  foldWords<uint32_t>(product, operands,
                      [exclusive = product.exclusive](uint32_t a, uint32_t b, uint32_t sum) {
                        return sum + std::popcount(exclusive ? a ^ b : a & b);
                      });
}

double fusedStep(double a, double b, double sum) {
  const double result = std::fma(a, b, sum);
  if (!isNan(result))
    return result;
  for (const double operand : {b, sum, a})
    if (isNan(operand))
      return canonical(operand);
  return kInvalidDouble;
}

/// A chain of fused multiply-adds along K, in the host's rounding mode.
void multiplyDoubles(const Product& product, const ProductOperands& operands) {
  foldWords<double>(product, operands,
                    [](double a, double b, double sum) { return fusedStep(a, b, sum); });
}

int leastExponent(const Product& product, Type type) {
  if (type == Type::BF16 || type == Type::TF32)
    return 1 - kF32.bias();
  return 1 - (type == Type::E4M3 && !product.throughHalves ? kE4M3 : kF16).bias();
}

/// Moves the elements of sparse A to their places along K. The other places are absent, so that
/// they do not even meet an infinity. With several blocks, so are those of the other blocks.
template <unsigned Bits>
[[gnu::noinline]] void spread(const Product& product, Tile metadata, unsigned rows, unsigned block,
                              const Panel& packed, Panel& dense) {
  // A group has four units and keeps two. A tf32 is two units, and a unit holds two 4-bit values.
  constexpr unsigned kPerWord = 32 / Bits, kUnitBits = std::clamp(Bits, 8U, 16U);
  const unsigned depth = product.depthOfA(), selector = *product.sparsity;
  for (unsigned plane = 0; plane < 2 * depth * kPerWord; ++plane) {
    dense.planes[plane].values.fill(0);
    dense.planes[plane].exponents.fill(Panel::kAbsent);
  }
  for (unsigned index = 0; index < product.shape.k / 2; ++index) {
    const unsigned unit = index * Bits / kUnitBits, group = unit / 2;
    if (product.blocks > 1 && group % kMaxBlocks != block)
      continue;
    // One thread of a row's quad holds the group's nibble.
    const unsigned thread =
        Bits >= 16 ? selector * depth + group / 4 : (selector * depth + group / 8) * 2 + rows;
    const unsigned nibble = Bits >= 16 ? rows * 4 + group % 4 : group % 8;
    const auto locate = [](unsigned row, unsigned k, unsigned tiles) {
      const unsigned word = k / kPerWord;
      return std::pair(k % kPerWord * tiles + word / kTileRowWords,
                       Panel::slot(Side::Left, row, word % kTileRowWords));
    };
    for (unsigned row = 0; row < kTileRows; ++row) {
      const unsigned place =
          metadata[row * kTileRowWords + thread] >> (nibble * 4 + unit % 2 * 2) & 3;
      const unsigned k = ((group * 4 + place) * kUnitBits + index * Bits % kUnitBits) / Bits;
      const auto [fromPlane, from] = locate(row, index, depth);
      const auto [toPlane, to] = locate(row, k, 2 * depth);
      dense.planes[toPlane].values[to] = packed.planes[fromPlane].values[from];
      dense.planes[toPlane].exponents[to] = packed.planes[fromPlane].exponents[from];
    }
  }
}

void loadSums(Type type, const Tile* registers, unsigned tile, SumTile<float>& sums) {
  if (type == Type::F32) {
    copyIn(registers, tile, sums);
    return;
  }
  const Tile __restrict pairs = registers[tile];
  for (unsigned lane = 0; lane < kTileWords; ++lane) {
    sums[0][lane] = toFloat(lowOf<Half>(pairs[lane]));
    sums[1][lane] = toFloat(highOf<Half>(pairs[lane]));
  }
}

void storeSums(Type type, uint32_t* const* registers, unsigned tile, const SumTile<float>& sums) {
  if (type == Type::F32) {
    copyOut(sums, registers, tile);
    return;
  }
  uint32_t* __restrict pairs = registers[tile];
  for (unsigned lane = 0; lane < kTileWords; ++lane)
    pairs[lane] = pairOf(fromFloat<Half>(sums[0][lane]), fromFloat<Half>(sums[1][lane]));
}

/// A product of the types that the tensor cores decode. All of A is decoded once, and B eight
/// columns at a time.
class PanelProduct {
public:
  PanelProduct(const Product& product, const ProductOperands& operands, Target target)
      : product_(product), operands_(operands), core_(tensorCore(target)),
        planes_(product.shape.k / kTileRowWords) {}

  void run() {
    for (unsigned rows = 0; rows < product_.rowGroups(); ++rows)
      unpackA(rows);
    forEachTile(product_, [&](unsigned rows, unsigned columns, unsigned tile) {
      if (rows == 0)
        core_.unpack(product_.b, leastExponent(product_, product_.b), Side::Right,
                     {operands_.b + product_.tileOfB(columns, 0), product_.depth()}, b_);
      if (product_.d == Type::S32)
        sumIntegers(rows, tile);
      else
        sumFloats(rows, tile);
    });
  }

private:
  void unpackA(unsigned rows) {
    std::array<Tile, Product::kMaxDepth> tiles{};
    for (unsigned step = 0; step < product_.depthOfA(); ++step)
      tiles[step] = operands_.a[product_.tileOfA(rows, step)];
    // B's panel is not yet in use.
    Panel& decoded = product_.sparsity ? b_ : a_[rows];
    core_.unpack(product_.a, leastExponent(product_, product_.a), Side::Left,
                 {tiles.data(), product_.depthOfA()}, decoded);
    if (!product_.sparsity)
      return;
    constexpr std::array spreads{spread<4>, spread<8>, spread<16>, spread<32>};
    for (unsigned block = 0; block < product_.blocks; ++block)
      spreads.at(std::countr_zero(elementBits(product_.a) / 4))(
          product_, operands_.metadata, rows, block, decoded, sparsePanel(rows, block));
  }

  /// A sparse product has only two groups of rows, which leaves room for a panel a block.
  Panel& sparsePanel(unsigned rows, unsigned block) { return a_[block * kMaxBlocks + rows]; }

  void accumulate(unsigned rows, unsigned block, Accumulation how, SumTile<float>& sums) {
    const unsigned count = product_.sparsity ? planes_ : planes_ / product_.blocks;
    const unsigned first = product_.sparsity ? 0 : block * count;
    const Panel& a = product_.sparsity ? sparsePanel(rows, block) : a_[rows];
    core_.accumulate({&a.planes[first], count}, {&b_.planes[first], count}, how, sums);
  }

  void sumFloats(unsigned rows, unsigned tile) {
    const Accumulation how{product_.fractionBits,
                           product_.c == Type::F16 && product_.d == Type::F16};
    alignas(64) SumTile<float> sums, addends;
    loadSums(product_.c, operands_.c, tile, sums);
    if (product_.throughHalves)
      addends = std::exchange(sums, {});
    for (unsigned block = 0; block < product_.blocks; ++block)
      accumulate(rows, block, how, sums);
    if (product_.throughHalves)
      forEachSum([&](unsigned half, unsigned lane, unsigned, unsigned) {
        sums[half][lane] = fp::add(sums[half][lane], addends[half][lane]);
      });
    storeSums(product_.d, operands_.d, tile, sums);
  }

  void sumIntegers(unsigned rows, unsigned tile) {
    alignas(64) SumTile<int32_t> sums;
    core_.sumIntegers({a_[rows].planes.data(), planes_}, {b_.planes.data(), planes_}, sums);
    const int32_t saturates = product_.saturates ? -1 : 0;
    for (unsigned half = 0; half < 2; ++half) {
      const Tile addends = operands_.c[2 * tile + half];
      for (unsigned lane = 0; lane < kTileWords; ++lane) {
        const int32_t products = sums[half][lane], addend = static_cast<int32_t>(addends[lane]);
        const auto sum = static_cast<int32_t>(addends[lane] + products);
        const bool clamps = ((sum ^ addend) & (sum ^ products) & saturates) < 0;
        sums[half][lane] = clamps ? (addend >> 31) ^ INT32_MAX : sum;
      }
    }
    copyOut(sums, operands_.d, tile);
  }

  const Product& product_;
  const ProductOperands& operands_;
  const TensorCore& core_;
  unsigned planes_;
  std::array<Panel, kMaxRowGroups> a_;
  Panel b_;
};

void multiplyPanels(const Product& product, const ProductOperands& operands, Target target) {
  PanelProduct(product, operands, target).run();
}

} // namespace

void multiply(const Product& product, const ProductOperands& operands, Target target) {
  if (product.a == Type::B1) {
    compiledFor<multiplyBits>(target)(product, operands);
  } else if (product.a == Type::F64) {
    constexpr std::array modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    const int before = std::fegetround();
    std::fesetround(modes[static_cast<unsigned>(product.rounding)]);
    compiledFor<multiplyDoubles>(target)(product, operands);
    std::fesetround(before);
  } else {
    compiledFor<multiplyPanels>(target)(product, operands, target);
  }
}

void transposeTile(Tile from, uint32_t* to) {
  using Row = uint16_t __attribute__((vector_size(kTileRowBytes)));
  std::array<Row, kTileRows> rows{};
  std::memcpy(rows.data(), from, sizeof(rows));
  // Three perfect shuffles swap the three bits of the row with those of the column.
#pragma GCC unroll 3
  for (unsigned round = 0; round < 3; ++round) {
    const auto before = rows;
#pragma GCC unroll 4
    for (unsigned row = 0; row < kTileRows / 2; ++row) {
      const Row upper = before[row], lower = before[row + kTileRows / 2];
      rows[2 * row] = __builtin_shufflevector(upper, lower, 0, 8, 1, 9, 2, 10, 3, 11);
      rows[2 * row + 1] = __builtin_shufflevector(upper, lower, 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
  std::memcpy(to, rows.data(), sizeof(rows));
}

} // namespace vgpu::vm
