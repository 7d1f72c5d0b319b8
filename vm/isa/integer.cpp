// Integer arithmetic. A 16-bit operation uses the 32-bit kernel wherever the low bits are the same.
#include "vm/chained.h"
#include "vm/isa/operations.h"
#include "vm/numerics/integers.h"

namespace vgpu::vm {
namespace {

using integer::kBits;
using integer::Unsigned;
using ops::Operation;
using ops::Pipeline;
using ptx::Instruction;
using ptx::Type;

template <class T> struct Doubled;
// clang-format off
template <> struct Doubled<uint16_t> { using type = uint32_t; };
template <> struct Doubled<int16_t> { using type = int32_t; };
template <> struct Doubled<uint32_t> { using type = uint64_t; };
template <> struct Doubled<int32_t> { using type = int64_t; };
template <> struct Doubled<uint64_t> { using type = __uint128_t; };
template <> struct Doubled<int64_t> { using type = __int128_t; };
// clang-format on

template <class T> T sum(T a, T b) { return a + b; }
template <class T> T difference(T a, T b) { return a - b; }
template <class T> T product(T a, T b) { return a * b; }
template <class T> T productSum(T a, T b, T c) { return a * b + c; }

template <class T> typename Doubled<T>::type wideProduct(T a, T b) {
  return static_cast<typename Doubled<T>::type>(a) * b;
}

template <class T> T highProduct(T a, T b) { return static_cast<T>(wideProduct(a, b) >> kBits<T>); }

template <class T, unsigned Shift> uint32_t product24(T a, T b) {
  return wideProduct(integer::extendLow(a, 24), integer::extendLow(b, 24)) >> Shift;
}

template <int Sign> int32_t saturatedSum(int32_t a, int32_t b) {
  return integer::boundsOf(32, true).clamp(a + int64_t{Sign} * b);
}

template <class T> Unsigned<T> distance(T a, T b) {
  return static_cast<Unsigned<T>>(integer::maximum(a, b)) -
         static_cast<Unsigned<T>>(integer::minimum(a, b));
}

template <class T> Unsigned<T> absolute(T a) {
  const Unsigned<T> bits = a;
  return a < 0 ? 0 - bits : bits;
}

template <class T, T (*Lane)(T, T)> uint32_t onHalves(uint32_t a, uint32_t b) {
  const uint16_t low = Lane(a, b), high = Lane(a >> 16, b >> 16);
  return low | uint32_t{high} << 16;
}

/// By way of a signed integer, which AVX2 can convert.
double toDouble(uint32_t value) { return static_cast<int32_t>(value ^ 0x8000'0000) + 0x1p31; }

/// Division by zero gives all ones, and the least integer over -1 gives itself.
template <class T, bool Remainder> T divide(T a, T b) {
  const bool overflows = std::is_signed_v<T> & (a == std::numeric_limits<T>::min()) & (b == T(-1));
  const T divisor = (b == 0) | overflows ? 1 : b;
  T quotient = 0;
  // No host has vector division of integers. A double has enough digits never to round up to one.
  if constexpr (std::is_same_v<T, int32_t>)
    quotient = static_cast<T>(static_cast<double>(a) / divisor);
  else if constexpr (sizeof(T) == 4)
    quotient =
        divisor == 1 ? a : static_cast<int32_t>(toDouble(a) / toDouble(std::max(divisor, 2U)));
  else
    quotient = a / divisor;
  const T result = Remainder ? a - quotient * divisor : quotient;
  return result | (b == 0 ? T(-1) : T(0));
}

/// Element `index` of those of `Bits` bits in a word.
template <unsigned Bits, class T> int32_t element(T word, unsigned index) {
  return integer::extendLow<T>(word >> index * Bits, Bits);
}

/// Multiplies the elements of `a` by as many bytes of `b`, from byte `First` on.
template <class A, class B, unsigned Count, unsigned First>
uint32_t dotProduct(A a, B b, uint32_t c) {
#pragma GCC unroll 4
  for (unsigned index = 0; index < Count; ++index)
    c += element<32 / Count>(a, index) * element<8>(b, First + index);
  return c;
}

Operation subtract(Width width) {
  return {ops::forWidth(width, []<class T>() { return &chained<difference<T>>; }),
          {.algebra = Algebra::Subtract}};
}

Algebra bySign(Type type, Algebra ifUnsigned, Algebra ifSigned) {
  return ptx::isSigned(type) ? ifSigned : ifUnsigned;
}

Operation multiplyWide(Type type) {
  const Algebra algebra = bySign(type, Algebra::MultiplyWide, Algebra::MultiplyWideSigned);
  return {ops::forType<uint16_t, int16_t, uint32_t, int32_t>(
              type,
              []<class T>() {
                if constexpr (sizeof(T) == 4)
                  return &chained<wideProduct<T>, kCommutes>;
                else
                  return &vectorised<wideProduct<T>>;
              }),
          {.algebra = ptx::bitsOf(type) == 32 ? algebra : Algebra::None}};
}

/// The multiplication in `mul`, `mad`, `mul24` or `mad24`.
Operation productOf(const Instruction& instruction) {
  const bool high = instruction.has("hi");
  if (instruction.opcode().ends_with("24"))
    return ops::forType<uint32_t, int32_t>(instruction.type(), [&]<class T>() {
      return high ? &scalar<product24<T, 16>> : &vectorised<product24<T, 0>>;
    });
  return instruction.has("wide") ? multiplyWide(instruction.type())
                                 : ops::multiply(instruction.type(), high);
}

Operation extreme(Type type, bool greatest) {
  using integer::maximum, integer::minimum;
  if (type == Type::U16x2 || type == Type::S16x2)
    return ops::forType<uint16_t, int16_t>(
        type == Type::U16x2 ? Type::U16 : Type::S16, [&]<class T>() {
          return greatest ? &scalar<onHalves<T, maximum<T>>> : &scalar<onHalves<T, minimum<T>>>;
        });
  const LaneKernel& kernel = ops::forInteger(type, [&]<class T>() {
    if constexpr (std::is_same_v<T, int32_t>)
      return greatest ? &chained<maximum<T>, kCommutes> : &chained<minimum<T>, kCommutes>;
    else
      return greatest ? &vectorised<maximum<T>> : &vectorised<minimum<T>>;
  });
  const Algebra algebra = greatest ? bySign(type, Algebra::Maximum, Algebra::MaximumSigned)
                                   : bySign(type, Algebra::Minimum, Algebra::MinimumSigned);
  return {kernel, {.algebra = ptx::bitsOf(type) == 16 ? Algebra::None : algebra}};
}

void decodeAdd(const Instruction& instruction, Emitter& emitter) {
  const Width width = ops::widthOf(instruction.type());
  ops::emit(emitter, instruction,
            instruction.opcode() == "add" ? ops::add(width) : subtract(width));
}

void decodeSaturatedAdd(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(instruction.opcode() == "add" ? scalar<saturatedSum<1>> : scalar<saturatedSum<-1>>,
                instruction);
}

void decodePackedAdd(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(scalar<onHalves<uint16_t, sum<uint16_t>>>, instruction);
}

void decodeMultiply(const Instruction& instruction, Emitter& emitter) {
  ops::emit(emitter, instruction, productOf(instruction));
}

void decodeMultiplyAddLow(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(ops::forWidth(ops::widthOf(instruction.type()),
                              []<class T>() {
                                if constexpr (sizeof(T) == 4)
                                  return &chained<productSum<T>, kCommutes>;
                                else
                                  return &vectorised<productSum<T>>;
                              }),
                instruction, {.algebra = Algebra::MultiplyAdd});
}

/// For the instructions that add their last operand to a function of the other two.
void accumulate(const Instruction& instruction, Emitter& emitter, const Operation& first) {
  const Operation add =
      instruction.has("sat") ? scalar<saturatedSum<1>> : ops::add(first.kernel->result);
  Pipeline(emitter, instruction, 2)
      .then(first)
      .then(add, {emitter.value(instruction.operands[3])})
      .into(instruction.operands[0]);
}

void decodeMultiplyAdd(const Instruction& instruction, Emitter& emitter) {
  accumulate(instruction, emitter, productOf(instruction));
}

void decodeSumOfDistance(const Instruction& instruction, Emitter& emitter) {
  accumulate(instruction, emitter, ops::forInteger(instruction.type(), []<class T>() {
               return &vectorised<distance<T>>;
             }));
}

template <bool Remainder> void decodeDivide(const Instruction& instruction, Emitter& emitter) {
  const Type type = instruction.type();
  Values sources{emitter.value(instruction.operands[1]), emitter.value(instruction.operands[2])};
  if (ptx::bitsOf(type) == 16)
    for (Value& source : sources)
      source = Pipeline(emitter, {source}).then(ops::extend(type)).value();
  const LaneKernel& kernel = ops::forLongInteger(ops::promoted(type), []<class T>() {
    if constexpr (sizeof(T) == 4)
      return &vectorised<divide<T, Remainder>>;
    else
      return &scalar<divide<T, Remainder>>;
  });
  const Algebra algebra = Remainder ? bySign(type, Algebra::Remainder, Algebra::RemainderSigned)
                                    : bySign(type, Algebra::Divide, Algebra::DivideSigned);
  emitter.lanes(kernel, emitter.value(instruction.operands[0]), sources, {.algebra = algebra});
}

void decodeAbsolute(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(ops::forType<int16_t, int32_t, int64_t>(
                    instruction.type(), []<class T>() { return &vectorised<absolute<T>>; }),
                instruction);
}

void decodeNegate(const Instruction& instruction, Emitter& emitter) {
  const Width width = ops::widthOf(instruction.type());
  Pipeline(emitter, {emitter.constant(width, 0), emitter.value(instruction.operands[1])})
      .then(subtract(width))
      .into(instruction.operands[0]);
}

void decodeExtreme(const Instruction& instruction, Emitter& emitter) {
  Pipeline steps(emitter, instruction, 2);
  steps.then(extreme(instruction.type(), instruction.opcode() == "max"));
  if (instruction.has("relu"))
    steps.then(extreme(instruction.type(), true), {emitter.constant(Width::Narrow, 0)});
  steps.into(instruction.operands[0]);
}

void decodeDotProduct(const Instruction& instruction, Emitter& emitter) {
  const auto pick = [&]<class A, class B>() {
    if (instruction.opcode() == "dp4a")
      return &vectorised<dotProduct<A, B, 4, 0>>;
    return instruction.has("hi") ? &vectorised<dotProduct<A, B, 2, 2>>
                                 : &vectorised<dotProduct<A, B, 2, 0>>;
  };
  emitter.lanes(
      ops::forType<uint32_t, int32_t>(instruction.type(0),
                                      [&]<class A>() {
                                        return ptx::isSigned(instruction.type(1))
                                                   ? pick.template operator()<A, int32_t>()
                                                   : pick.template operator()<A, uint32_t>();
                                      }),
      instruction);
}

} // namespace

Operation ops::add(Width width) {
  return {forWidth(width, []<class T>() { return &chained<sum<T>, kCommutes>; }),
          {.algebra = Algebra::Add}};
}

Operation ops::multiply(Type type, bool high) {
  if (high)
    return forInteger(type, []<class T>() { return &vectorised<highProduct<T>>; });
  return {forWidth(widthOf(type), []<class T>() { return &chained<product<T>, kCommutes>; }),
          {.algebra = Algebra::Multiply}};
}

Family integerArithmetic() {
  const std::string types = ".{u16,s16,u32,s32,u64,s64}";
  return {"Integer arithmetic",
          {
              {"{add,sub}" + types, "=T, T, T", decodeAdd},
              {"{add,sub}.sat.s32", "=T, T, T", decodeSaturatedAdd},
              {"add.{u16x2,s16x2}", "=T, T, T", decodePackedAdd},
              {"mul.{lo,hi}" + types, "=T, T, T", decodeMultiply},
              {"mul.wide.{u16,s16,u32,s32}", "=W, T, T", decodeMultiply},
              {"mad.lo" + types, "=T, T, T, T", decodeMultiplyAddLow},
              {"mad.hi" + types, "=T, T, T, T", decodeMultiplyAdd},
              {"mad.wide.{u16,s16,u32,s32}", "=W, T, T, W", decodeMultiplyAdd},
              {"mul24.{lo,hi}.{u32,s32}", "=T, T, T", decodeMultiply},
              {"mad24.{lo,hi}.{u32,s32}", "=T, T, T, T", decodeMultiplyAdd},
              {"{mad,mad24}.hi.sat.s32", "=T, T, T, T", decodeMultiplyAdd},
              {"sad" + types, "=T, T, T, T", decodeSumOfDistance},
              {"div" + types, "=T, T, T", decodeDivide<false>},
              {"rem" + types, "=T, T, T", decodeDivide<true>},
              {"abs.{s16,s32,s64}", "=T, T", decodeAbsolute},
              {"neg.{s16,s32,s64}", "=T, T", decodeNegate},
              {"{min,max}.{u16,s16,u32,s32,u64,s64,u16x2,s16x2}", "=T, T, T", decodeExtreme},
              {"{min,max}.relu.{s32,s16x2}", "=T, T, T", decodeExtreme},
              {"dp4a.{u32,s32}.{u32,s32}", "=u32, T, T1, u32", decodeDotProduct},
              {"dp2a.{lo,hi}.{u32,s32}.{u32,s32}", "=u32, T, T1, u32", decodeDotProduct},
          }};
}

} // namespace vgpu::vm
