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

template <auto Lane> void byLane(const ptx::Instruction& instruction, Emitter& emit) {
  emit.lanes(scalar<Lane>, instruction);
}

template <WholeFunction Function, ShortFloat T> T ofShort(T x) {
  return shortened<T>(Function(toFloat(x)));
}

template <WholeFunction Function, ShortFloat T> uint32_t ofPair(uint32_t pair) {
  return pairOf(ofShort<Function>(lowOf<T>(pair)), ofShort<Function>(highOf<T>(pair)));
}

template <WholeFunction Function, ShortFloat T>
void ofHalves(const ptx::Instruction& instruction, Emitter& emit) {
  const bool pair = ptx::bitsOf(instruction.type()) == 32;
  emit.lanes(pair ? scalar<ofPair<Function, T>> : scalar<ofShort<Function, T>>, instruction);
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
              unary("rcp.approx.ftz.f64", byLane<rcpOfHighWord>),
              unary("sqrt.approx.ftz?.f32", fromTable<Sqrt, approx::sqrt, sqrtWithSubnormals>),
              unary("rsqrt.approx.ftz?.f32", fromTable<Rsqrt, approx::rsqrt, rsqrtWithSubnormals>),
              unary("rsqrt.approx.ftz.f64", byLane<rsqrtOfHighWord>),
              unary("rsqrt.approx.f64", byLane<refinedRsqrt>),
              unary("sin.approx.ftz?.f32", fromTable<Sin, approx::sin>),
              unary("cos.approx.ftz?.f32", fromTable<Cos, approx::cos>),
              unary("lg2.approx.ftz?.f32", fromTable<Lg2, lg2, lg2WithSubnormals>),
              unary("ex2.approx.ftz?.f32", fromTable<Ex2, ex2, ex2WithSubnormals>),
              unary("ex2.approx.{f16,f16x2}", ofHalves<ex2, Half>),
              unary("ex2.approx.ftz.{bf16,bf16x2}", ofHalves<ex2, BFloat16>),
              unary("tanh.approx.f32", byLane<approx::tanh>),
              unary("tanh.approx.{f16,f16x2}", ofHalves<approx::tanh, Half>),
              unary("tanh.approx.{bf16,bf16x2}", ofHalves<approx::tanh, BFloat16>),
          }};
}

} // namespace vgpu::vm
