// `wgmma`: four warps multiply 64 rows, with B and perhaps A in shared memory.
//
// A warp needs nothing from the others to compute its own 16 rows. It does so at once, which leaves
// the fences, commits and waits nothing to do.
#include "vm/isa/family.h"
#include "vm/isa/operand_rules.h"
#include "vm/isa/warp_steps.h"
#include "vm/machine.h"
#include "vm/matrix/syntax.h"
#include "vm/windows.h"

namespace vgpu::vm {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::Type;

constexpr unsigned kGroupWarps = 4, kWarpRows = 16;
constexpr unsigned kRegistersOfA = 4;

using TileWords = std::array<uint32_t, kTileWords>;

/// A matrix descriptor: where the tiles of a matrix are in shared memory.
class SharedMatrix {
public:
  /// Usually a row of 16 bytes in memory runs along K. If `transposed`, it runs across.
  SharedMatrix(Warp& warp, uint64_t descriptor, bool transposed)
      : warp_(warp),
        memory_(warp.launch().observers.empty() ? warp.shared() : std::span<std::byte>()),
        start_(field(descriptor, 0)), leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)), phase_(descriptor >> 49 & 7),
        chunks_(std::array{1U, 8U, 4U, 2U}[descriptor >> 62]), transposed_(transposed) {}

  /// Reads the tile of a group of 8 rows of A, or columns of B, at a step along K.
  Tile read(unsigned group, unsigned step, TileWords& words) const {
    const uint32_t first = start_ + offset(group, step);
    for (unsigned row = 0; row < kTileRows; ++row) {
      const uint32_t plain = (first + row * chunks_ * kTileRowBytes) & kAddressMask;
      // The 16-byte chunks of a line are swizzled by the number of the line's 128 bytes.
      const uint32_t address = plain ^ (((plain >> 7) - phase_) & (chunks_ - 1)) << 4;
      std::memcpy(&words[row * kTileRowWords], at(address), kTileRowBytes);
    }
    if (transposed_)
      transposeTile(words.data(), words.data());
    return words.data();
  }

private:
  static constexpr uint32_t kAddressMask = 0x3ffff;

  static uint32_t field(uint64_t descriptor, unsigned shift) {
    return (descriptor >> shift << 4) & kAddressMask;
  }

  uint32_t offset(unsigned group, unsigned step) const {
    if (chunks_ == 1)
      return group * stride_ + step * leading_;
    const unsigned along = transposed_ ? group : step, across = transposed_ ? step : group;
    const unsigned line = along >> std::countr_zero(chunks_), chunk = along & (chunks_ - 1);
    return across * stride_ + line * leading_ + chunk * kTileRowBytes;
  }

  const std::byte* at(uint32_t address) const {
    if (address >= kSharedBase && address + kTileRowBytes <= memory_.size())
      return &memory_[address];
    return warp_.access(*warp_.lanes(), ptx::Space::Shared,
                        address | warp_.blockRank() << kSharedRankShift, kTileRowBytes,
                        kTileRowBytes, Access::Read);
  }

  Warp& warp_;
  std::span<const std::byte> memory_; // Empty if observers must see each access.
  uint32_t start_, leading_, stride_, phase_;
  unsigned chunks_; ///< In a swizzled line, or 1 without swizzling.
  bool transposed_;
};

/// The operands of `wgmma.mma_async`. Which are there depends on the types and on where A is.
struct Operands {
  const Operand &d, &a, &b;
  const Operand *metadata = nullptr, *selector = nullptr, *keepsD = nullptr;
  std::span<const Operand> scales, transposes;

  explicit Operands(const Instruction& instruction)
      : d(instruction.operands[0]), a(instruction.operands[1]), b(instruction.operands[2]) {
    auto rest = std::span(instruction.operands).subspan(3);
    if (instruction.has("sp")) {
      metadata = &rest[0];
      selector = &rest[1];
      rest = rest.subspan(2);
    }
    keepsD = &rest[0];
    if (rest.size() > 1) {
      scales = rest.subspan(1, 2);
      transposes = rest.subspan(3);
    }
  }

  bool sharedA() const { return a.kind != Operand::Kind::List; }
};

/// Its sources are in the order of these constants.
struct GroupProduct {
  static constexpr unsigned kKeepsD = 0, kMetadata = 1, kB = 2, kA = 3;
  static constexpr unsigned kMaxSums = Product::kMaxColumns / 2;
  static constexpr unsigned kMaxTilesOfB = Product::kMaxColumns / kTileRows * Product::kMaxDepth;

  Product product;
  bool sharedA, transposesA, transposesB;
  uint32_t signsOfA; ///< Flipped in each word, to negate the product.

  void gatherA(Warp& warp, std::span<TileWords> words, std::span<Tile> tiles) const {
    if (sharedA) {
      const SharedMatrix matrix(warp, warp.in<uint64_t>(kA)[*warp.lanes()], transposesA);
      const unsigned first = warp.index() % kGroupWarps * product.rowGroups();
      for (unsigned rows = 0; rows < product.rowGroups(); ++rows)
        for (unsigned step = 0; step < product.depthOfA(); ++step)
          matrix.read(first + rows, step, words[product.tileOfA(rows, step)]);
    }
    for (unsigned index = 0; index < kRegistersOfA; ++index) {
      if (!sharedA)
        std::ranges::copy(warp.in(kA + index), words[index].begin());
      for (uint32_t& word : words[index])
        word ^= signsOfA;
      tiles[index] = words[index].data();
    }
  }

  void gatherB(Warp& warp, std::span<TileWords> words, std::span<Tile> tiles) const {
    const SharedMatrix matrix(warp, warp.in<uint64_t>(kB)[*warp.lanes()], transposesB);
    const unsigned depth = product.depth();
    for (unsigned columns = 0, index = 0; columns < product.columnGroups(); ++columns)
      for (unsigned step = 0; step < depth; ++step, ++index)
        tiles[index] = matrix.read(columns, step, words[index]);
  }

  void operator()(Warp& warp) const {
    alignas(64) std::array<TileWords, kRegistersOfA> wordsOfA;
    alignas(64) std::array<TileWords, kMaxTilesOfB> wordsOfB;
    std::array<Tile, kRegistersOfA> a;
    std::array<Tile, kMaxTilesOfB> b;
    gatherA(warp, wordsOfA, a);
    gatherB(warp, wordsOfB, b);

    static constexpr TileWords kZeros{};
    const bool keepsD = (warp.inPredicate(kKeepsD) & warp.mask()) != 0;
    const unsigned firstSum = kA + (sharedA ? 1 : kRegistersOfA);
    const unsigned sums = product.registersOfSums(product.d);
    std::array<Tile, kMaxSums> c;
    std::array<uint32_t*, kMaxSums> d;
    for (unsigned index = 0; index < sums; ++index) {
      c[index] = keepsD ? warp.in(firstSum + index).data() : kZeros.data();
      d[index] = warp.out(index).data();
    }
    multiply(product, {d.data(), a.data(), b.data(), c.data(), warp.in(kMetadata).data()},
             warp.target());
  }
};

Product warpProductOf(const Instruction& instruction, const Operands& operands) {
  const auto& types = instruction.types;
  Product product = productOf(instruction, types[0], types[1], types[2], types[0]);
  product.shape.m = kWarpRows;
  if (operands.selector)
    product.sparsity = operands.selector->value;
  if (product.a == Type::E4M3 || product.a == Type::E5M2)
    product.fractionBits = 13;
  return product;
}

bool isMinusOne(const Operand& scale) { return static_cast<int32_t>(scale.value) == -1; }

void decodeProduct(const Instruction& instruction, Emitter& emitter) {
  const Operands operands(instruction);
  const Product product = warpProductOf(instruction, operands);
  uint32_t signs = 0;
  if (std::ranges::count_if(operands.scales, isMinusOne) == 1)
    for (unsigned end = elementBits(product.a); end <= 32; end += elementBits(product.a))
      signs |= 1U << (end - 1);
  const auto& transposes = operands.transposes;
  const GroupProduct step{product, operands.sharedA(),
                          transposes.size() == 2 && transposes.front().value != 0,
                          !transposes.empty() && transposes.back().value != 0, signs};

  const Values sums = emitter.values(operands.d);
  Values sources{emitter.value(*operands.keepsD),
                 operands.metadata ? emitter.value(*operands.metadata)
                                   : emitter.constant(Width::Narrow, 0),
                 emitter.value(operands.b)};
  append(sources, emitter.values(operands.a));
  append(sources, sums);
  emitter.warps(step, sums, sources, wholeWarp(emitter));
}

std::string checkProduct(const Instruction& instruction) {
  const Operands operands(instruction);
  const Product product = warpProductOf(instruction, operands);
  for (const Operand& scale : operands.scales)
    if (scale.value != 1 && !isMinusOne(scale))
      return "the scale of A or B must be 1 or -1";
  for (const Operand& transposes : operands.transposes)
    if (transposes.value > 1)
      return "whether to transpose A or B must be 0 or 1";
  return firstProblem({listOfLength(operands.d, "D", product.registersOfSums(product.d)),
                       operands.selector
                           ? literalWithin(*operands.selector, "the sparsity selector", 0,
                                           elementBits(product.a) >= 16 ? 1 : 0)
                           : ""});
}

std::string checkWait(const Instruction& instruction) {
  return literalWithin(instruction.operands[0], "the number of groups", 0, INT32_MAX);
}

struct Kind {
  Type sum, factor;
  std::string factors; ///< The choices for the types of A and B, and any options.
};

Definition define(const Kind& kind, bool sparse, bool sharedA) {
  const bool integer = kind.sum == Type::S32;
  const unsigned bits = elementBits(kind.factor), k = (sparse ? 512 : 256) / bits;
  std::string shapes;
  for (unsigned n = 8; n <= Product::kMaxColumns; n += integer && n >= 32 ? 16 : 8)
    shapes += (shapes.empty() ? "" : ",") + std::to_string(n);

  std::string operands = "=" + registerFor(kind.sum) + "*, " +
                         (sharedA ? "u64" : registersFor(kind.factor, kRegistersOfA)) + ", u64, " +
                         (sparse ? "u32, #u32, !pred" : "!pred");
  if (!integer)
    operands += ", #s32, #s32";
  if (bits == 16)
    operands += sharedA ? ", #u32, #u32" : ", #u32";
  return {std::string(sparse ? "wgmma.mma_async.sp" : "wgmma.mma_async") + ".sync.aligned?.m64n{" +
              shapes + "}k" + std::to_string(k) + "." + std::string(ptx::nameOf(kind.sum)) +
              kind.factors,
          operands, decodeProduct, checkProduct};
}

} // namespace

Family groupProducts() {
  const std::vector<Kind> kinds{{Type::F16, Type::F16, ".f16.f16"},
                                {Type::F32, Type::F16, ".f16.f16"},
                                {Type::F32, Type::BF16, ".bf16.bf16"},
                                {Type::F32, Type::TF32, ".tf32.tf32"},
                                {Type::F16, Type::E4M3, ".{e4m3,e5m2}.{e4m3,e5m2}"},
                                {Type::F32, Type::E4M3, ".{e4m3,e5m2}.{e4m3,e5m2}"},
                                {Type::S32, Type::U8, ".{u8,s8}.{u8,s8}.satfinite?"},
                                {Type::S32, Type::B1, ".b1.b1.and.popc"}};
  Family family{"Matrix products of a warpgroup",
                {{"wgmma.{fence,commit_group}.sync.aligned?", "", decodeNothing},
                 {"wgmma.wait_group.sync.aligned?", "#u32", decodeNothing, checkWait}}};
  for (const Kind& kind : kinds)
    for (const bool sharedA : {true, false}) {
      family.definitions.push_back(define(kind, false, sharedA));
      if (kind.factor != Type::B1)
        family.definitions.push_back(define(kind, true, sharedA));
    }
  return family;
}

} // namespace vgpu::vm
