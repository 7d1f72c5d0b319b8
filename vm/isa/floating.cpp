// f32 and f64 arithmetic. A directed rounding runs the same kernel in another mode of the host.
#include "vm/isa/floating.h"

#include "vm/chained.h"

namespace vgpu::vm {
namespace {

using ops::FloatKernels;
using ops::FloatLanes;
using ops::Operation;
using ops::Pipeline;
using ptx::Instruction;
using ptx::Type;

/// Calls `pick.template operator()<FloatLanes<...>>()`. The card flushes no f64, even with `.ftz`.
auto forLanes(Type type, bool ftz, auto pick) {
  if (type == Type::F64)
    return pick.template operator()<FloatLanes<double, false>>();
  return ftz ? pick.template operator()<FloatLanes<float, true>>()
             : pick.template operator()<FloatLanes<float, false>>();
}

// The host's own arithmetic, which differs from the card's only in its NaNs.
float hostSum(float a, float b) { return a + b; }
float hostDifference(float a, float b) { return a - b; }
float hostProduct(float a, float b) { return a * b; }
float hostNegative(float a) { return -a; }
float hostMagnitude(float a) { return __builtin_fabsf(a); }
template <bool NegateProduct, bool NegateAddend> float hostMultiplyAdd(float a, float b, float c) {
  return __builtin_fmaf(NegateProduct ? -a : a, b, NegateAddend ? -c : c);
}

/// An f64 operation passes on its operand's NaN, and an f32 one does not.
template <auto Lane>
constexpr LaneKernel kKernel =
    vectorised<Lane>.result == Width::Wide ? vectorised<Lane> : ignoringNanBits(vectorised<Lane>);

template <auto Loose, bool Commutes>
constexpr LaneKernel kLoose = ignoringNanBits(chained<Loose, Commutes>);
template <auto Lane, auto Loose, bool Commutes = false>
constexpr LaneKernel kWithLoose = ignoringNanBits(vectorised<Lane>, &kLoose<Loose, Commutes>);

// The ones that can be links of a chain.
using F32 = FloatLanes<float, false>;
using F64 = FloatLanes<double, false>;
// clang-format off
template <> constexpr LaneKernel kKernel<F32::add> = kWithLoose<F32::add, hostSum, kCommutes>;
template <> constexpr LaneKernel kKernel<F32::subtract> = kWithLoose<F32::subtract, hostDifference>;
template <> constexpr LaneKernel kKernel<F32::multiply> = kWithLoose<F32::multiply, hostProduct, kCommutes>;
template <> constexpr LaneKernel kKernel<F32::negate> = kWithLoose<F32::negate, hostNegative>;
template <> constexpr LaneKernel kKernel<F32::absolute> = kWithLoose<F32::absolute, hostMagnitude>;
template <> constexpr LaneKernel kKernel<F32::multiplyAdd<false, false>> =
    kWithLoose<F32::multiplyAdd<false, false>, hostMultiplyAdd<false, false>, kCommutes>;
template <> constexpr LaneKernel kKernel<F32::multiplyAdd<true, false>> =
    kWithLoose<F32::multiplyAdd<true, false>, hostMultiplyAdd<true, false>, kCommutes>;
template <> constexpr LaneKernel kKernel<F32::multiplyAdd<false, true>> =
    kWithLoose<F32::multiplyAdd<false, true>, hostMultiplyAdd<false, true>, kCommutes>;
template <> constexpr LaneKernel kKernel<F32::minimum> = kLoose<F32::minimum, kCommutes>;
template <> constexpr LaneKernel kKernel<F32::maximum> = kLoose<F32::maximum, kCommutes>;
template <> constexpr LaneKernel kKernel<fp::saturate<float>> = kLoose<fp::saturate<float>, false>;
template <> constexpr LaneKernel kKernel<F64::add> = chained<F64::add>;
template <> constexpr LaneKernel kKernel<F64::subtract> = chained<F64::subtract>;
template <> constexpr LaneKernel kKernel<F64::multiply> = chained<F64::multiply>;
template <> constexpr LaneKernel kKernel<F64::multiplyAdd<false, false>> = chained<F64::multiplyAdd<false, false>>;

#ifdef __x86_64__
// This host flushes just as the card does: operands, and results that are tiny once rounded.
template <auto Loose, bool Commutes>
constexpr LaneKernel kFlushing = [] {
  LaneKernel kernel = kLoose<Loose, Commutes>;
  kernel.hostFlushes = true;
  return kernel;
}();
template <auto Lane, auto Loose, bool Commutes = false>
constexpr LaneKernel kWithFlushing = ignoringNanBits(vectorised<Lane>, &kFlushing<Loose, Commutes>);

using Ftz = FloatLanes<float, true>;
template <> constexpr LaneKernel kKernel<Ftz::add> = kWithFlushing<Ftz::add, hostSum, kCommutes>;
template <> constexpr LaneKernel kKernel<Ftz::subtract> = kWithFlushing<Ftz::subtract, hostDifference>;
template <> constexpr LaneKernel kKernel<Ftz::multiply> = kWithFlushing<Ftz::multiply, hostProduct, kCommutes>;
template <> constexpr LaneKernel kKernel<Ftz::multiplyAdd<false, false>> =
    kWithFlushing<Ftz::multiplyAdd<false, false>, hostMultiplyAdd<false, false>, kCommutes>;
template <> constexpr LaneKernel kKernel<Ftz::multiplyAdd<true, false>> =
    kWithFlushing<Ftz::multiplyAdd<true, false>, hostMultiplyAdd<true, false>, kCommutes>;
template <> constexpr LaneKernel kKernel<Ftz::multiplyAdd<false, true>> =
    kWithFlushing<Ftz::multiplyAdd<false, true>, hostMultiplyAdd<false, true>, kCommutes>;
#endif
// clang-format on

template <auto Lane> struct Tuned {
  static constexpr const LaneKernel* kernel = &kKernel<Lane>;
};

const FloatKernels& kernelsFor(Type type, bool ftz) {
  return *forLanes(type, ftz, []<class Lanes>() { return &ops::kFloatKernels<Lanes, Tuned>; });
}

Operation operationFor(const Instruction& instruction, auto pick) {
  return {*forLanes(instruction.type(), instruction.has("ftz"), pick),
          {.rounding = ops::roundingOf(instruction).value_or(Rounding::Nearest)}};
}

Operation division(const Instruction& instruction) {
  return operationFor(instruction, []<class Lanes>() { return &kKernel<Lanes::divide>; });
}

float extreme(const ops::Extreme& mode, float a, float b) { return mode(a, b); }

template <class T> T copySign(T sign, T size) {
  return fromBits<T>(signOf(sign) | magnitudeOf(size));
}

/// ptxas turns some negations into arithmetic of their own, which no product fuses through.
bool fusesThrough(const Instruction& negation) {
  return negation.type() != Type::BF16x2 &&
         !(ops::isShortFloat(negation.type()) && negation.has("ftz"));
}

void decodeArithmetic(const Instruction& instruction, Emitter& emitter) {
  ops::floatArithmetic(kernelsFor(instruction.type(), instruction.has("ftz")), instruction, emitter)
      .into(instruction.operands[0]);
}

void decodeDivide(const Instruction& instruction, Emitter& emitter) {
  ops::emit(emitter, instruction, division(instruction));
}

void decodeReciprocal(const Instruction& instruction, Emitter& emitter) {
  const Value one = instruction.type() == Type::F64 ? emitter.constant(Width::Wide, kF64.one())
                                                    : emitter.constant(Width::Narrow, kF32.one());
  Pipeline(emitter, {one, emitter.value(instruction.operands[1])})
      .then(division(instruction))
      .into(instruction.operands[0]);
}

void decodeSquareRoot(const Instruction& instruction, Emitter& emitter) {
  ops::emit(emitter, instruction,
            operationFor(instruction, []<class Lanes>() { return &kKernel<Lanes::squareRoot>; }));
}

void decodeExtreme(const Instruction& instruction, Emitter& emitter) {
  if (instruction.which({"NaN", "xorsign"}))
    return emitter.lanes(vectorised<extreme>, instruction, {.mode = ops::Extreme(instruction)});
  ops::emit(emitter, instruction, operationFor(instruction, [&]<class Lanes>() {
              return instruction.opcode() == "max" ? &kKernel<Lanes::maximum>
                                                   : &kKernel<Lanes::minimum>;
            }));
}

void decodeCopySign(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(
      ops::forFloat(instruction.type(), []<class T>() { return &vectorised<copySign<T>>; }),
      instruction);
}

} // namespace

const LaneKernel& multiplyF32(bool ftz) { return *kernelsFor(Type::F32, ftz).multiply; }
const Contraction& contractionF32(bool ftz) { return kernelsFor(Type::F32, ftz).contraction; }

Operation ops::saturate(Type type) {
  if (isShortFloat(type))
    return saturateF16();
  return forFloat(type, []<class T>() { return &kKernel<fp::saturate<T>>; });
}

ops::Extreme::Extreme(const Instruction& instruction)
    : greatest(instruction.opcode() == "max" ? UINT32_MAX : 0),
      ftz(instruction.has("ftz") ? UINT32_MAX : 0),
      keepsNan(instruction.has("NaN") ? UINT32_MAX : 0),
      xorSign(instruction.has("xorsign") ? UINT32_MAX : 0) {}

Pipeline ops::floatArithmetic(const FloatKernels& kernels, const Instruction& instruction,
                              Emitter& emitter) {
  const auto rounding = roundingOf(instruction);
  // ptxas fuses only what names no rounding.
  const auto fusing = [&](const LaneKernel* kernel, Algebra algebra) -> Operation {
    if (rounding)
      return {*kernel, {.rounding = *rounding}};
    return {*kernel, {.algebra = algebra, .contraction = &kernels.contraction}};
  };
  const auto operation = [&]() -> Operation {
    const std::string_view opcode = instruction.opcode();
    if (opcode == "add")
      return fusing(kernels.add, Algebra::FloatAdd);
    if (opcode == "sub")
      return fusing(kernels.subtract, Algebra::FloatSubtract);
    if (opcode == "mul")
      return fusing(kernels.multiply, Algebra::FloatMultiply);
    if (opcode == "neg")
      return fusesThrough(instruction) ? fusing(kernels.negate, Algebra::FloatNegate)
                                       : *kernels.negate;
    if (opcode == "abs")
      return *kernels.absolute;
    return {*kernels.contraction.multiplyAdd, {.rounding = rounding.value_or(Rounding::Nearest)}};
  }();

  Pipeline steps(emitter, instruction, operation.kernel->arity);
  steps.then(operation);
  if (instruction.has("sat"))
    steps.then(saturate(instruction.type()));
  return steps;
}

Family floatingPoint() {
  const std::string rounding = ".{rn,rz,rm,rp}";
  constexpr std::string_view eitherNan =
      "Given two NaNs, the card keeps the payload of whichever ptxas put second.";
  return {
      "Floating point",
      {
          {"{add,sub,mul}" + rounding + "?.ftz?.sat?.f32", "=T, T, T", decodeArithmetic},
          {"{add,sub,mul}" + rounding + "?.f64", "=T, T, T", decodeArithmetic, nullptr, eitherNan},
          {"{fma,mad}" + rounding + ".ftz?.sat?.f32", "=T, T, T, T", decodeArithmetic},
          {"{fma,mad}" + rounding + ".f64", "=T, T, T, T", decodeArithmetic, nullptr, eitherNan},
          // Before PTX 3.2, which the frontend checks.
          {"mad.ftz?.sat?.f32", "=T, T, T, T", decodeArithmetic},
          {"div" + rounding + ".ftz?.f32", "=T, T, T", decodeDivide},
          {"div" + rounding + ".f64", "=T, T, T", decodeDivide},
          {"rcp" + rounding + ".ftz?.{f32,f64}", "=T, T", decodeReciprocal},
          {"sqrt" + rounding + ".ftz?.f32", "=T, T", decodeSquareRoot},
          {"sqrt" + rounding + ".f64", "=T, T", decodeSquareRoot},
          {"{abs,neg}.ftz?.f32", "=T, T", decodeArithmetic},
          {"{abs,neg}.f64", "=T, T", decodeArithmetic},
          {"{min,max}.ftz?.NaN?.f32", "=T, T, T", decodeExtreme},
          {"{min,max}.ftz?.NaN?.xorsign.abs.f32", "=T, T, T", decodeExtreme},
          {"{min,max}.f64", "=T, T, T", decodeExtreme, nullptr, eitherNan},
          {"copysign.{f32,f64}", "=T, T, T", decodeCopySign},
      }};
}

} // namespace vgpu::vm
