// `mma` and `mma.sp`: matrix products on fragments whose layout the manual gives.
#include "vm/isa/family.h"
#include "vm/isa/operand_rules.h"
#include "vm/isa/warp_steps.h"
#include "vm/matrix/syntax.h"
#include "vm/numerics/arithmetic.h"

#include <numeric>

namespace vgpu::vm {
namespace {

using ptx::Instruction;
using ptx::Type;

constexpr unsigned kMetadata = 4, kSelector = 5;

Values sourcesOf(const Instruction& instruction, Emitter& emitter) {
  Values sources;
  for (size_t index = 1; index < std::min<size_t>(instruction.operands.size(), kSelector); ++index)
    append(sources, emitter.values(instruction.operands[index]));
  return sources;
}

void decodeProduct(const Instruction& instruction, Emitter& emitter) {
  const auto& types = instruction.types;
  Product product = productOf(instruction, types[0], types[1], types[2], types[3]);
  if (instruction.operands.size() > kMetadata)
    product.sparsity = instruction.operands[kSelector].value;
  // Only wgmma reaches the card's 8-bit floating point. Here ptxas uses two products of f16.
  if (product.a == Type::E4M3 || product.a == Type::E5M2) {
    product.throughHalves = true;
    product.blocks = 2;
  }
  emitter.warps(registerProduct(product), emitter.values(instruction.operands[0]),
                sourcesOf(instruction, emitter), wholeWarp(emitter));
}

std::string checkSparse(const Instruction& instruction) {
  const unsigned bits = elementBits(instruction.type(1));
  const unsigned choices = (bits >= 16 ? 1024 : 512) / (shapeOf(instruction).k * bits);
  return literalWithin(instruction.operands[kSelector], "the sparsity selector", 0, choices - 1);
}

/// Volta's m8n8k4 of f16: four products a warp, each on a quad of the lower 16 lanes and the same
/// quad of the upper 16. The H100 has no such instruction, so it is ordinary f32 arithmetic.
struct QuadPairProduct {
  static constexpr unsigned kSide = 8, kDepth = 4, kA = 0, kB = 2, kC = 4;

  bool rowMajorA, rowMajorB;
  Type c, d;

  /// Element `k` of a row of A or a column of B. If `alongK`, one thread has all four.
  static float factor(const Warp& warp, unsigned first, bool alongK, unsigned quad, unsigned line,
                      unsigned k) {
    const unsigned lane = line / 4 * 16 + quad * 4 + (alongK ? line % 4 : k);
    return half(warp, first, lane, alongK ? k : line % 4);
  }

  static float half(const Warp& warp, unsigned first, unsigned lane, unsigned element) {
    const uint32_t pair = warp.in(first + element / 2)[lane];
    return toFloat(element % 2 ? highOf<Half>(pair) : lowOf<Half>(pair));
  }

  float sum(const Warp& warp, unsigned lane, unsigned element) const {
    const unsigned quad = lane / 4 % 4;
    const unsigned row = lane / 16 * 4 + (d == Type::F16 ? lane % 4 : (lane & 1) + (element & 2));
    const unsigned column = d == Type::F16 ? element : (element & 5) + (lane & 2);
    const float addend = c == Type::F32 ? warp.in<float>(kC + element)[lane]
                                        : half(warp, kC, row / 4 * 16 + quad * 4 + row % 4, column);
    // A product of two f16 is exact, so it makes no difference that the card fuses them.
    std::array<float, kDepth> terms{};
    for (unsigned k = 0; k < kDepth; ++k)
      terms[k] =
          factor(warp, kA, rowMajorA, quad, row, k) * factor(warp, kB, !rowMajorB, quad, column, k);
    if (d == Type::F16)
      return addend + (terms[0] + terms[1]) + (terms[2] + terms[3]);
    return fp::add(std::accumulate(terms.begin(), terms.end(), 0.0F), addend);
  }

  void operator()(Warp& warp) const {
    for (unsigned lane : warp.lanes())
      for (unsigned element = 0; element < kSide; element += 2) {
        const float even = sum(warp, lane, element), odd = sum(warp, lane, element + 1);
        if (d == Type::F16) {
          warp.out(element / 2)[lane] = pairOf(fromFloat<Half>(even), fromFloat<Half>(odd));
        } else {
          warp.out<float>(element)[lane] = even;
          warp.out<float>(element + 1)[lane] = odd;
        }
      }
  }
};

void decodeQuadPairs(const Instruction& instruction, Emitter& emitter) {
  emitter.warps(QuadPairProduct{isRowMajor(instruction, 0), isRowMajor(instruction, 1),
                                instruction.type(3), instruction.type(0)},
                emitter.values(instruction.operands[0]), sourcesOf(instruction, emitter),
                wholeWarp(emitter));
}

/// Forms that differ only in their shape.
struct Kind {
  std::string factors; ///< The choices for the types of A and B,
  Type factor, sum;    ///< one of those, and the type of C and D.
  std::string options;
  std::vector<Shape> dense, sparse;
};

Definition define(const Kind& kind, Shape shape, bool sparse) {
  Product product{.shape = shape, .a = kind.factor};
  if (sparse)
    product.sparsity = 0;
  const std::string sum = "." + std::string(ptx::nameOf(kind.sum));
  const std::string sums = registersFor(kind.sum, product.registersOfSums(kind.sum));
  return {std::string(sparse ? "mma.{sp,sp::ordered_metadata}" : "mma") + ".sync.aligned." +
              nameOf(shape) + ".row.col" + sum + kind.factors + kind.factors + sum + kind.options,
          "=_" + sums + ", " + registersFor(kind.factor, product.registersOfA()) + ", " +
              registersFor(kind.factor, product.registersOfB()) + ", " + sums +
              (sparse ? ", u32, #u32" : ""),
          decodeProduct, sparse ? checkSparse : nullptr};
}

} // namespace

Family matrixProducts() {
  constexpr Shape k4{16, 8, 4}, k8{16, 8, 8}, k16{16, 8, 16}, k32{16, 8, 32}, k64{16, 8, 64},
      k128{16, 8, 128}, k256{16, 8, 256};
  const std::vector<Kind> kinds{
      {".f16", Type::F16, Type::F16, "", {k8, k16}, {k16, k32}},
      {".f16", Type::F16, Type::F32, "", {k8, k16}, {k16, k32}},
      {".bf16", Type::BF16, Type::F32, "", {k8, k16}, {k16, k32}},
      {".tf32", Type::TF32, Type::F32, "", {k4, k8}, {k8, k16}},
      {".{e4m3,e5m2}", Type::E4M3, Type::F16, "", {k16, k32}, {}},
      {".{e4m3,e5m2}", Type::E4M3, Type::F32, "", {k16, k32}, {k64}},
      {".f64", Type::F64, Type::F64, ".{rn,rz,rm,rp}?", {{8, 8, 4}, k4, k8, k16}, {}},
      {".{u8,s8}", Type::U8, Type::S32, ".satfinite?", {{8, 8, 16}, k16, k32}, {k32, k64}},
      {".{u4,s4}", Type::U4, Type::S32, ".satfinite?", {{8, 8, 32}, k32, k64}, {k64, k128}},
      {".b1", Type::B1, Type::S32, ".{and,xor}.popc", {{8, 8, 128}, k128, k256}, {}}};

  const std::string quadPairs = "mma.sync.aligned.m8n8k4.{row,col}.{row,col}";
  Family family{
      "Matrix products",
      {{quadPairs + ".f16.f16.f16.f16", "=f16x2*4, f16x2*2, f16x2*2, f16x2*4", decodeQuadPairs},
       {quadPairs + ".f32.f16.f16.f16", "=f32*8, f16x2*2, f16x2*2, f16x2*4", decodeQuadPairs},
       {quadPairs + ".f32.f16.f16.f32", "=f32*8, f16x2*2, f16x2*2, f32*8", decodeQuadPairs}}};
  for (const Kind& kind : kinds) {
    for (const Shape shape : kind.dense)
      family.definitions.push_back(define(kind, shape, false));
    for (const Shape shape : kind.sparse)
      family.definitions.push_back(define(kind, shape, true));
  }
  return family;
}

} // namespace vgpu::vm
