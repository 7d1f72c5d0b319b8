// The `.approx` functions and `div.full`, as ptxas builds them from the card's instructions.
#include "vm/isa/family.h"
#include "vm/isa/floating.h"
#include "vm/isa/interpolated.h"
#include "vm/numerics/approximations.h"

namespace vgpu::vm {
namespace {

using namespace approx;

template <class Function, WholeFunction Flushing, WholeFunction WithSubnormals = Flushing>
void fromTable(const ptx::Instruction& instruction, Emitter& emit) {
  emit.lanes(interpolated<Function>, instruction,
             {.mode = instruction.has("ftz") ? Flushing : WithSubnormals});
}

template <class Function, WholeFunction Whole> ops::Operation lookUp() {
  return {interpolated<Function>, {.mode = Whole}};
}

ops::Operation hyperbolicTangent() { return scalar<approx::tanh>; }

void decodeTanh(const ptx::Instruction& instruction, Emitter& emit) {
  ops::emit(emit, instruction, hyperbolicTangent());
}

template <int Root> ops::Pipeline ofHighWord(Emitter& emit, Value x) {
  ops::Pipeline steps(emit, {x});
  return steps.then(vectorised<HighWord<Root>::reduced>)
      .then(Root == 1 ? lookUp<Rcp, rcp>() : lookUp<Rsqrt, approx::rsqrt>())
      .then(vectorised<HighWord<Root>::restored>, {x});
}

template <int Root> void decodeOfHighWord(const ptx::Instruction& instruction, Emitter& emit) {
  ofHighWord<Root>(emit, emit.value(instruction.operands[1])).into(instruction.operands[0]);
}

void decodeRefinedRsqrt(const ptx::Instruction& instruction, Emitter& emit) {
  const Value x = emit.value(instruction.operands[1]);
  ofHighWord<2>(emit, emit.compute(vectorised<RefinedRsqrt::normal>, {x}))
      .then(vectorised<RefinedRsqrt::refined>, {x})
      .into(instruction.operands[0]);
}

template <ShortFloat T> uint32_t shortenedPair(float low, float high) {
  return pairOf(shortened<T>(low), shortened<T>(high));
}

template <ops::Operation (*OfF32)(), ShortFloat T>
void ofHalves(const ptx::Instruction& instruction, Emitter& emit) {
  const auto ofHalf = [&](bool high) {
    return ops::Pipeline(emit, instruction, 1)
        .then(ops::toF32(instruction.type(), high))
        .then(OfF32())
        .value();
  };
  const Value low = ofHalf(false);
  emit.lanes(vectorised<shortenedPair<T>>, emit.value(instruction.operands[0]),
             {low, ops::isPair(instruction.type()) ? ofHalf(true) : low});
}

/// A division multiplies by the reciprocal. ptxas first scales both operands, to keep the divisor
/// normal (`Tiny`), and in `div.full` its reciprocal too (`Huge`).
template <bool Tiny, bool Huge> struct Division {
  static float scaled(float operand, float divisor) {
    const float shrink = Huge && absolute(divisor) > kGreatestDivisor ? 0.25F : 1;
    return operand * (Tiny && isTiny(divisor) ? 0x1p24F : shrink);
  }
  static float reciprocal(float divisor) { return rcp(scaled(divisor, divisor)); }

  /// ptxas works out a constant's reciprocal itself, and rounds it correctly.
  static float foldedReciprocal(float divisor) {
    return flush(1 / flush(scaled(divisor, divisor)));
  }

  static void decode(const ptx::Instruction& instruction, Emitter& emit) {
    const auto& operands = instruction.operands;
    const Value divisor = emit.value(operands[2]);
    const auto constant = emit.literal(operands[2]);
    const Value inverse =
        constant
            ? emit.constant(Width::Narrow, toBits(foldedReciprocal(fromBits<float>(*constant))))
            : emit.compute(interpolated<Rcp>, {divisor}, {.mode = &reciprocal});
    Value dividend = emit.value(operands[1]);
    if constexpr (Tiny || Huge)
      dividend = emit.compute(vectorised<scaled>, {dividend, divisor});
    emit.lanes(multiplyF32(!Tiny), emit.value(operands[0]), {inverse, dividend},
               {.algebra = Algebra::FloatMultiply, .contraction = &contractionF32(!Tiny)});
  }
};

Definition unary(std::string pattern, Decoder decode) {
  return {.pattern = std::move(pattern),
          .operands = "=T, T",
          .decode = decode,
          .caveat = "Of a constant, ptxas may work out a closer result itself."};
}

} // namespace

Family approximations() {
  return {"Approximations",
          {
              {"div.approx.ftz.f32", "=T, T, T", Division<false, false>::decode},
              {"div.approx.f32", "=T, T, T", Division<true, false>::decode},
              {"div.full.ftz.f32", "=T, T, T", Division<false, true>::decode},
              {"div.full.f32", "=T, T, T", Division<true, true>::decode},
              unary("rcp.approx.ftz?.f32", fromTable<Rcp, rcp, rcpWithSubnormals>),
              unary("rcp.approx.ftz.f64", decodeOfHighWord<1>),
              unary("sqrt.approx.ftz?.f32", fromTable<Sqrt, approx::sqrt, sqrtWithSubnormals>),
              unary("rsqrt.approx.ftz?.f32", fromTable<Rsqrt, approx::rsqrt, rsqrtWithSubnormals>),
              unary("rsqrt.approx.ftz.f64", decodeOfHighWord<2>),
              unary("rsqrt.approx.f64", decodeRefinedRsqrt),
              unary("sin.approx.ftz?.f32", fromTable<Sin, approx::sin>),
              unary("cos.approx.ftz?.f32", fromTable<Cos, approx::cos>),
              unary("lg2.approx.ftz?.f32", fromTable<Lg2, lg2, lg2WithSubnormals>),
              unary("ex2.approx.ftz?.f32", fromTable<Ex2, ex2, ex2WithSubnormals>),
              unary("ex2.approx.{f16,f16x2}", ofHalves<lookUp<Ex2, ex2>, Half>),
              unary("ex2.approx.ftz.{bf16,bf16x2}", ofHalves<lookUp<Ex2, ex2>, BFloat16>),
              unary("tanh.approx.f32", decodeTanh),
              unary("tanh.approx.{f16,f16x2}", ofHalves<hyperbolicTangent, Half>),
              unary("tanh.approx.{bf16,bf16x2}", ofHalves<hyperbolicTangent, BFloat16>),
          }};
}

} // namespace vgpu::vm
