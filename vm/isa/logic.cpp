// Bitwise operations, on words and on predicates.
#include "vm/chained.h"
#include "vm/isa/operations.h"

namespace vgpu::vm {
namespace {

using ops::Operation;
using ops::Pipeline;
using ptx::Instruction;

template <class T> T both(T a, T b) { return a & b; }
template <class T> T either(T a, T b) { return a | b; }
template <class T> T differing(T a, T b) { return a ^ b; }
template <class T> T complement(T a) { return ~a; }
template <class T> T isZero(T a) { return a == 0 ? 1 : 0; }

/// Bit 4a + 2b + c of the table, for each bit of the operands.
uint32_t lookUp(const uint8_t& table, uint32_t a, uint32_t b, uint32_t c) {
  const auto choose = [](uint32_t by, uint32_t ifClear, uint32_t ifSet) {
    return ifClear ^ (by & (ifClear ^ ifSet));
  };
  const auto entry = [&](unsigned index) { return 0U - (table >> index & 1U); };
  const auto byC = [&](unsigned first) { return choose(c, entry(first), entry(first + 1)); };
  return choose(a, choose(b, byC(0), byC(2)), choose(b, byC(4), byC(6)));
}

/// A warp's predicates are one word, so they need no loop over lanes.
template <auto Word, unsigned Arity>
void overMasks(std::byte* out, const Stream* a, [[maybe_unused]] const Stream* b, const Stream*,
               WarpMask warps, const void*) {
  for (; warps != 0; warps &= warps - 1) {
    const unsigned warp = std::countr_zero(warps);
    const auto read = [&](const Stream* in) {
      return *reinterpret_cast<const LaneMask*>(in->warp(warp));
    };
    if constexpr (Arity == 1)
      reinterpret_cast<LaneMask*>(out)[warp] = Word(read(a));
    else
      reinterpret_cast<LaneMask*>(out)[warp] = Word(read(a), read(b));
  }
}

template <auto Narrow, auto Wide> const LaneKernel& bitwise(Width width) {
  constexpr uint8_t arity = vectorised<Narrow>.arity;
  constexpr LaneLoop loop = overMasks<Narrow, arity>;
  static constexpr LaneKernel onPredicates{
      {loop, loop, loop}, Width::Predicate, false, arity, {Width::Predicate, Width::Predicate}};
  if (width == Width::Predicate)
    return onPredicates;
  return width == Width::Wide ? chained<Wide, arity == 2> : chained<Narrow, arity == 2>;
}

template <Algebra Kind> void decodeBitwise(const Instruction& instruction, Emitter& emitter) {
  ops::emit(emitter, instruction, ops::logic(Kind, ops::widthOf(instruction.type())));
}

void decodeLogicalNot(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(ops::forType<uint16_t, uint32_t, uint64_t>(
                    instruction.type(), []<class T>() { return &scalar<isZero<T>>; }),
                instruction);
}

void decodeLookUp(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  const auto combination = ops::combinationOf(instruction);
  const unsigned first = combination ? 2 : 1;
  const Value result = emitter.value(operands[0]);
  emitter.lanes(vectorised<lookUp>, result,
                {emitter.value(operands[first]), emitter.value(operands[first + 1]),
                 emitter.value(operands[first + 2])},
                {.mode = static_cast<uint8_t>(operands[first + 3].value)});
  if (combination)
    Pipeline(emitter, {result, emitter.constant(Width::Narrow, 0)})
        .then(ops::notEqual(Width::Narrow))
        .then(*combination, {emitter.value(operands.back())})
        .into(operands[1]);
}

std::string checkPredicateResult(const Instruction& instruction) {
  return instruction.operands[1].present() ? "" : "it also writes a predicate, as in 'd|p'";
}

} // namespace

Operation ops::logic(Algebra algebra, Width width) {
  const LaneOptions options{.algebra = algebra};
  switch (algebra) {
  case Algebra::And:
    return {bitwise<both<uint32_t>, both<uint64_t>>(width), options};
  case Algebra::Or:
    return {bitwise<either<uint32_t>, either<uint64_t>>(width), options};
  case Algebra::Xor:
    return {bitwise<differing<uint32_t>, differing<uint64_t>>(width), options};
  default:
    return {bitwise<complement<uint32_t>, complement<uint64_t>>(width), options};
  }
}

std::optional<Operation> ops::combinationOf(const Instruction& instruction) {
  if (const auto index = instruction.which({"and", "or", "xor"}))
    return logic(std::array{Algebra::And, Algebra::Or, Algebra::Xor}[*index], Width::Predicate);
  return std::nullopt;
}

Family bitwiseLogic() {
  return {"Logic",
          {
              {"and.{b16,b32,b64}", "=T, T, T", decodeBitwise<Algebra::And>},
              {"and.pred", "=T, !T, !T", decodeBitwise<Algebra::And>},
              {"or.{b16,b32,b64}", "=T, T, T", decodeBitwise<Algebra::Or>},
              {"or.pred", "=T, !T, !T", decodeBitwise<Algebra::Or>},
              {"xor.{b16,b32,b64}", "=T, T, T", decodeBitwise<Algebra::Xor>},
              {"xor.pred", "=T, !T, !T", decodeBitwise<Algebra::Xor>},
              {"not.{b16,b32,b64}", "=T, T", decodeBitwise<Algebra::Not>},
              {"not.pred", "=T, !T", decodeBitwise<Algebra::Not>},
              {"cnot.{b16,b32,b64}", "=T, T", decodeLogicalNot},
              {"lop3.b32", "=T_, T, T, T, #u32", decodeLookUp},
              {"lop3.{and,or}.b32", "=T_|pred, T, T, T, #u32, !pred", decodeLookUp,
               checkPredicateResult},
          }};
}

} // namespace vgpu::vm
