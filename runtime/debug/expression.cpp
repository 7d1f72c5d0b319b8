// A parser by precedence climbing, which builds the function that evaluates what it reads.
#include "runtime/debug/expression.h"

#include "runtime/launch_file/input.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

namespace vgpu::debug {
namespace {

using launch::badInput;
using llvm::StringRef;

/// It also bounds how deep the parser and the evaluation go.
constexpr size_t kLongestExpression = 1000;

struct Operator {
  std::string_view symbol;
  int precedence;
};

/// A symbol comes before any that it starts with.
constexpr auto kOperators = std::to_array<Operator>({{"||", 1},
                                                     {"&&", 2},
                                                     {"|", 3},
                                                     {"^", 4},
                                                     {"&", 5},
                                                     {"==", 6},
                                                     {"!=", 6},
                                                     {"<<", 8},
                                                     {">>", 8},
                                                     {"<=", 7},
                                                     {">=", 7},
                                                     {"<", 7},
                                                     {">", 7},
                                                     {"@", 9},
                                                     {"+", 10},
                                                     {"-", 10},
                                                     {"*", 11},
                                                     {"/", 11},
                                                     {"%", 11}});

bool inName(char c) { return llvm::isAlnum(c) || c == '_' || c == '$'; }

Expression constant(Value value) {
  return [value = std::move(value)](const Scope&) { return value; };
}

/// Null if the words name no type.
TypePtr typeNamed(StringRef words) {
  const std::string whole = words.str();
  if (words == "bool")
    return boolType();
  const bool isUnsigned = words.consume_front("unsigned");
  const std::string name = llvm::StringSwitch<std::string>(words.trim())
                               .Case("char", "s8")
                               .Case("short", "s16")
                               .Case("int", "s32")
                               .Case("", isUnsigned ? "s32" : "")
                               .Case("long", "s64")
                               .Case("long long", "s64")
                               .Case("size_t", "u64")
                               .Case("__half", "f16")
                               .Case("__nv_bfloat16", "bf16")
                               .Case("float", "f32")
                               .Case("double", "f64")
                               .Default(whole);
  if (!llvm::is_contained(ElementType::names(), name))
    return nullptr;
  ElementType number = ElementType::named(name);
  number.kind = isUnsigned ? ElementType::Kind::Unsigned : number.kind;
  return numberType(number, whole);
}

class Parser {
public:
  explicit Parser(StringRef text) : rest_(text.trim()) {}

  Expression whole() {
    Expression expression = binary(1);
    if (rest_.starts_with("="))
      throw badInput("a launch cannot be changed, since its past must repeat; '==' compares");
    if (!rest_.empty())
      fail("an operator");
    return expression;
  }

private:
  [[noreturn]] void fail(StringRef wanted) const {
    if (rest_.empty())
      throw badInput("expected {0} at the end of the expression", wanted);
    throw badInput("expected {0} before '{1}'", wanted, rest_);
  }

  StringRef take(size_t length) {
    const StringRef taken = rest_.take_front(length);
    rest_ = rest_.substr(taken.size()).ltrim();
    return taken;
  }

  bool accept(StringRef symbol) {
    return rest_.starts_with(symbol) && !take(symbol.size()).empty();
  }

  void expect(StringRef symbol) {
    if (!accept(symbol))
      fail("'" + symbol.str() + "'");
  }

  std::string name() {
    const size_t length = rest_.find_if_not(inName, rest_.starts_with("%") ? 1 : 0);
    if (length == 0 || rest_.empty())
      fail("a value");
    return take(length).str();
  }

  Expression binary(int lowest) {
    Expression left = unary();
    while (true) {
      const auto* found = std::ranges::find_if(
          kOperators, [&](const Operator& each) { return rest_.starts_with(each.symbol); });
      if (found == kOperators.end() || found->precedence < lowest)
        return left;
      take(found->symbol.size());
      left = [symbol = found->symbol, left = std::move(left),
              right = binary(found->precedence + 1)](const Scope& scope) {
        if (symbol == "&&")
          return truthValue(isTrue(scope, left(scope)) && isTrue(scope, right(scope)));
        if (symbol == "||")
          return truthValue(isTrue(scope, left(scope)) || isTrue(scope, right(scope)));
        return applyBinary(scope, symbol, left(scope), right(scope));
      };
    }
  }

  Expression unary() {
    if (!rest_.empty() && StringRef("-!~*&").contains(rest_[0])) {
      const char symbol = take(1)[0];
      return [symbol, operand = unary()](const Scope& scope) {
        return applyUnary(scope, symbol, operand(scope));
      };
    }
    if (const TypePtr type = cast())
      return [type, operand = unary()](const Scope& scope) {
        return convert(scope, operand(scope), type);
      };
    return postfix(primary());
  }

  /// Takes a cast such as `(@shared float*)`, if one is next.
  TypePtr cast() {
    if (!rest_.starts_with("(") || !rest_.contains(')'))
      return nullptr;
    StringRef inside = rest_.slice(1, rest_.find(')')).trim();
    ptx::Space space = ptx::Space::Generic;
    if (inside.consume_front("@")) {
      const auto [word, after] = llvm::getToken(inside);
      const std::optional<ptx::Space> named = ptx::spaceNamed(word);
      if (!named)
        throw badInput("'@{0}' is none of @global, @shared, @local, @const and @param", word);
      space = *named;
      inside = after.trim();
    }
    TypePtr type = typeNamed(inside.rtrim("* "));
    if (!type)
      return nullptr;
    for (size_t stars = inside.count('*'); stars > 0; --stars)
      type = pointerTo(type, stars == 1 ? space : ptx::Space::Generic);
    take(rest_.find(')') + 1);
    return type;
  }

  Expression postfix(Expression base) {
    while (true) {
      if (accept("[")) {
        base = [base = std::move(base), index = binary(1)](const Scope& scope) {
          return dereference(scope, base(scope), index(scope));
        };
        expect("]");
      } else if (accept("->") || accept(".")) {
        base = [base = std::move(base), member = name()](const Scope& scope) {
          const Value owner = base(scope);
          return memberOf(
              owner.type->kind == Type::Kind::Pointer ? dereference(scope, owner) : owner, member);
        };
      } else {
        return base;
      }
    }
  }

  Expression primary() {
    if (accept("(")) {
      Expression inner = binary(1);
      expect(")");
      return inner;
    }
    if (!rest_.empty() && (llvm::isDigit(rest_[0]) || rest_[0] == '.'))
      return constant(number());
    std::string word = name();
    while (accept("::"))
      word += "::" + name();
    if (word == "true" || word == "false")
      return constant(truthValue(word == "true"));
    const bool isVector =
        word.starts_with('%') ||
        llvm::is_contained({"threadIdx", "blockIdx", "blockDim", "gridDim"}, word);
    if (isVector && accept("."))
      word += "." + name();
    return [word](const Scope& scope) { return scope.lookUp(word); };
  }

  Value number() {
    const bool isHex = rest_.starts_with_insensitive("0x");
    size_t length = 0;
    while (length < rest_.size() && (inName(rest_[length]) || rest_[length] == '.' ||
                                     (!isHex && StringRef("+-").contains(rest_[length]) &&
                                      llvm::toLower(rest_[length - 1]) == 'e')))
      ++length;
    const StringRef word = take(length);
    if (uint64_t whole = 0; !word.rtrim("uUlL").getAsInteger(0, whole)) {
      const bool isUnsigned = word.contains_insensitive('u');
      const bool fits = whole <= (isUnsigned || isHex ? UINT32_MAX : INT32_MAX) &&
                        !word.contains_insensitive('l');
      return {integerType(fits ? 4 : 8, !isUnsigned && whole <= (fits ? INT32_MAX : INT64_MAX)),
              {},
              whole};
    }
    const TypePtr type = typeFor(word.ends_with_insensitive("f") ? ptx::Type::F32 : ptx::Type::F64);
    if (double real = 0; llvm::to_float(word.rtrim("fF"), real))
      return {type, {}, roundTo(type->number, real)};
    throw badInput("'{0}' is not a number", word);
  }

  StringRef rest_;
};

} // namespace

Expression parseExpression(std::string_view text) {
  if (text.size() > kLongestExpression)
    throw badInput("an expression may have at most {0} characters", kLongestExpression);
  return Parser(text).whole();
}

} // namespace vgpu::debug
