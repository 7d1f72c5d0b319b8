// Conversions to floating point.
#include "vm/chained.h"
#include "vm/isa/operations.h"
#include "vm/numerics/arithmetic.h"
#include "vm/numerics/narrowing.h"

#include <cmath>

namespace vgpu::vm {
namespace {

using ops::cast;
using ops::Operation;
using ops::Pipeline;
using ptx::Instruction;
using ptx::Type;

FloatFormat formatOf(Type type) {
  if (type == Type::E4M3x2 || type == Type::E5M2x2)
    return type == Type::E4M3x2 ? kE4M3 : kE5M2;
  return ops::isBFloat(type) ? kBF16 : kF16;
}

Rounding roundingOrNearest(const Instruction& instruction) {
  return ops::roundingOf(instruction).value_or(Rounding::Nearest);
}

float narrowAndFlush(double value) {
  return fp::flushRounded(static_cast<float>(value), static_cast<float>(value + value));
}

/// The card only shifts a bf16, so its NaNs stay as they are.
template <class T, bool High> float widenHalf(uint32_t pair) {
  const float value = toFloat(High ? highOf<T>(pair) : lowOf<T>(pair));
  return std::same_as<T, Half> ? canonical(value) : value;
}

double widenWithPayload(const FloatFormat& format, uint32_t bits) {
  return decodeFloat(format, bits);
}

float flushed(float value) { return canonical(flush(value)); }

template <class T, Rounding Direction> T integral(T value) {
  return canonical(Direction == Rounding::Nearest ? std::nearbyint(value)
                   : Direction == Rounding::Zero  ? std::trunc(value)
                   : Direction == Rounding::Down  ? std::floor(value)
                                                  : std::ceil(value));
}

/// A double that rounds to 16 bits as the integer does: the bits that it lacks leave one set.
template <class T> double stickyDouble(T value) {
  constexpr T dropped = (1 << 11) - 1;
  const bool exact = (value & dropped) == 0 || std::abs(static_cast<double>(value)) < 0x1p53;
  return static_cast<double>(exact ? value : (value & ~dropped) | (dropped + 1));
}

template <class T> uint32_t narrowToNearest(float value) { return toBits(fromFloat<T>(value)); }

template <class T> uint32_t narrowPairToNearest(float high, float low) {
  return pairOf(fromFloat<T>(low), fromFloat<T>(high));
}

Narrowing narrowingOf(const Instruction& instruction) {
  return {formatOf(instruction.type()), roundingOrNearest(instruction), instruction.has("relu"),
          instruction.has("satfinite")};
}

uint32_t narrowFloat(const Narrowing& narrow, float value) { return narrow(value); }

uint32_t narrowPair(const Narrowing& narrow, float high, float low) {
  return narrow(high) << (1 + narrow.format.exponentBits + narrow.format.fractionBits) |
         narrow(low);
}

/// From an f64, a NaN keeps its sign and the top of its payload.
uint32_t narrowDouble(const Narrowing& narrow, double value) {
  if (!isNan(value))
    return narrow(value);
  const FloatFormat format = narrow.format;
  const uint64_t top = toBits(canonical(value)) >> (kF64.fractionBits - format.fractionBits);
  return (signOf(value) != 0 ? format.sign() : 0) | (top & format.canonicalNan());
}

/// The f16 with the same fields as an 8-bit float differs from it by a power of two.
template <const FloatFormat& Format> uint32_t widenBytes(uint32_t bytes) {
  const auto widen = [](uint32_t byte) {
    constexpr float scale = 1 << (kF16.bias() - Format.bias());
    const uint32_t size = byte & 0x7f, aligned = size << (kF16.fractionBits - Format.fractionBits);
    const Half value =
        fromFloat<Half>(toFloat(fromBits<Half>((byte & 0x80) << 8 | aligned)) * scale);
    return fp::choose(size == uint32_t{Format.canonicalNan()}, kCanonicalNan<Half>, value);
  };
  return pairOf(widen(bytes), widen(bytes >> 8));
}

constexpr uint32_t kTF32Unit = 1 << kTF32Padding;

/// `.rna` works on the bits, so it cuts a NaN's payload, and `.satfinite` steps down from NaNs too.
uint32_t toTF32TiesAway(const bool& finite, float value) {
  constexpr uint32_t infinity = kF32.infinity();
  const uint32_t half = magnitudeOf(value) < infinity ? kTF32Unit / 2 : 0;
  const uint32_t rounded = (toBits(value) + half) & -kTF32Unit;
  return rounded - ((rounded & infinity) == infinity ? kTF32Unit * finite : 0);
}

template <bool Nearest> uint32_t toTF32(float value) {
  const uint32_t kept =
      Nearest ? shiftToNearest(toBits(value), kTF32Padding) : toBits(value) >> kTF32Padding;
  return (isNan(value) ? uint32_t{kTF32.canonicalNan()} : kept) << kTF32Padding;
}

/// From one f32, or from two for a pair.
void narrowFromF32(Pipeline& steps, Type to, const Narrowing& narrowing) {
  const bool pair = to != Type::F16 && to != Type::BF16;
  if (narrowing.rounding != Rounding::Nearest || narrowing.finite) {
    steps.then({pair ? vectorised<narrowPair> : vectorised<narrowFloat>, {.mode = narrowing}});
    return;
  }
  if (ops::isBFloat(to))
    steps.then(pair ? vectorised<narrowPairToNearest<BFloat16>>
                    : vectorised<narrowToNearest<BFloat16>>);
  else
    steps.then(pair ? vectorised<narrowPairToNearest<Half>> : vectorised<narrowToNearest<Half>>);
  if (narrowing.relu)
    steps.then(ops::rectify(to));
}

void finish(Pipeline& steps, const Instruction& instruction) {
  if (instruction.has("sat"))
    steps.then(ops::saturate(instruction.type()));
  steps.into(instruction.operands[0]);
}

template <class To> Operation castInteger(Type from, Rounding rounding) {
  return {ops::forLongInteger(from,
                              []<class From>() {
                                if constexpr (sizeof(To) == 4 && sizeof(From) == 4)
                                  return &chained<cast<To, From>>;
                                else
                                  return &vectorised<cast<To, From>>;
                              }),
          {.rounding = rounding}};
}

void decodeFromInteger(const Instruction& instruction, Emitter& emitter) {
  const Type to = instruction.type(0), from = instruction.type(1), held = ops::promoted(from);
  const Rounding rounding = roundingOrNearest(instruction);
  Pipeline steps(emitter, instruction, 1);
  if (held != from)
    steps.then(ops::extend(from));

  if (to == Type::F64) {
    steps.then(castInteger<double>(held, rounding));
  } else if (to == Type::F32) {
    steps.then(castInteger<float>(held, rounding));
  } else if (to == Type::F16 || held != from) {
    // An f32 holds these integers exactly, or else they are far beyond the greatest f16.
    narrowFromF32(steps.then(castInteger<float>(held, Rounding::Nearest)), to,
                  narrowingOf(instruction));
  } else {
    steps.then(ops::forLongInteger(held, []<class T>() { return &scalar<stickyDouble<T>>; }))
        .then({scalar<narrowDouble>, {.mode = narrowingOf(instruction)}});
  }
  finish(steps, instruction);
}

/// Between equal types, with or without rounding to an integer.
void decodeSameType(const Instruction& instruction, Emitter& emitter) {
  const Type type = instruction.type();
  const bool isShort = ops::isShortFloat(type);
  Pipeline steps(emitter, instruction, 1);
  if (isShort)
    steps.then(ops::toF32(type));
  if (instruction.has("ftz"))
    steps.then(ops::flushF32());
  if (const auto rounding = ops::roundingOf(instruction))
    steps.then(ops::roundToIntegral(isShort ? Type::F32 : type, *rounding));
  if (isShort)
    narrowFromF32(steps, type, {formatOf(type), Rounding::Nearest});
  finish(steps, instruction);
}

void decodeFromF64(const Instruction& instruction, Emitter& emitter) {
  Pipeline steps(emitter, instruction, 1);
  if (instruction.type() == Type::F32)
    steps.then(
        {instruction.has("ftz") ? vectorised<narrowAndFlush> : vectorised<cast<float, double>>,
         {.rounding = roundingOrNearest(instruction)}});
  else
    steps.then({scalar<narrowDouble>, {.mode = narrowingOf(instruction)}});
  finish(steps, instruction);
}

void decodeShortToF64(const Instruction& instruction, Emitter& emitter) {
  finish(Pipeline(emitter, instruction, 1)
             .then({scalar<widenWithPayload>, {.mode = formatOf(instruction.type(1))}}),
         instruction);
}

/// From an f32, or from a type that an f32 holds.
void decodeThroughF32(const Instruction& instruction, Emitter& emitter) {
  const Type to = instruction.type(0), from = instruction.type(1);
  Pipeline steps(emitter, instruction, 1);
  if (from != Type::F32)
    steps.then(ops::toF32(from));
  // The card does not flush on the way to f16, and no f16 is a subnormal f32.
  if (instruction.has("ftz") && to != Type::F16 && from != Type::F16)
    steps.then(ops::flushF32());
  if (to == Type::F64)
    steps.then(vectorised<cast<double, float>>);
  else if (to != Type::F32)
    narrowFromF32(steps, to, narrowingOf(instruction));
  finish(steps, instruction);
}

void decodeToPair(const Instruction& instruction, Emitter& emitter) {
  const auto half = [&](bool high) {
    return Pipeline(emitter, instruction, 1).then(ops::toF32(Type::F16x2, high)).value();
  };
  Pipeline steps = instruction.type(1) == Type::F32 ? Pipeline(emitter, instruction, 2)
                                                    : Pipeline(emitter, {half(true), half(false)});
  narrowFromF32(steps, instruction.type(), narrowingOf(instruction));
  steps.into(instruction.operands[0]);
}

void decodeFromBytes(const Instruction& instruction, Emitter& emitter) {
  Pipeline steps(emitter, instruction, 1);
  steps.then(instruction.type(1) == Type::E4M3x2 ? vectorised<widenBytes<kE4M3>>
                                                 : vectorised<widenBytes<kE5M2>>);
  if (instruction.has("relu"))
    steps.then(ops::rectify(Type::F16x2));
  steps.into(instruction.operands[0]);
}

void decodeToTF32TiesAway(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(vectorised<toTF32TiesAway>, instruction, {.mode = instruction.has("satfinite")});
}

void decodeToTF32(const Instruction& instruction, Emitter& emitter) {
  Pipeline steps(emitter, instruction, 1);
  if (instruction.has("relu"))
    steps.then(scalar<fp::rectify<float>>);
  steps.then(instruction.has("rn") ? vectorised<toTF32<true>> : scalar<toTF32<false>>)
      .into(instruction.operands[0]);
}

} // namespace

Operation ops::toF32(Type type, bool high) {
  if (isBFloat(type))
    return high ? scalar<widenHalf<BFloat16, true>> : vectorised<widenHalf<BFloat16, false>>;
  return high ? scalar<widenHalf<Half, true>> : vectorised<widenHalf<Half, false>>;
}

Operation ops::flushF32() { return vectorised<flushed>; }

Operation ops::roundToIntegral(Type type, Rounding rounding) {
  return forFloat(type, [&]<class T>() {
    using enum Rounding;
    return std::array{&vectorised<integral<T, Nearest>>, &vectorised<integral<T, Zero>>,
                      &vectorised<integral<T, Down>>, &vectorised<integral<T, Up>>}
        .at(static_cast<size_t>(rounding));
  });
}

Family conversionsToFloats() {
  const std::string rounded = "cvt.{rn,rz,rm,rp}", integral = "cvt.{rni,rzi,rmi,rpi}?";
  const std::string integers = ".{u8,s8,u16,s16,u32,s32,u64,s64}";
  // Registers may be wider than their types, but not beside the newer formats.
  const std::string loose = "=T+, T1+", exact = "=T, T1";
  constexpr std::string_view copy =
      "With no modifier this copies a NaN. Code that ptxas does not optimise changes its payload.";
  return {"Conversions to floating point",
          {
              {rounded + ".ftz?.sat?.f32" + integers, loose, decodeFromInteger},
              {rounded + ".sat?.{f16,f64}" + integers, loose, decodeFromInteger},
              {rounded + ".bf16.{u8,s8,u16,s16,u32,s32,u64,s64}", exact, decodeFromInteger},
              {integral + ".ftz?.sat?.f32.f32", loose, decodeSameType, nullptr, copy},
              {integral + ".sat?.f64.f64", loose, decodeSameType, nullptr, copy},
              {integral + ".sat?.f16.f16", loose, decodeSameType},
              {integral + ".bf16.bf16", exact, decodeSameType},
              {rounded + ".ftz?.sat?.f32.f64", loose, decodeFromF64},
              {rounded + ".sat?.f16.f64", loose, decodeFromF64},
              {rounded + ".bf16.f64", exact, decodeFromF64},
              {"cvt.sat?.f64.f16", loose, decodeShortToF64},
              {rounded + "?.f64.bf16", exact, decodeShortToF64},
              {"cvt.ftz?.sat?.f64.f32", loose, decodeThroughF32},
              {"cvt.ftz?.sat?.f32.f16", loose, decodeThroughF32},
              {rounded + "?.ftz?.f32.bf16", exact, decodeThroughF32},
              {rounded + "?.f16.bf16", exact, decodeThroughF32},
              {rounded + "?.bf16.f16", exact, decodeThroughF32},
              {rounded + ".ftz?.sat?.f16.f32", loose, decodeThroughF32},
              {rounded + ".ftz?.bf16.f32", exact, decodeThroughF32},
              {"cvt.{rn,rz}.relu?.satfinite?.f16.f32", loose, decodeThroughF32},
              {"cvt.{rn,rz}.relu?.satfinite?.bf16.f32", exact, decodeThroughF32},
              {"cvt.{rn,rz}.relu?.satfinite?.f16x2.f32", "=T+, T1, T1", decodeToPair},
              {"cvt.{rn,rz}.relu?.satfinite?.bf16x2.f32", "=T, T1, T1", decodeToPair},
              {"cvt.rn.satfinite.relu?.{e4m3x2,e5m2x2}.f32", "=T, T1, T1", decodeToPair},
              {"cvt.rn.satfinite.relu?.{e4m3x2,e5m2x2}.f16x2", exact, decodeToPair},
              {"cvt.rn.relu?.f16x2.{e4m3x2,e5m2x2}", exact, decodeFromBytes},
              {"cvt.rna.satfinite?.tf32.f32", exact, decodeToTF32TiesAway},
              {"cvt.{rn,rz}.relu?.tf32.f32", exact, decodeToTF32},
          }};
}

} // namespace vgpu::vm
