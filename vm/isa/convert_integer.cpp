// Conversions to integers. A register wider than its type is cut on the way in, and extended by the
// type's sign on the way out.
#include "vm/isa/operations.h"
#include "vm/numerics/formats.h"
#include "vm/numerics/integers.h"

namespace vgpu::vm {
namespace {

using integer::Bounds;
using ops::cast;
using ops::Operation;
using ops::Pipeline;
using ptx::bitsOf;
using ptx::Instruction;
using ptx::isSigned;
using ptx::Type;

/// Works on whole lanes, which spares vector code from packing and unpacking.
template <class T, unsigned Bits> T extendFrom(T value) { return integer::extendLow(value, Bits); }

template <class T> T clamp(const Bounds<T>& bounds, T value) { return bounds.clamp(value); }

/// Truncates and saturates. A NaN gives 0 from an f32 to 32 bits, and otherwise the top bit alone.
template <class To, class From> To truncate(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr From low = Limits::min(), beyond = 2 * static_cast<From>(To{1} << (Limits::digits - 1));
  constexpr To ifNan = sizeof(To) == 4 && sizeof(From) == 4 ? 0 : To{1} << (integer::kBits<To> - 1);
  const From raised = value > low ? value : low;
  const To inside = static_cast<To>(raised < beyond ? raised : 0);
  return isNan(value) ? ifNan : value < beyond ? inside : Limits::max();
}

struct SmallInteger {
  Bounds<int32_t> bounds;
  int32_t ifNan;
};

template <class From> int32_t truncateToSmall(const SmallInteger& type, From value) {
  const int32_t clamped = type.bounds.clamp(truncate<int32_t>(value));
  return isNan(value) ? type.ifNan : clamped;
}

struct Packing {
  uint8_t bits;
  bool isSigned;
};

/// Shifts two saturated fields into the low end of `rest`.
uint32_t pack(const Packing& field, int32_t a, int32_t b, uint32_t rest) {
  const auto append = [&](uint32_t word, int32_t value) {
    const auto clamped =
        static_cast<uint32_t>(integer::boundsOf(field.bits, field.isSigned).clamp(value));
    return word << field.bits | integer::extendLow(clamped, field.bits);
  };
  return append(append(rest, a), b);
}

uint64_t greatestOf(Type type) {
  return UINT64_MAX >> (64 - bitsOf(type) + (isSigned(type) ? 1 : 0));
}
int64_t leastOf(Type type) { return isSigned(type) ? static_cast<int64_t>(~greatestOf(type)) : 0; }

/// Clamps a promoted `from` to what both types hold.
Operation saturate(Type to, Type from) {
  LaneOptions options;
  const LaneKernel& kernel = ops::forLongInteger(ops::promoted(from), [&]<class T>() {
    options.mode = Bounds<T>{static_cast<T>(integer::maximum(leastOf(to), leastOf(from))),
                             static_cast<T>(integer::minimum(greatestOf(to), greatestOf(from)))};
    return &vectorised<clamp<T>>;
  });
  return {kernel, options};
}

Operation extendTo64(bool bySign) {
  if (bySign)
    return {vectorised<cast<int64_t, int32_t>>, {.algebra = Algebra::ExtendSigned}};
  return {vectorised<cast<uint64_t, uint32_t>>, {.algebra = Algebra::Extend}};
}

void decodeFromInteger(const Instruction& instruction, Emitter& emitter) {
  const Type to = instruction.type(0), from = instruction.type(1);
  const Value result = emitter.value(instruction.operands[0]),
              source = emitter.value(instruction.operands[1]);
  const bool saturates = instruction.has("sat");
  Pipeline steps(emitter, {source});
  if (bitsOf(from) < 32 && (saturates || bitsOf(from) < bitsOf(to)))
    steps.then(ops::extend(from));
  if (saturates)
    steps.then(saturate(to, from));

  if (bitsOf(to) < 32) {
    steps.then(ops::extend(to));
  } else if (bitsOf(to) == 32) {
    if (bitsOf(from) == 64)
      steps.then({vectorised<cast<uint32_t, uint64_t>>, {.algebra = Algebra::Truncate}});
    if (emitter.widthOf(result) == Width::Wide)
      steps.then(extendTo64(isSigned(to)));
  } else if (bitsOf(from) < 64) {
    steps.then(extendTo64(isSigned(from)));
  }
  steps.into(result);
}

/// From an f32 or an f64.
Operation truncation(Type to, Type from) {
  if (bitsOf(to) >= 32)
    return ops::forFloat(from, [&]<class From>() {
      return &ops::forLongInteger(to, []<class To>() { return &vectorised<truncate<To, From>>; });
    });
  const auto low = static_cast<int32_t>(leastOf(to)), high = static_cast<int32_t>(greatestOf(to));
  const int32_t topBit = isSigned(to) ? low : high / 2 + 1;
  if (from == Type::F64)
    return {scalar<truncateToSmall<double>>, {.mode = SmallInteger{{low, high}, topBit}}};
  return {vectorised<truncateToSmall<float>>, {.mode = SmallInteger{{low, high}, 0}}};
}

void decodeFromFloat(const Instruction& instruction, Emitter& emitter) {
  const Type from = instruction.type(1), held = from == Type::F64 ? Type::F64 : Type::F32;
  const Rounding rounding = *ops::roundingOf(instruction);
  Pipeline steps(emitter, instruction, 1);
  if (ops::isShortFloat(from))
    steps.then(ops::toF32(from));
  // A subnormal gives 0 anyway unless it is rounded outward.
  if (instruction.has("ftz") && (rounding == Rounding::Down || rounding == Rounding::Up))
    steps.then(ops::flushF32());
  if (rounding != Rounding::Zero)
    steps.then(ops::roundToIntegral(held, rounding));
  steps.then(truncation(instruction.type(0), held)).into(instruction.operands[0]);
}

void decodePack(const Instruction& instruction, Emitter& emitter) {
  const Type field = instruction.type();
  const Value rest = instruction.operands.size() > 3 ? emitter.value(instruction.operands[3])
                                                     : emitter.constant(Width::Narrow, 0);
  Pipeline(emitter, instruction, 2)
      .then({scalar<pack>, {.mode = Packing{static_cast<uint8_t>(bitsOf(field)), isSigned(field)}}},
            {rest})
      .into(instruction.operands[0]);
}

std::string checkSaturation(const Instruction& instruction) {
  const Type to = instruction.type(0), from = instruction.type(1);
  if (!instruction.has("sat") || leastOf(from) < leastOf(to) || greatestOf(from) > greatestOf(to))
    return "";
  return "'.sat' is not allowed, because ." + std::string(ptx::nameOf(to)) + " holds every ." +
         std::string(ptx::nameOf(from));
}

} // namespace

Operation ops::extend(Type type) {
  if (bitsOf(type) == 8)
    return isSigned(type) ? vectorised<extendFrom<int32_t, 8>>
                          : vectorised<extendFrom<uint32_t, 8>>;
  return isSigned(type) ? vectorised<extendFrom<int32_t, 16>>
                        : vectorised<extendFrom<uint32_t, 16>>;
}

Type ops::promoted(Type type) {
  if (bitsOf(type) >= 32)
    return type;
  return isSigned(type) ? Type::S32 : Type::U32;
}

Family conversionsToIntegers() {
  const std::string integers = ".{u8,s8,u16,s16,u32,s32,u64,s64}", start = "cvt.{rni,rzi,rmi,rpi}";
  return {"Conversions to integers",
          {
              {"cvt.sat?" + integers + integers, "=T+, T1+", decodeFromInteger, checkSaturation},
              {start + ".ftz?.sat?" + integers + ".f32", "=T+, T1+", decodeFromFloat},
              {start + ".sat?" + integers + ".{f16,f64}", "=T+, T1+", decodeFromFloat},
              {start + ".{u8,s8,u16,s16,u32,s32,u64,s64}.bf16", "=T, T1", decodeFromFloat},
              {"cvt.pack.sat.{u16,s16}.s32", "=u32, s32, s32", decodePack},
              {"cvt.pack.sat.{u2,s2,u4,s4,u8,s8}.s32.b32", "=u32, s32, s32, b32", decodePack},
          }};
}

} // namespace vgpu::vm
