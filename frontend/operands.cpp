#include "frontend/operands.h"

#include "frontend/reporter.h"

#include <algorithm>

namespace vgpu::ptx {
namespace {

using Kind = Operand::Kind;
/// Nothing means that all is well. Most misfits are never shown, as a later form fits.
using Problem = std::optional<Diagnostic>;

Problem wrongKind(const Argument& argument, std::string message) {
  return Diagnostic{"operand-kind", std::move(message), argument.range};
}

Problem wrongType(const Argument& argument, std::string message) {
  return Diagnostic{"operand-type", std::move(message), argument.range};
}

std::string dotted(std::string_view name) { return "." + std::string(name); }

bool isPlainInteger(Type type) {
  return type >= Type::U2 && type <= Type::S64 && type != Type::U16x2;
}

Type bitsType(unsigned bits) { return typeNamed("b" + std::to_string(bits)).value_or(Type::B8); }

/// Untyped bits go with anything of their size, and integers with integers of either sign.
bool registerSuits(Type declared, Type wanted, bool wider, bool untyped) {
  if (declared == Type::Pred || wanted == Type::Pred)
    return declared == wanted;
  if (bytesOf(declared) != bytesOf(wanted) &&
      (!wider || bytesOf(declared) < bytesOf(wanted) || wanted == Type::BF16))
    return false;
  if (declared == wanted || isBits(declared) || isBits(wanted))
    return true;
  if (isPlainInteger(wanted))
    return isPlainInteger(declared);
  return untyped && isPlainInteger(declared) && wanted != Type::F16x2;
}

/// ptxas treats a list of integer registers as untyped, except in most matrix instructions.
bool hasUntypedLists(const Instruction& instruction) {
  const std::string_view opcode = instruction.opcode();
  if (opcode == "mma")
    return instruction.has("f64") ||
           (instruction.which({"sp", "sp::ordered_metadata"}) && instruction.type() == Type::F32 &&
            bitsOf(instruction.type(1)) > 8);
  return opcode != "wmma" && opcode != "wgmma";
}

/// These began as 16-bit and 32-bit registers, and old code still reads their low parts.
bool mayBeNarrowed(const Argument& special) {
  const auto which = static_cast<Special>(special.index);
  return which <= Special::Nctaid || which == Special::Gridid;
}

bool takesSpecials(const Instruction& instruction) {
  return instruction.opcode() == "mov" ||
         (instruction.opcode() == "cvt" && !instruction.has("pack") &&
          std::ranges::none_of(instruction.types, isFloat));
}

Problem checkSpace(const Argument& variable, Space space) {
  const bool reached =
      variable.space == space ||
      (space == Space::SharedCluster && variable.space == Space::Shared) ||
      (space == Space::Generic && variable.space != Space::Const && variable.space != Space::Param);
  if (reached)
    return std::nullopt;
  return Diagnostic{"wrong-space",
                    "this variable is in " + dotted(nameOf(variable.space)) + ", but a " +
                        std::string(nameOf(space)) + " address is needed",
                    variable.range};
}

Operand operandFrom(const Argument& argument, Type type) {
  return {.kind = argument.kind,
          .type = type,
          .negated = argument.negation != 0,
          .index = argument.index,
          .value = argument.value,
          .selector = std::string(argument.selector),
          .range = argument.range};
}

class Fitter {
public:
  explicit Fitter(const Instruction& instruction) : instruction_(instruction) {}

  /// Appends an operand for each role. An optional role is tried first with an argument.
  std::optional<Mismatch> all(std::span<const Role> roles, std::span<const Argument> arguments,
                              std::vector<Operand>& out) const {
    if (roles.empty()) {
      if (arguments.empty())
        return std::nullopt;
      return Mismatch{*wrongKind(arguments[0], "there is no place for this operand"), out.size()};
    }
    const Role& role = roles[0];
    const size_t position = out.size();
    std::optional<Mismatch> mismatch;
    if (!arguments.empty() && arguments[0].afterBar == role.afterBar) {
      if (Problem problem = one(role, arguments[0], out.emplace_back()))
        mismatch = {std::move(*problem), position + 1};
      else
        mismatch = all(roles.subspan(1), arguments.subspan(1), out);
      if (!mismatch)
        return std::nullopt;
    }
    if (!role.optional)
      return mismatch ? mismatch : Mismatch{lacking(arguments), position};
    out.resize(position);
    out.emplace_back();
    std::optional<Mismatch> without = all(roles.subspan(1), arguments, out);
    return without && mismatch ? mismatch : without;
  }

  Problem one(const Role& role, const Argument& argument, Operand& out) const {
    switch (role.kind) {
    case Role::Kind::Address:
    case Role::Kind::Handle:
      return brackets(role, argument, out);
    case Role::Kind::Label:
    case Role::Kind::Labels:
      return labels(role, argument, out);
    default:
      return value(role, argument, out);
    }
  }

private:
  Diagnostic lacking(std::span<const Argument> rest) const {
    if (rest.empty())
      return {"operand-count", "an operand is missing", instruction_.range};
    return *wrongKind(rest[0], quote(instruction_.name) + " has no second result");
  }

  static Problem labels(const Role& role, const Argument& argument, Operand& out) {
    const bool isList = argument.kind == Kind::List && !argument.elements.empty() &&
                        std::ranges::all_of(argument.elements, [](const Argument& element) {
                          return element.kind == Kind::Label;
                        });
    if (role.kind == Role::Kind::Label && argument.kind != Kind::Label)
      return wrongKind(argument, "expected a label");
    if (role.kind == Role::Kind::Labels && !isList)
      return wrongKind(argument, "expected the label of a '.branchtargets' list");
    out = operandFrom(argument, Type::B32);
    for (const Argument& element : argument.elements)
      out.elements.push_back(operandFrom(element, Type::B32));
    return std::nullopt;
  }

  Problem brackets(const Role& role, const Argument& argument, Operand& out) const {
    if (argument.kind != Kind::Address)
      return wrongKind(argument, "expected an address in brackets");
    const Argument& base = argument.elements.at(0);
    out = operandFrom(argument, base.kind == Kind::Register ? base.type : Type::U64);
    if (role.kind == Role::Kind::Handle) {
      // A tensor map may be a variable; a texture's handle is always a value.
      std::vector<Role> parts = role.parts;
      parts.at(0).symbol = instruction_.opcode() == "cp" && base.space == Space::Global;
      std::optional<Mismatch> mismatch = all(parts, argument.elements, out.elements);
      return mismatch ? Problem(std::move(mismatch->diagnostic)) : std::nullopt;
    }
    if (argument.elements.size() > 1)
      return wrongKind(argument.elements[1], "expected ']' after the address");
    out.elements.push_back(operandFrom(base, out.type));
    return checkBase(base, role.space ? *role.space : instruction_.space());
  }

  static Problem checkBase(const Argument& base, Space space) {
    if (base.isVariable())
      return checkSpace(base, space);
    if (base.kind == Kind::Immediate && space == Space::Local)
      return std::nullopt;
    if (base.kind != Kind::Register || base.negation || !base.selector.empty())
      return wrongKind(base, "an address starts with a register or a variable");
    if (isFloat(base.type) || base.type == Type::Pred || base.type == Type::B128)
      return wrongType(base, "a " + dotted(nameOf(base.type)) + " register cannot hold an address");
    if (bitsOf(base.type) < 64 && (space == Space::Global || space == Space::Generic))
      return wrongType(base, "a " + std::string(nameOf(space)) +
                                 " address needs a 64-bit register, but this one is " +
                                 dotted(nameOf(base.type)));
    return std::nullopt;
  }

  Problem value(const Role& role, const Argument& argument, Operand& out) const {
    const Type type = role.typeIn(instruction_);
    const bool isList = argument.kind == Kind::List;
    const size_t length = isList ? argument.elements.size() : 1;
    switch (role.count) {
    case Role::Count::One:
      return scalar(role, argument, type, false, out);
    case Role::Count::Any:
      return list(role, argument, type, std::max<size_t>(length, 1), out);
    case Role::Count::Fixed:
      return list(role, argument, type, role.length, out);
    case Role::Count::Vector:
      if (const unsigned wanted = instruction_.vectorLength(); wanted > 1)
        return list(role, argument, type, wanted, out);
      return scalar(role, isList && length == 1 ? argument.elements[0] : argument, type, false,
                    out);
    case Role::Count::Parts:
      if ((length != 2 && length != 4) || bitsOf(type) / length < 8)
        return wrongKind(argument, "expected a list of 2 or 4 parts in braces");
      return list(role, argument, bitsType(bitsOf(type) / length), length, out);
    }
    return std::nullopt;
  }

  Problem list(const Role& role, const Argument& argument, Type type, size_t length,
               Operand& out) const {
    const std::span<const Argument> elements =
        argument.kind == Kind::List ? std::span(argument.elements) : std::span(&argument, 1);
    if (elements.size() != length)
      return Diagnostic{"vector-length",
                        "expected a list of " + counted(length, "element") + " in braces",
                        argument.range};
    out = {.kind = Kind::List, .type = type, .written = role.written, .range = argument.range};
    out.elements.reserve(length);
    const Argument* first = nullptr;
    for (const Argument& element : elements) {
      if (Problem problem = scalar(role, element, type, true, out.elements.emplace_back()))
        return problem;
      if (element.kind != Kind::Register)
        continue;
      first = first ? first : &element;
      if (bitsOf(element.type) != bitsOf(first->type))
        return wrongType(element, "the registers of a list must all have one size");
    }
    if (role.written && !first && length > 1)
      return wrongKind(argument, "expected at least one register");
    return std::nullopt;
  }

  Problem scalar(const Role& role, const Argument& argument, Type type, bool inList,
                 Operand& out) const {
    if (argument.indexed && role.symbol) {
      Argument element = argument.elements.at(0);
      element.value = argument.value;
      return scalar(role, element, type, inList, out);
    }
    out = operandFrom(argument, type);
    out.written = role.written;
    if (argument.negation && argument.negation != role.negation)
      return wrongKind(argument, "this operand cannot be negated");
    if (!argument.selector.empty() && !role.selector)
      return wrongKind(argument,
                       "this operand cannot have the selector " + quote(dotted(argument.selector)));
    if (role.literal && argument.kind != Kind::Immediate)
      return wrongKind(argument, "expected a constant");
    // A load may drop some elements of a vector, but not a scalar.
    if (argument.kind == Kind::Sink && role.sink && (inList || !role.wider))
      return std::nullopt;
    if (role.written && argument.kind != Kind::Register)
      return wrongKind(argument, "expected a register to write");

    switch (argument.kind) {
    case Kind::Special:
      return special(role, argument, type);
    case Kind::Register:
      return checkRegister(argument, type, role.wider, inList);
    case Kind::Immediate:
      return literal(argument, type, inList, out);
    case Kind::Variable:
    case Kind::ModuleVariable:
    case Kind::Function:
      return symbol(role, argument, type);
    default:
      return wrongKind(argument, "expected a register or a constant");
    }
  }

  Problem checkRegister(const Argument& argument, Type type, bool wider, bool inList) const {
    if (registerSuits(argument.type, type, wider, false) ||
        (inList && registerSuits(argument.type, type, wider, hasUntypedLists(instruction_))))
      return std::nullopt;
    return wrongType(argument, quote(instruction_.name) + " needs " + dotted(nameOf(type)) +
                                   " here, but this register is " + dotted(nameOf(argument.type)));
  }

  Problem special(const Role& role, const Argument& argument, Type type) const {
    if (!takesSpecials(instruction_) && type != Type::Pred)
      return wrongKind(argument,
                       quote(instruction_.name) +
                           " cannot read a special register; 'mov' it to a register first");
    return checkRegister(argument, type, role.wider || mayBeNarrowed(argument), false);
  }

  Problem literal(const Argument& argument, Type type, bool inList, Operand& out) const {
    const Constant& constant = argument.constant;
    std::optional<uint64_t> bits = constant.as(type);
    // In a list, ptxas asks less: fragments take raw bits, and untyped parts take any number.
    if (!bits && inList && type != Type::F32 && type != Type::F64)
      bits = constant.as(type == Type::B32 ? Type::F32 : bitsType(bitsOf(type)));
    if (bits) {
      out.value = *bits;
      return std::nullopt;
    }
    const bool wantsPoint = constant.isInteger() && (type == Type::F32 || type == Type::F64);
    return wrongType(argument, quote(instruction_.name) + " needs " + dotted(nameOf(type)) +
                                   " here, which this constant is not" +
                                   (wantsPoint ? "; write it with a point, as in 1.0" : ""));
  }

  Problem symbol(const Role& role, const Argument& argument, Type type) const {
    if (!role.symbol)
      return wrongKind(argument, "expected a register or a constant; 'ld' reads a variable, and "
                                 "'mov' takes its address");
    if (isFloat(type) || bitsOf(type) < 16)
      return wrongType(argument, "an address cannot be " + dotted(nameOf(type)));
    const std::string_view opcode = instruction_.opcode();
    if (opcode == "mapa" || opcode == "getctarank")
      return checkSpace(argument, Space::Shared);
    return opcode == "cvta" && argument.isVariable() ? checkSpace(argument, instruction_.space())
                                                     : std::nullopt;
  }

  const Instruction& instruction_;
};

std::optional<Mismatch> checkCount(std::span<const Role> roles, std::span<const Argument> arguments,
                                   const Instruction& instruction) {
  const size_t most = std::ranges::count(roles, false, &Role::afterBar);
  const size_t least = std::ranges::count(roles, false, &Role::optional);
  const size_t given = std::ranges::count(arguments, false, &Argument::afterBar);
  if (given >= least && given <= most)
    return std::nullopt;
  return Mismatch{{"operand-count",
                   quote(instruction.name) + " takes " +
                       (least == most ? "" : std::to_string(least) + " to ") +
                       counted(most, "operand") + ", not " + std::to_string(given),
                   instruction.range}};
}

} // namespace

std::optional<Mismatch> fitOperands(std::span<const Role> roles,
                                    std::span<const Argument> arguments, Instruction& instruction) {
  if (auto mismatch = checkCount(roles, arguments, instruction))
    return mismatch;
  instruction.operands.clear();
  instruction.operands.reserve(roles.size());
  return Fitter(instruction).all(roles, arguments, instruction.operands);
}

Operand fitOperand(const Role& role, const Argument& argument, const Instruction& instruction) {
  Operand operand;
  if (Problem problem = Fitter(instruction).one(role, argument, operand))
    throw Failure(std::move(*problem));
  return operand;
}

} // namespace vgpu::ptx
