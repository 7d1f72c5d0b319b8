#include "frontend/constant.h"

#include "frontend/reporter.h"

#include <llvm/ADT/APFloat.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/MathExtras.h>

#include <compare>

namespace vgpu::ptx {
namespace {

using llvm::APFloat;
using syntax::Expression;
using Kind = Constant::Kind;

// APFloat keeps the results independent of the host's rounding mode.
constexpr auto kNearest = APFloat::rmNearestTiesToEven;

APFloat realOf(Constant constant) {
  return {APFloat::IEEEdouble(), llvm::APInt(64, constant.bits)};
}
uint64_t bitsOf(const APFloat& real) { return real.bitcastToAPInt().getZExtValue(); }
Constant truth(bool value) { return {Kind::Signed, value ? 1U : 0U}; }

Constant number(const Expression& expression) {
  const llvm::StringRef text = expression.text;
  const bool single = text.starts_with_insensitive("0f");
  if (single || text.starts_with_insensitive("0d")) {
    const unsigned digits = single ? 8 : 16;
    Constant result{single ? Kind::Single : Kind::Double};
    if (text.size() != digits + 2 || text.drop_front(2).getAsInteger(16, result.bits))
      fail("bad-literal", expression.range,
           quote(text.take_front(2)) + " takes exactly " + counted(digits, "hexadecimal digit"));
    return result;
  }
  if (text.starts_with_insensitive("0x") || text.find_first_of(".eE") == llvm::StringRef::npos) {
    const uint64_t value = integerLiteral({expression.text, expression.range});
    return {text.ends_with("U") || value > INT64_MAX ? Kind::Unsigned : Kind::Signed, value};
  }
  // APFloat takes quadratic time over digits, and no double needs this many.
  constexpr size_t kLongestDecimal = 1200;
  APFloat real(APFloat::IEEEdouble());
  if (text.size() > kLongestDecimal ||
      llvm::errorToBool(real.convertFromString(text, kNearest).takeError()))
    fail("bad-literal", expression.range, quote(text) + " is not a number");
  return {Kind::Double, bitsOf(real)};
}

[[noreturn]] void failOperands(const Expression& expression) {
  fail("bad-constant", expression.range,
       "the operands of " + quote(expression.text) + " have types that it cannot take");
}

Constant unary(const Expression& expression) {
  const std::string_view symbol = expression.text;
  const Constant value = evaluate(expression.children[0]);
  if (symbol == "+")
    return value;
  if (symbol == "-" && value.isInteger())
    return {value.kind, 0 - value.bits};
  if (symbol == "-")
    return {value.kind, value.bits ^ (uint64_t{1} << (value.kind == Kind::Single ? 31 : 63))};
  if (!value.isInteger())
    failOperands(expression);
  if (symbol == "!")
    return truth(value.bits == 0);
  if (symbol == "~")
    return {Kind::Unsigned, ~value.bits};
  if (symbol != ".s64" && symbol != ".u64")
    fail("bad-constant", expression.range, "a constant can be cast only to .s64 or .u64");
  return {symbol == ".s64" ? Kind::Signed : Kind::Unsigned, value.bits};
}

std::optional<Constant> comparison(std::string_view symbol, std::partial_ordering order) {
  if (symbol == "==" || symbol == "!=")
    return truth(std::is_eq(order) == (symbol == "=="));
  if (symbol == "<" || symbol == "<=")
    return truth(symbol == "<" ? std::is_lt(order) : std::is_lteq(order));
  if (symbol == ">" || symbol == ">=")
    return truth(symbol == ">" ? std::is_gt(order) : std::is_gteq(order));
  return std::nullopt;
}

Constant realBinary(const Expression& expression, APFloat left, const APFloat& right) {
  const std::string_view symbol = expression.text;
  if (const auto result = comparison(symbol, left.convertToDouble() <=> right.convertToDouble()))
    return *result;
  if (symbol == "+")
    left.add(right, kNearest);
  else if (symbol == "-")
    left.subtract(right, kNearest);
  else if (symbol == "*")
    left.multiply(right, kNearest);
  else if (symbol == "/")
    left.divide(right, kNearest);
  else
    failOperands(expression);
  return {Kind::Double, bitsOf(left)};
}

Constant divide(const Expression& expression, Kind kind, uint64_t a, uint64_t b) {
  if (b == 0)
    fail("bad-constant", expression.range, "this constant expression divides by zero");
  if (expression.text == "%")
    return {Kind::Unsigned, a % b};
  if (kind == Kind::Unsigned)
    return {kind, a / b};
  // The least integer over -1 would trap.
  if (b == UINT64_MAX)
    return {kind, 0 - a};
  return {kind, static_cast<uint64_t>(static_cast<int64_t>(a) / static_cast<int64_t>(b))};
}

Kind commonKind(Constant left, Constant right) {
  return left.kind == right.kind ? left.kind : Kind::Unsigned;
}

Constant integerBinary(const Expression& expression, Constant left, Constant right) {
  const std::string_view symbol = expression.text;
  const Kind kind = commonKind(left, right);
  const uint64_t a = left.bits;
  const uint64_t b = right.bits;
  const auto signedA = static_cast<int64_t>(a);
  const auto order = kind == Kind::Signed ? signedA <=> static_cast<int64_t>(b) : a <=> b;
  if (const auto result = comparison(symbol, order))
    return *result;
  if (symbol == "&&" || symbol == "||")
    return truth(symbol == "&&" ? a && b : a || b);
  switch (symbol.front()) {
  case '+':
    return {kind, a + b};
  case '-':
    return {kind, a - b};
  case '*':
    return {kind, a * b};
  case '&':
    return {kind, a & b};
  case '|':
    return {kind, a | b};
  case '^':
    return {kind, a ^ b};
  case '<':
    return {left.kind, a << (b % 64)};
  case '>':
    return {left.kind,
            left.kind == Kind::Signed ? static_cast<uint64_t>(signedA >> (b % 64)) : a >> (b % 64)};
  default:
    return divide(expression, kind, a, b);
  }
}

Constant binary(const Expression& expression) {
  const Constant left = evaluate(expression.children[0]);
  const Constant right = evaluate(expression.children[1]);
  if (left.isInteger() && right.isInteger())
    return integerBinary(expression, left, right);
  if (left.kind != Kind::Double || right.kind != Kind::Double)
    failOperands(expression);
  return realBinary(expression, realOf(left), realOf(right));
}

Constant conditional(const Expression& expression) {
  const bool condition = evaluateInteger(expression.children[0]) != 0;
  const Constant first = evaluate(expression.children[1]);
  const Constant second = evaluate(expression.children[2]);
  if (first.kind != second.kind && !(first.isInteger() && second.isInteger()))
    failOperands(expression);
  return {commonKind(first, second), condition ? first.bits : second.bits};
}

} // namespace

std::optional<uint64_t> Constant::as(Type type) const {
  if (isInteger()) {
    if (isFloat(type) || type == Type::U16x2 || type == Type::S16x2)
      return std::nullopt;
    if (type == Type::Pred)
      return bits != 0;
    return bits & llvm::maskTrailingOnes<uint64_t>(std::min(ptx::bitsOf(type), 64U));
  }
  if (kind == Kind::Double && type == Type::F32) {
    APFloat real = realOf(*this);
    bool inexact = false;
    real.convert(APFloat::IEEEsingle(), kNearest, &inexact);
    return bitsOf(real);
  }
  // ptxas does not widen a `0f` literal for an f64 instruction: its bits become the low word.
  if (type == Type::F32 || type == Type::F64 ||
      type == (kind == Kind::Single ? Type::B32 : Type::B64))
    return bits;
  return std::nullopt;
}

Constant evaluate(const Expression& expression) {
  switch (expression.kind) {
  case Expression::Kind::Number:
    return number(expression);
  case Expression::Kind::Unary:
    return unary(expression);
  case Expression::Kind::Binary:
    return binary(expression);
  case Expression::Kind::Conditional:
    return conditional(expression);
  default:
    if (expression.kind == Expression::Kind::Name && !expression.isSymbol())
      return {Kind::Signed, 32};
    if (expression.kind == Expression::Kind::Parentheses && expression.children.size() == 1)
      return evaluate(expression.children[0]);
    fail("bad-constant", expression.range, "expected a constant");
  }
}

uint64_t evaluateInteger(const Expression& expression) {
  const Constant constant = evaluate(expression);
  if (!constant.isInteger())
    fail("bad-constant", expression.range, "expected an integer");
  return constant.bits;
}

uint64_t integerLiteral(syntax::Word word) {
  llvm::StringRef digits = word.text;
  digits.consume_back("U");
  uint64_t value = 0;
  if (digits.getAsInteger(0, value))
    fail("bad-literal", word.range,
         quote(word.text) + " is not a 64-bit integer" +
             (digits.find_first_not_of("0123456789") == llvm::StringRef::npos && digits[0] == '0'
                  ? "; a leading 0 makes it octal"
                  : ""));
  return value;
}

} // namespace vgpu::ptx
