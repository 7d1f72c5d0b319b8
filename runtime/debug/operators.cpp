#include "runtime/debug/operators.h"

#include "runtime/launch_file/input.h"

#include <cmath>

namespace vgpu::debug {
namespace {

using launch::badInput;
using launch::Integer;
using Kind = Type::Kind;

Value integer(const TypePtr& type, Integer value) {
  return {type, {}, static_cast<uint64_t>(value) & ~uint64_t{0} >> (64 - 8 * type->size)};
}

Value real(const TypePtr& type, double value) { return {type, {}, roundTo(type->number, value)}; }

bool isFloat(const Value& value) { return value.type->isScalar() && value.type->number.isFloat(); }

bool leadsSomewhere(const Value& value) {
  return value.type->kind == Kind::Pointer || value.type->kind == Kind::Array;
}

/// An array stands for a pointer to its first element.
Value decayed(const Value& value) {
  if (value.type->kind != Kind::Array || !value.place)
    return value;
  return {pointerTo(value.type->target(), value.place->space), {}, value.place->address};
}

double realOf(const Scope& scope, const Value& value) {
  return valueOf(value.type->number, scope.bitsOf(value));
}

Integer integerOf(const Scope& scope, const Value& value) {
  if (isFloat(value))
    throw badInput("a value of type '{0}' is not an integer", value.type->name);
  const uint64_t bits = scope.bitsOf(decayed(value));
  if (value.type->number.kind != ElementType::Kind::Signed)
    return bits;
  return llvm::SignExtend64(bits, 8 * value.type->size);
}

TypePtr commonType(const Value& left, const Value& right) {
  const auto isDouble = [](const Value& each) { return isFloat(each) && each.type->size == 8; };
  if (isFloat(left) || isFloat(right))
    return typeFor(isDouble(left) || isDouble(right) ? ptx::Type::F64 : ptx::Type::F32);
  const unsigned size = left.type->size == 8 || right.type->size == 8 ? 8 : 4;
  const auto isUnsigned = [&](const Value& each) {
    return each.type->size == size && each.type->number.kind == ElementType::Kind::Unsigned;
  };
  return integerType(size, !isUnsigned(left) && !isUnsigned(right));
}

template <class Number> std::optional<bool> compare(std::string_view symbol, Number a, Number b) {
  // clang-format off
  if (symbol == "==") return a == b;
  if (symbol == "!=") return a != b;
  if (symbol == "<")  return a < b;
  if (symbol == "<=") return a <= b;
  if (symbol == ">")  return a > b;
  if (symbol == ">=") return a >= b;
  // clang-format on
  return std::nullopt;
}

Value applyToReals(std::string_view symbol, const TypePtr& type, double a, double b) {
  if (const std::optional<bool> truth = compare(symbol, a, b))
    return truthValue(*truth);
  // clang-format off
  switch (symbol[0]) {
  case '+': return real(type, a + b);
  case '-': return real(type, a - b);
  case '*': return real(type, a * b);
  case '/': return real(type, a / b);
  default:  throw badInput("'{0}' needs integers", symbol);
  }
  // clang-format on
}

Value applyToIntegers(std::string_view symbol, const TypePtr& type, Integer a, Integer b) {
  if (const std::optional<bool> truth = compare(symbol, a, b))
    return truthValue(*truth);
  if ((symbol == "/" || symbol == "%") && b == 0)
    throw badInput("division by zero");
  const auto wrapping = static_cast<uint64_t>(a);
  const unsigned count = b < 0 || b > 64 ? 64 : static_cast<unsigned>(b);
  // clang-format off
  switch (symbol[0]) {
  case '+': return integer(type, a + b);
  case '-': return integer(type, a - b);
  case '*': return integer(type, wrapping * static_cast<uint64_t>(b));
  case '/': return integer(type, a / b);
  case '%': return integer(type, a % b);
  case '&': return integer(type, a & b);
  case '|': return integer(type, a | b);
  case '^': return integer(type, a ^ b);
  case '<': return integer(type, count == 64 ? 0 : wrapping << count);
  default:  return integer(type, a >> count);
  }
  // clang-format on
}

uint64_t strideOf(const Value& pointer) {
  return std::max<uint64_t>(pointer.type->target()->size, 1);
}

Value advanced(const Value& pointer, uint64_t address, Integer elements) {
  return {pointer.type, {}, address + static_cast<uint64_t>(elements) * strideOf(pointer)};
}

Value repeated(const Scope& scope, const Value& first, const Value& count) {
  const Integer length = integerOf(scope, count);
  if (!first.place)
    throw badInput("what comes before '@' must be in memory");
  if (length <= 0)
    throw badInput("what comes after '@' must be a positive number");
  return {arrayOf(first.type, static_cast<uint64_t>(length)), first.place};
}

std::optional<Value> findMember(const Type& type, vm::Place place, std::string_view name) {
  for (const Type::Member& member : type.members) {
    const vm::Place at{place.space, place.address + member.offset};
    if (member.name == name)
      return Value{member.type, at};
    if (auto inherited = member.name.empty() ? findMember(*member.type, at, name) : std::nullopt)
      return inherited;
  }
  return std::nullopt;
}

} // namespace

bool isTrue(const Scope& scope, const Value& value) {
  return isFloat(value) ? realOf(scope, value) != 0 : integerOf(scope, value) != 0;
}

Value truthValue(bool truth) { return {boolType(), {}, truth ? 1U : 0U}; }

Value convert(const Scope& scope, const Value& value, const TypePtr& type) {
  if (type->kind == Kind::Bool)
    return truthValue(isTrue(scope, value));
  if (type->number.isFloat())
    return real(type, realOf(scope, value));
  if (isFloat(value)) {
    constexpr double kLargest = 0x1p64;
    const double number = realOf(scope, value);
    return integer(type, std::isnan(number)
                             ? 0
                             : static_cast<Integer>(std::clamp(number, -kLargest, kLargest)));
  }
  // A cast that names no space leaves a pointer in its own.
  const Value source = decayed(value);
  const bool keepsSpace = type->kind == Kind::Pointer && type->space == ptx::Space::Generic;
  return integer(keepsSpace ? pointerTo(type->target(), source.type->space) : type,
                 integerOf(scope, source));
}

Value dereference(const Scope& scope, const Value& pointer, const Value& index) {
  Value typed = decayed(pointer);
  const auto address = static_cast<uint64_t>(integerOf(scope, typed));
  if (!leadsSomewhere(typed)) {
    // Compilers keep an address in 32 bits only if it is shared.
    const ptx::Space space = typed.type->size == 8 ? ptx::Space::Generic : ptx::Space::Shared;
    typed.type = pointerTo(scope.symbols().likelyElement(vm::placeOf(space, address).space), space);
  }
  if (typed.type->target()->kind == Kind::Void)
    throw badInput("cannot follow a '{0}'; cast it first", typed.type->name);
  const Value element = advanced(typed, address, index.type ? integerOf(scope, index) : 0);
  return {typed.type->target(), vm::placeOf(typed.type->space, element.bits)};
}

Value memberOf(const Value& structure, std::string_view name) {
  if (const auto member =
          structure.place ? findMember(*structure.type, *structure.place, name) : std::nullopt)
    return *member;
  throw badInput("'{0}' has no member '{1}'", structure.type->name, name);
}

Value applyUnary(const Scope& scope, char symbol, const Value& operand) {
  if (symbol == '*')
    return dereference(scope, operand);
  if (symbol == '!')
    return truthValue(!isTrue(scope, operand));
  if (symbol == '&') {
    if (!operand.place)
      throw badInput("'&' needs a value that is in memory");
    return {pointerTo(operand.type, operand.place->space), {}, operand.place->address};
  }
  const TypePtr type = commonType(operand, operand);
  if (symbol == '~')
    return integer(type, ~integerOf(scope, operand));
  return isFloat(operand) ? real(type, -realOf(scope, operand))
                          : integer(type, -integerOf(scope, operand));
}

Value applyBinary(const Scope& scope, std::string_view symbol, const Value& left,
                  const Value& right) {
  if (symbol == "@")
    return repeated(scope, left, right);
  const Value a = decayed(left);
  const Value b = decayed(right);
  if (symbol == "+" && leadsSomewhere(b) && !leadsSomewhere(a))
    return applyBinary(scope, symbol, b, a);
  if (symbol == "-" && leadsSomewhere(a) && leadsSomewhere(b))
    return integer(integerType(8, true), (integerOf(scope, a) - integerOf(scope, b)) / strideOf(a));
  if ((symbol == "+" || symbol == "-") && leadsSomewhere(a))
    return advanced(a, scope.bitsOf(a), (symbol == "+" ? 1 : -1) * integerOf(scope, b));

  const TypePtr type = commonType(a, symbol == "<<" || symbol == ">>" ? a : b);
  if (type->number.isFloat())
    return applyToReals(symbol, type, realOf(scope, convert(scope, a, type)),
                        realOf(scope, convert(scope, b, type)));
  return applyToIntegers(symbol, type, integerOf(scope, convert(scope, a, type)),
                         integerOf(scope, convert(scope, b, type)));
}

} // namespace vgpu::debug
