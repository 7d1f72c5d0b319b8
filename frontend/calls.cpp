#include "frontend/calls.h"

#include "frontend/operands.h"
#include "frontend/reporter.h"

#include <utility>

namespace vgpu::ptx {
namespace {

using syntax::Expression;
using Kind = Operand::Kind;

class CallReader {
public:
  CallReader(const syntax::Instruction& written, const Instruction& call, Scopes& scopes,
             std::span<const Variable> variables, const Callees& callees)
      : rest_(written.operands), call_(call), scopes_(scopes), variables_(variables),
        callees_(callees) {}

  std::vector<Operand> read() {
    const Argument results = takeList();
    const Expression* name = take();
    if (!name)
      fail("bad-call", call_.range, "expected a function to call");
    const Argument target = scopes_.resolve(*name);
    const Argument arguments = takeList();
    const bool direct = target.kind == Kind::Function;
    const Expression* candidates = direct ? nullptr : take();
    if (!rest_.empty())
      fail("bad-call", rest_[0].range, "expected 'call (results), function, (arguments);'");
    if (!direct && (target.kind != Kind::Register || !candidates))
      fail(
          "bad-call", target.range,
          "expected a function, or a register and then a '.callprototype' or '.calltargets' label");

    std::vector<Prototype> prototypes;
    if (direct)
      addPrototype(target.index, target.range, prototypes);
    else
      prototypes = prototypesNamed(*candidates);
    if (prototypes.empty())
      prototypes.push_back({slotsLike(results), slotsLike(arguments)});
    std::vector<Operand> operands(3);
    operands[1] = fitOperand({.fixedType = Type::U64, .symbol = true}, target, call_);
    for (const Prototype& prototype : prototypes) {
      operands[0] = fitList(results, prototype.results, true);
      operands[2] = fitList(arguments, prototype.parameters, false);
    }
    return operands;
  }

private:
  const Expression* take() {
    return rest_.empty() ? nullptr : std::exchange(rest_, rest_.subspan(1)).data();
  }

  /// A list that is left out is empty. A vector register counts as its components.
  Argument takeList() {
    Argument list{Kind::List, call_.range};
    if (rest_.empty() || rest_[0].kind != Expression::Kind::Parentheses)
      return list;
    list.range = rest_[0].range;
    for (const Expression& child : take()->children) {
      const Argument each = scopes_.resolve(child);
      const auto parts = each.kind == Kind::List ? std::span(each.elements) : std::span(&each, 1);
      list.elements.insert(list.elements.end(), parts.begin(), parts.end());
    }
    return list;
  }

  void addPrototype(uint32_t function, Range range, std::vector<Prototype>& list) const {
    if (callees_.entries[function].kernel)
      fail("bad-call", range,
           quote(callees_.entries[function].name) + " is a kernel; only a '.func' can be called");
    if (const Prototype* prototype = callees_.prototype(function))
      list.push_back(*prototype);
  }

  /// A table of function pointers gives none: the engine checks each call as it happens.
  std::vector<Prototype> prototypesNamed(const Expression& name) {
    const Symbol* symbol = name.isSymbol() ? &scopes_.find({name.text, name.range}) : nullptr;
    if (symbol && symbol->kind == Symbol::Kind::ModuleVariable)
      return {};
    const syntax::Label* label = symbol ? symbol->label : nullptr;
    if (label && label->kind == syntax::Label::Kind::Prototype)
      return {prototypeOf(label->prototype)};
    if (!label || label->kind != syntax::Label::Kind::CallTargets)
      fail("bad-call", name.range, "expected a '.callprototype', '.calltargets' or a table");
    std::vector<Prototype> list;
    for (const syntax::Declarator& target : label->targets) {
      scopes_.countTarget(name.range);
      const Symbol& function = scopes_.find(target.name);
      if (function.kind != Symbol::Kind::Function)
        fail("bad-call", target.name.range, quote(target.name.text) + " is not a function");
      addPrototype(function.index, target.name.range, list);
    }
    return list;
  }

  uint64_t sizeOf(const Argument& argument) const {
    return argument.kind == Kind::Variable ? variables_[argument.index].size
                                           : bytesOf(argument.type);
  }

  std::vector<Slot> slotsLike(const Argument& list) const {
    std::vector<Slot> slots;
    slots.reserve(list.elements.size());
    for (const Argument& element : list.elements)
      slots.push_back({element.type, sizeOf(element)});
    return slots;
  }

  Operand fitList(const Argument& list, std::span<const Slot> slots, bool written) const {
    const size_t given = list.elements.size();
    // A last parameter of unknown size holds variadic arguments, and there may be none.
    const bool variadic = !slots.empty() && slots.back().size == 0;
    if (given != slots.size() && !(variadic && given + 1 == slots.size()))
      fail("bad-call", list.range,
           "the function has " + counted(slots.size(), written ? "result" : "parameter") +
               ", but the call has " + std::to_string(given));
    Operand result{.kind = Kind::List, .written = written, .range = list.range};
    for (size_t at = 0; at < given; ++at)
      result.elements.push_back(fitSlot(list.elements[at], slots[at], written));
    return result;
  }

  Operand fitSlot(const Argument& argument, Slot slot, bool written) const {
    const bool inMemory = argument.kind == Kind::Variable && argument.space == Space::Param;
    const bool sized = inMemory || argument.kind == Kind::Register;
    if (sized && slot.size != 0 && sizeOf(argument) != slot.size)
      fail("bad-call", argument.range,
           "this has " + counted(sizeOf(argument), "byte") + ", but the function expects " +
               std::to_string(slot.size));
    if (inMemory && argument.value == 0)
      return {.kind = Kind::Variable,
              .type = argument.type,
              .written = written,
              .index = argument.index,
              .range = argument.range};
    Type type = slot.size == bytesOf(slot.type) ? slot.type : argument.type;
    if (argument.kind == Kind::Immediate && type == Type::B32 && !argument.constant.isInteger())
      type = Type::F32;
    return fitOperand({.fixedType = type, .written = written, .sink = written}, argument, call_);
  }

  std::span<const Expression> rest_;
  const Instruction& call_;
  Scopes& scopes_;
  std::span<const Variable> variables_;
  const Callees& callees_;
};

} // namespace

std::vector<Operand> callOperands(const syntax::Instruction& written, const Instruction& call,
                                  Scopes& scopes, std::span<const Variable> variables,
                                  const Callees& callees) {
  return CallReader(written, call, scopes, variables, callees).read();
}

} // namespace vgpu::ptx
