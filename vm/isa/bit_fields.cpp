// Counting, finding, extracting and inserting bits.
#include "vm/isa/operations.h"
#include "vm/numerics/integers.h"

namespace vgpu::vm {
namespace {

using integer::kBits;
using integer::shiftLeft;
using integer::Unsigned;
using ptx::Instruction;

constexpr uint32_t kNotFound = UINT32_MAX;

template <class T> uint32_t countOnes(T a) { return std::popcount(a); }
template <class T> uint32_t leadingZeros(T a) { return std::countl_zero(a); }

/// The highest bit that differs from the sign, or the shift that would bring it to the top.
template <class T> uint32_t findHighest(const bool& asShift, T a) {
  const Unsigned<T> bits = std::cmp_less(a, 0) ? ~a : a;
  const uint32_t shift = std::countl_zero(bits);
  return bits == 0 ? kNotFound : asShift ? shift : kBits<T> - 1 - shift;
}

/// The `offset`th one, counting up or down from bit `base`.
uint32_t findNth(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == INT32_MIN) // as on the card
    return 0;
  if (offset == 0)
    return (integer::shiftRight(mask, base) & 1) != 0 ? base : kNotFound;
  const int32_t step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    offset -= (mask >> position & 1) != 0 ? step : 0;
    if (offset == 0)
      return position;
  }
  return kNotFound;
}

/// Swaps neighbouring groups of `Size` bits, and then each larger size.
template <class T, unsigned Size = 1> T reverse(T a) {
  if constexpr (Size == kBits<T>) {
    return a;
  } else {
    constexpr T lower = ~T{0} / ((T{1} << Size) + 1);
    return reverse<T, 2 * Size>((a & lower) << Size | (a >> Size & lower));
  }
}

/// A field's position or length. The card reads its low byte for 32 bits, and all of it for 64.
template <class T> uint32_t fieldOperand(uint32_t value) {
  return sizeof(T) == 4 ? value & 0xff : value;
}

template <class T> T fieldMask(uint32_t position, uint32_t length) {
  return shiftLeft<T>(~shiftLeft(~T{0}, length), position);
}

template <class T> T extract(T a, uint32_t position, uint32_t length) {
  return integer::extendLow(integer::shiftRight(a, fieldOperand<T>(position)),
                            fieldOperand<T>(length));
}

template <class T> T insert(T field, T base, uint32_t position, uint32_t length) {
  const T mask = fieldMask<T>(fieldOperand<T>(position), fieldOperand<T>(length));
  return (shiftLeft(field, fieldOperand<T>(position)) & mask) | (base & ~mask);
}

// The mode of these two is the bits of a count that they read.
template <class T> T extendField(const uint32_t& read, T a, uint32_t length) {
  return integer::extendLow(a, length & read);
}

uint32_t makeMask(const uint32_t& read, uint32_t position, uint32_t length) {
  return fieldMask<uint32_t>(position & read, length & read);
}

LaneOptions countBits(const Instruction& instruction) {
  return {.mode = instruction.has("wrap") ? 31U : UINT32_MAX};
}

void emitForWidth(const Instruction& instruction, Emitter& emitter, auto pick) {
  emitter.lanes(ops::forWidth(ops::widthOf(instruction.type()), pick), instruction);
}

void decodeCountOnes(const Instruction& instruction, Emitter& emitter) {
  emitForWidth(instruction, emitter, []<class T>() { return &vectorised<countOnes<T>>; });
}

void decodeLeadingZeros(const Instruction& instruction, Emitter& emitter) {
  emitForWidth(instruction, emitter, []<class T>() { return &vectorised<leadingZeros<T>>; });
}

void decodeReverse(const Instruction& instruction, Emitter& emitter) {
  emitForWidth(instruction, emitter, []<class T>() { return &vectorised<reverse<T>>; });
}

bool isLiteral(const ptx::Operand& operand) {
  return operand.kind == ptx::Operand::Kind::Immediate;
}

/// Whether ptxas makes special code for the field: it is a literal one, in a register of 32 bits.
/// Past the width that code departs from the manual, and we follow it.
bool isFixedField(const Instruction& instruction) {
  const auto last = instruction.operands.rbegin();
  return ptx::bitsOf(instruction.type()) == 32 && isLiteral(last[0]) && isLiteral(last[1]) &&
         !isLiteral(last[2]);
}

void decodeInsert(const Instruction& instruction, Emitter& emitter) {
  Instruction assembled = instruction;
  if (isFixedField(instruction) && instruction.operands[3].value % 8 != 0)
    assembled.operands[4].value %= 32;
  emitForWidth(assembled, emitter, []<class T>() { return &vectorised<insert<T>>; });
}

void decodeExtract(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  if (isFixedField(instruction) && ptx::isSigned(instruction.type()) && operands[2].value >= 32 &&
      operands[3].value != 0)
    return emitter.move(emitter.value(operands[0]), emitter.constant(Width::Narrow, UINT32_MAX));
  emitter.lanes(
      ops::forLongInteger(instruction.type(), []<class T>() { return &vectorised<extract<T>>; }),
      instruction);
}

void decodeFindHighest(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(
      ops::forLongInteger(instruction.type(), []<class T>() { return &scalar<findHighest<T>>; }),
      instruction, {.mode = instruction.has("shiftamt")});
}

void decodeFindNth(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(scalar<findNth>, instruction);
}

void decodeExtendField(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(ptx::isSigned(instruction.type()) ? scalar<extendField<int32_t>>
                                                  : scalar<extendField<uint32_t>>,
                instruction, countBits(instruction));
}

void decodeMakeMask(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(scalar<makeMask>, instruction, countBits(instruction));
}

std::string checkField(const Instruction& instruction) {
  const auto isTooLarge = [](const ptx::Operand& operand) {
    return isLiteral(operand) && operand.value > 255;
  };
  const auto last = instruction.operands.rbegin();
  return isTooLarge(last[0]) || isTooLarge(last[1])
             ? "a field's position and length must be from 0 to 255"
             : "";
}

} // namespace

Family bitFields() {
  return {"Bit fields",
          {
              {"popc.{b32,b64}", "=u32, T", decodeCountOnes},
              {"clz.{b32,b64}", "=u32, T", decodeLeadingZeros},
              {"bfind.shiftamt?.{u32,s32,u64,s64}", "=u32, T", decodeFindHighest},
              {"fns.b32", "=b32, b32, b32, b32", decodeFindNth},
              {"brev.{b32,b64}", "=T, T", decodeReverse},
              {"bfe.{u32,s32,u64,s64}", "=T, T, u32, u32", decodeExtract, checkField},
              {"bfi.{b32,b64}", "=T, T, T, u32, u32", decodeInsert, checkField},
              {"szext.{clamp,wrap}.{u32,s32}", "=T, T, u32", decodeExtendField},
              {"bmsk.{clamp,wrap}.b32", "=u32, u32, u32", decodeMakeMask},
          }};
}

} // namespace vgpu::vm
