// f16 and bf16 arithmetic. A rare form of one number runs as a pair, whose high half is ignored.
#include "vm/isa/floating.h"

namespace vgpu::vm {
namespace {

using ops::FloatKernels;
using ops::FloatLanes;
using ops::kFloatKernels;
using ops::Pipeline;
using ptx::Instruction;
using ptx::Type;

/// Applies a lane function to each half of its operands.
template <auto Lane> struct Paired;
template <class T, class... Sources, T (*Lane)(Sources...)> struct Paired<Lane> {
  static uint32_t lane(WordOf<Sources>... pairs) {
    return pairOf(Lane(lowOf<T>(pairs)...), Lane(highOf<T>(pairs)...));
  }
};

template <auto Lane> struct VectorisedPairs : ops::Vectorised<Paired<Lane>::lane> {};
template <auto Lane> struct ScalarPairs {
  static constexpr const LaneKernel* kernel = &scalar<Paired<Lane>::lane>;
};

template <class T> const FloatKernels& kernelsFor(bool pair) {
  return pair ? kFloatKernels<FloatLanes<T, false>, VectorisedPairs>
              : kFloatKernels<FloatLanes<T, false>, ops::Vectorised>;
}

const FloatKernels& kernelsFor(const Instruction& instruction) {
  if (instruction.has("ftz"))
    return kFloatKernels<FloatLanes<Half, true>, ScalarPairs>;
  const bool pair = ops::isPair(instruction.type());
  return ops::isBFloat(instruction.type()) ? kernelsFor<BFloat16>(pair) : kernelsFor<Half>(pair);
}

template <class T> uint32_t extremes(const ops::Extreme& mode, uint32_t a, uint32_t b) {
  return pairOf(mode(lowOf<T>(a), lowOf<T>(b)), mode(highOf<T>(a), highOf<T>(b)));
}

/// `.oob`: a factor that is the NaN which tensor copies write outside their tensor gives zero.
Half zeroOutOfBounds(Half result, Half a, Half b) {
  constexpr uint32_t outOfBounds = 0x7ff7;
  return magnitudeOf(a) == outOfBounds || magnitudeOf(b) == outOfBounds ? Half{} : result;
}

void decodeArithmetic(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  Pipeline steps = ops::floatArithmetic(kernelsFor(instruction), instruction, emitter);
  if (instruction.has("oob"))
    steps.then(*ScalarPairs<zeroOutOfBounds>::kernel,
               {emitter.value(operands[1]), emitter.value(operands[2])});
  if (instruction.has("relu"))
    steps.then(ops::rectify(instruction.type()));
  steps.into(operands[0]);
}

template <class T> ops::Operation extreme(const Instruction& instruction) {
  if (instruction.which({"ftz", "NaN", "xorsign"}))
    return {scalar<extremes<T>>, {.mode = ops::Extreme(instruction)}};
  return *(instruction.opcode() == "max" ? VectorisedPairs<fp::maximum<T>>::kernel
                                         : VectorisedPairs<fp::minimum<T>>::kernel);
}

void decodeExtreme(const Instruction& instruction, Emitter& emitter) {
  ops::emit(emitter, instruction,
            ops::isBFloat(instruction.type()) ? extreme<BFloat16>(instruction)
                                              : extreme<Half>(instruction));
}

} // namespace

ops::Operation ops::saturateF16() { return *ScalarPairs<fp::saturate<Half>>::kernel; }

ops::Operation ops::rectify(Type type) {
  return *(isBFloat(type) ? ScalarPairs<fp::rectify<BFloat16>>::kernel
                          : ScalarPairs<fp::rectify<Half>>::kernel);
}

Family halfPrecision() {
  return {"Half-precision floating point",
          {
              {"{add,sub,mul}.rn?.ftz?.sat?.{f16,f16x2}", "=T, T, T", decodeArithmetic},
              {"{add,sub,mul}.rn?.{bf16,bf16x2}", "=T, T, T", decodeArithmetic},
              {"fma.rn.{ftz,oob}?.{sat,relu}?.{f16,f16x2}", "=T, T, T, T", decodeArithmetic},
              {"fma.rn.oob?.relu?.{bf16,bf16x2}", "=T, T, T, T", decodeArithmetic},
              {"{abs,neg}.ftz?.{f16,f16x2}", "=T, T", decodeArithmetic},
              {"{abs,neg}.{bf16,bf16x2}", "=T, T", decodeArithmetic},
              {"{min,max}.ftz?.NaN?.{f16,f16x2}", "=T, T, T", decodeExtreme},
              {"{min,max}.ftz?.NaN?.xorsign.abs.{f16,f16x2}", "=T, T, T", decodeExtreme},
              {"{min,max}.NaN?.{bf16,bf16x2}", "=T, T, T", decodeExtreme},
              {"{min,max}.NaN?.xorsign.abs.{bf16,bf16x2}", "=T, T, T", decodeExtreme},
          }};
}

} // namespace vgpu::vm
