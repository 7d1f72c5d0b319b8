// Shifts and byte permutations.
#include "vm/chained.h"
#include "vm/isa/operations.h"
#include "vm/numerics/integers.h"

namespace vgpu::vm {
namespace {

using integer::shiftLeft;
using integer::shiftRight;
using ops::Pipeline;
using ptx::Instruction;

/// Shifts the 64 bits of `high` and `low`, and keeps the word that bits move into.
template <bool Left, bool Wrap> uint32_t funnel(uint32_t low, uint32_t high, uint32_t amount) {
  if constexpr (Wrap) // With no shift of 32 to allow for, it is half the work.
    return Left ? high << amount % 32 | low >> 1 >> ~amount % 32
                : low >> amount % 32 | high << 1 << ~amount % 32;
  const uint32_t count = integer::minimum(amount, 32U);
  const uint32_t up = Left ? count : 32 - count;
  return shiftLeft(high, up) | shiftRight(low, 32 - up);
}

/// Each nibble of the selector names one of the eight bytes, or with its top bit that byte's sign.
uint32_t permute(uint32_t a, uint32_t b, uint32_t selector) {
  uint32_t result = 0;
#pragma GCC unroll 4
  for (unsigned byte = 0; byte < 4; ++byte) {
    const uint32_t nibble = selector >> 4 * byte;
    const auto onTop = static_cast<int32_t>(((nibble & 4) != 0 ? b : a) << 8 * (~nibble & 3));
    result |= (onTop >> ((nibble & 8) != 0 ? 31 : 24) & 0xffU) << 8 * byte;
  }
  return result;
}

/// With the selector as a mode, it is taken apart once and not in every lane.
uint32_t permuteBy(const uint32_t& selector, uint32_t a, uint32_t b) {
  return permute(a, b, selector);
}

using Selectors = std::array<uint16_t, 4>;

uint32_t chooseSelector(const Selectors& selectors, uint32_t choice) {
  return selectors[choice % 4];
}

void decodeShiftLeft(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(ops::forWidth(ops::widthOf(instruction.type()),
                              []<class T>() { return &chained<shiftLeft<T>>; }),
                instruction, {.algebra = Algebra::ShiftLeft});
}

void decodeShiftRight(const Instruction& instruction, Emitter& emitter) {
  const ptx::Type type = instruction.type();
  Pipeline steps(emitter, instruction, 1);
  if (ptx::bitsOf(type) == 16)
    steps.then(ops::extend(type));
  const LaneKernel& kernel =
      ops::forLongInteger(ops::promoted(type), []<class T>() { return &chained<shiftRight<T>>; });
  const Algebra algebra = ptx::isSigned(type) ? Algebra::ShiftRightSigned : Algebra::ShiftRight;
  steps.then({kernel, {.algebra = algebra}}, {emitter.value(instruction.operands[2])})
      .into(instruction.operands[0]);
}

template <bool Left> void decodeFunnel(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(instruction.has("wrap") ? chained<funnel<Left, true>>
                                        : vectorised<funnel<Left, false>>,
                instruction);
}

void decodePermute(const Instruction& instruction, Emitter& emitter) {
  const ptx::Operand& selector = instruction.operands[3];
  if (selector.kind != ptx::Operand::Kind::Immediate)
    return emitter.lanes(vectorised<permute>, instruction);
  Pipeline(emitter, instruction, 2)
      .then({vectorised<permuteBy>, {.mode = static_cast<uint32_t>(selector.value)}})
      .into(instruction.operands[0]);
}

void decodeNamedPermute(const Instruction& instruction, Emitter& emitter) {
  constexpr std::array<Selectors, 6> selectors{{{0x3210, 0x4321, 0x5432, 0x6543},
                                                {0x5670, 0x6701, 0x7012, 0x0123},
                                                {0x0000, 0x1111, 0x2222, 0x3333},
                                                {0x3210, 0x3211, 0x3222, 0x3333},
                                                {0x0000, 0x1110, 0x2210, 0x3210},
                                                {0x1010, 0x3232, 0x1010, 0x3232}}};
  const unsigned named = *instruction.which({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  const Value selector = emitter.compute(
      scalar<chooseSelector>, {emitter.value(instruction.operands[3])}, {.mode = selectors[named]});
  Pipeline(emitter, instruction, 2)
      .then(vectorised<permute>, {selector})
      .into(instruction.operands[0]);
}

} // namespace

Family shifts() {
  return {"Shifts and permutations",
          {
              {"shl.{b16,b32,b64}", "=T, T, u32", decodeShiftLeft},
              {"shr.{b16,u16,s16,b32,u32,s32,b64,u64,s64}", "=T, T, u32", decodeShiftRight},
              {"shf.l.{clamp,wrap}.b32", "=T, T, T, u32", decodeFunnel<true>},
              {"shf.r.{clamp,wrap}.b32", "=T, T, T, u32", decodeFunnel<false>},
              {"prmt.b32", "=T, T, T, T", decodePermute},
              {"prmt.b32.{f4e,b4e,rc8,ecl,ecr,rc16}", "=T, T, T, T", decodeNamedPermute},
          }};
}

} // namespace vgpu::vm
