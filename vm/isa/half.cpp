// f16 and bf16 arithmetic. Most forms of one number run as a pair, whose high half is ignored.
#include "vm/isa/floating.h"
#include "vm/isa/host_halves.h"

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

using F16 = FloatLanes<Half, false>;
using F32 = FloatLanes<float, false>;

template <bool NegateProduct, bool NegateAddend> float fused(float a, float b, float c) {
  return canonical(fp::multiplyAddForHalf(NegateProduct ? -a : a, b, NegateAddend ? -c : c));
}

template <auto Lane, auto OnFloats>
constexpr const LaneKernel* kWidened = &widenedByHost<Paired<Lane>::lane, OnFloats>;
template <bool NegateProduct, bool NegateAddend>
constexpr const LaneKernel* kFused =
    kWidened<F16::multiplyAdd<NegateProduct, NegateAddend>, fused<NegateProduct, NegateAddend>>;

constexpr FloatKernels kF16Kernels{
    kWidened<F16::add, F32::add>,
    kWidened<F16::subtract, F32::subtract>,
    kWidened<F16::multiply, F32::multiply>,
    VectorisedPairs<F16::negate>::kernel,
    VectorisedPairs<F16::absolute>::kernel,
    {kFused<false, false>, kFused<true, false>, kFused<false, true>, kFused<true, true>}};
/// The same, but steps fuse only with those of their own family.
constexpr FloatKernels kF16PairKernels = kF16Kernels;

const FloatKernels& kernelsFor(const Instruction& instruction) {
  if (instruction.has("ftz"))
    return kFloatKernels<FloatLanes<Half, true>, ScalarPairs>;
  const bool pair = ops::isPair(instruction.type());
  if (!ops::isBFloat(instruction.type()))
    return pair ? kF16PairKernels : kF16Kernels;
  return pair ? kFloatKernels<FloatLanes<BFloat16, false>, VectorisedPairs>
              : kFloatKernels<FloatLanes<BFloat16, false>, ops::Vectorised>;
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
  return *(isBFloat(type) ? VectorisedPairs<fp::rectify<BFloat16>>::kernel
                          : VectorisedPairs<fp::rectify<Half>>::kernel);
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
