// Arithmetic on numbers of several words. As on the card, a subtraction adds the complement, so the
// flag after it means "no borrow".
#include "vm/isa/operations.h"

namespace vgpu::vm {
namespace {

using ops::Pipeline;
using ptx::Instruction;

template <class T> T sumWithCarry(T a, T b, bool carry) { return a + b + (carry ? 1 : 0); }

template <class T> bool carriesOut(T a, T b, bool carry) { return (a > ~b) | ((a == ~b) & carry); }

/// `initial` is the carry into an instruction that does not read the flag.
void addChained(const Instruction& instruction, Emitter& emitter, Value a, Value b, bool initial) {
  const Width width = ops::widthOf(instruction.type());
  const bool readsFlag = instruction.opcode().ends_with('c');
  const Values sources{a, b,
                       readsFlag ? emitter.carry() : emitter.constant(Width::Predicate, initial)};

  // The sum may overwrite a source, and needs the old flag.
  Value carry;
  if (instruction.has("cc"))
    carry = emitter.compute(
        ops::forWidth(width, []<class T>() { return &vectorised<carriesOut<T>>; }), sources);
  emitter.lanes(ops::forWidth(width, []<class T>() { return &vectorised<sumWithCarry<T>>; }),
                emitter.value(instruction.operands[0]), sources);
  if (carry)
    emitter.move(emitter.carry(), carry);
}

void decodeAdd(const Instruction& instruction, Emitter& emitter) {
  const Value a = emitter.value(instruction.operands[1]);
  addChained(instruction, emitter, a, emitter.value(instruction.operands[2]), false);
}

void decodeSubtract(const Instruction& instruction, Emitter& emitter) {
  const Value complement = Pipeline(emitter, {emitter.value(instruction.operands[2])})
                               .then(ops::logic(Algebra::Not, ops::widthOf(instruction.type())))
                               .value();
  addChained(instruction, emitter, emitter.value(instruction.operands[1]), complement, true);
}

void decodeMultiplyAdd(const Instruction& instruction, Emitter& emitter) {
  const Value product = Pipeline(emitter, instruction, 2)
                            .then(ops::multiply(instruction.type(), instruction.has("hi")))
                            .value();
  addChained(instruction, emitter, product, emitter.value(instruction.operands[3]), false);
}

} // namespace

Family carryChains() {
  const std::string types = ".{u32,s32,u64,s64}";
  return {"Extended-precision integer arithmetic",
          {
              {"add.cc" + types, "=T, T, T", decodeAdd},
              {"addc.cc?" + types, "=T, T, T", decodeAdd},
              {"sub.cc" + types, "=T, T, T", decodeSubtract},
              {"subc.cc?" + types, "=T, T, T", decodeSubtract},
              {"mad.{lo,hi}.cc" + types, "=T, T, T, T", decodeMultiplyAdd},
              {"madc.{lo,hi}.cc?" + types, "=T, T, T, T", decodeMultiplyAdd},
          }};
}

} // namespace vgpu::vm
