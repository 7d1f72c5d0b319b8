#include "frontend/scopes.h"

#include "frontend/declaration.h"
#include "frontend/input_limits.h"
#include "frontend/reporter.h"
#include "frontend/special.h"

#include <algorithm>
#include <charconv>

namespace vgpu::ptx {
namespace {

using syntax::Expression;
using syntax::Word;
using Kind = Operand::Kind;

constexpr std::string_view kComponents = "xyzw";
constexpr std::string_view kColours = "rgba";

/// "%r12" is "%r" and 12. A name that ends in no digit has a number that is never in range.
std::pair<std::string_view, uint64_t> stemAndNumber(std::string_view name) {
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  uint64_t number = UINT64_MAX;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  return {name.substr(0, digits), number};
}

[[noreturn]] void failDuplicate(std::string_view name, Range range) {
  fail("duplicate-name", range, quote(name) + " is already declared in this scope");
}

/// One component of a vector, or with no selector the list of them all.
Argument select(const Argument& first, unsigned length, std::string_view selector) {
  const auto component = [&](unsigned number) {
    Argument result = first;
    if (first.kind == Kind::Special)
      result.value = number;
    else
      result.index += number;
    return result;
  };
  if (selector.empty()) {
    Argument list{Kind::List, first.range};
    for (unsigned number = 0; number < length; ++number)
      list.elements.push_back(component(number));
    return list;
  }
  const size_t number = std::min(kComponents.find(selector), kColours.find(selector));
  if (selector.size() != 1 || number >= length)
    fail("bad-selector", first.range,
         "this vector has no component " + quote("." + std::string(selector)));
  return component(number);
}

std::optional<Argument> specialRegister(std::string_view name, std::string_view selector,
                                        Range range) {
  const auto found = std::ranges::find(specialNames(), name, &SpecialName::name);
  if (found == specialNames().end())
    return std::nullopt;
  Argument result{Kind::Special, range, static_cast<uint32_t>(found->special), found->number,
                  found->type};
  if (found->hasComponents())
    return select(result, 4, selector);
  result.selector = selector;
  return result;
}

} // namespace

Symbol* Scopes::Scope::find(const std::string& name) {
  if (const auto plain = names.find(name); plain != names.end())
    return &plain->second;
  const auto [stem, number] = stemAndNumber(name);
  const auto range = numbered.find(stem);
  if (range == numbered.end() || number >= range->second.count)
    return nullptr;
  return &range->second.used.try_emplace(number, range->second.model).first->second;
}

void Scopes::add(const std::string& name, Range range, const Symbol& symbol) {
  if (scopes_.back().find(name))
    failDuplicate(name, range);
  scopes_.back().names.emplace(name, symbol);
}

void Scopes::addNumbered(Word stem, uint64_t count, const Symbol& symbol) {
  if (!scopes_.back().numbered.try_emplace(stem.text, count, symbol).second)
    failDuplicate(stem.text, stem.range);
}

const Symbol* Scopes::lookUp(const std::string& name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    Symbol* symbol = scope->find(name);
    if (!symbol)
      continue;
    if (symbol->kind == Symbol::Kind::Register && symbol->index == Symbol::kUnused) {
      symbol->index = registers_.size();
      for (unsigned part = 0; part < symbol->vectorLength; ++part) {
        const std::string component =
            part < kComponents.size() ? std::string(1, kComponents[part]) : std::to_string(part);
        registers_.push_back(
            {symbol->vectorLength > 1 ? name + "." + component : name, symbol->type});
      }
    }
    return symbol;
  }
  const auto found = module_.find(name);
  return found == module_.end() ? nullptr : &found->second;
}

const Symbol& Scopes::find(Word name) {
  const Symbol* symbol = lookUp(std::string(name.text));
  if (!symbol)
    failUnknown(name, false);
  return *symbol;
}

void Scopes::countTarget(Range use) {
  if (++targets_ > limits::kTargets)
    fail("limit", use,
         "a function's indirect branches and calls may list at most " +
             counted(limits::kTargets, "target"));
}

void Scopes::failUnknown(Word name, bool expectsLabel) const {
  const auto [stem, number] = stemAndNumber(name.text);
  std::vector<std::string> known;
  const auto addNames = [&](const SymbolTable& table) {
    for (const auto& [each, symbol] : table)
      if ((symbol.kind == Symbol::Kind::Label) == expectsLabel)
        known.push_back(each);
  };
  addNames(module_);
  for (const Scope& scope : scopes_) {
    addNames(scope.names);
    for (const auto& [each, range] : scope.numbered) {
      const std::string start(each);
      if (each == stem && range.count > 0)
        fail("unknown-register", name.range,
             quote(name.text) + " is not declared: " + start + "<" + std::to_string(range.count) +
                 "> runs from " + start + "0 to " + start + std::to_string(range.count - 1));
      if (number < range.count && !expectsLabel)
        known.push_back(start + std::to_string(number));
    }
  }
  // The tables have no order, and the suggestion should not depend on that.
  std::ranges::sort(known);
  if (expectsLabel)
    fail("unknown-label", name.range,
         "unknown label " + quote(name.text) + didYouMean(name.text, known));
  for (const SpecialName& special : specialNames())
    known.push_back(special.name);
  fail(name.text.starts_with('%') ? "unknown-register" : "unknown-name", name.range,
       quote(name.text) + " is not declared" + didYouMean(name.text, known));
}

Argument Scopes::named(Word word, bool expectsLabel) {
  if (word.text == "_")
    return {Kind::Sink, word.range};
  const std::string_view name = word.text.substr(0, word.text.find_first_of(". \t\r\n/"));
  const std::string_view selector =
      name == word.text ? "" : word.text.substr(word.text.find('.') + 1);
  const Symbol* symbol = lookUp(std::string(name));
  if (!symbol) {
    if (auto special = specialRegister(name, selector, word.range))
      return *special;
    failUnknown({name, {word.range.offset, static_cast<uint32_t>(name.size())}}, expectsLabel);
  }

  Argument result{Kind::Register, word.range, symbol->index, 0, symbol->type, symbol->space};
  if (symbol->kind != Symbol::Kind::Register && !selector.empty())
    fail("bad-selector", word.range, "only a register can have a selector");
  switch (symbol->kind) {
  case Symbol::Kind::Register:
    if (symbol->vectorLength > 1)
      return select(result, symbol->vectorLength, selector);
    result.selector = selector;
    break;
  case Symbol::Kind::Variable:
    result.kind = Kind::Variable;
    break;
  case Symbol::Kind::ModuleVariable:
    result.kind = Kind::ModuleVariable;
    break;
  case Symbol::Kind::Function:
    result.kind = Kind::Function;
    break;
  case Symbol::Kind::Label:
    if (symbol->label->kind != syntax::Label::Kind::Place)
      return branchTargets(*symbol->label, word.range);
    result.kind = Kind::Label;
    break;
  case Symbol::Kind::Opaque:
    throw UnsupportedOperand("uses the reference " + quote(name) +
                             "; vgpu supports texture and surface objects only");
  }
  return result;
}

Argument Scopes::branchTargets(const syntax::Label& label, Range range) {
  if (label.kind != syntax::Label::Kind::BranchTargets)
    fail("operand-kind", range, "only 'call' can use " + quote(label.name.text));
  Argument list{Kind::List, range};
  for (const syntax::Declarator& target : label.targets)
    for (const std::string& name : namesOf(target)) {
      countTarget(range);
      const Symbol* symbol = lookUp(name);
      if (!symbol || !symbol->label || symbol->label->kind != syntax::Label::Kind::Place)
        failUnknown({name, target.name.range}, true);
      list.elements.push_back({Kind::Label, target.name.range, symbol->index});
    }
  return list;
}

Argument Scopes::address(const Expression& brackets) {
  Argument result{Kind::Address, brackets.range};
  const Expression& first = brackets.children.at(0);
  if (first.isBinary("-") && first.children[0].isSymbol())
    fail("syntax", first.range, "PTX writes a negative offset with '+-', as in [base+-4]");
  const bool hasOffset = first.isBinary("+") && first.children[0].isSymbol();
  Argument base = resolve(hasOffset ? first.children[0] : first);
  if (hasOffset || base.kind == Kind::Immediate)
    result.value = evaluateInteger(hasOffset ? first.children[1] : first);
  base.constant = {};
  result.elements.push_back(std::move(base));
  for (size_t at = 1; at < brackets.children.size(); ++at)
    result.elements.push_back(resolve(brackets.children[at]));
  return result;
}

Argument Scopes::element(const Expression& indexed) {
  const Word name{indexed.text, {indexed.range.offset, static_cast<uint32_t>(indexed.text.size())}};
  Argument result{.kind = Kind::Address, .range = indexed.range, .indexed = true};
  if (!result.elements.emplace_back(named(name, false)).isVariable())
    fail("operand-kind", name.range, quote(name.text) + " is not an array");
  const Expression& index = indexed.children.at(0);
  if (index.isSymbol() || (index.isBinary("+") && index.children[0].isSymbol())) {
    resolve(index.isSymbol() ? index : index.children[0]);
    throw UnsupportedOperand("indexes " + quote(name.text) +
                             " with a register, which vgpu does not support; compute the address");
  }
  const Symbol& array = find(name);
  result.value = evaluateInteger(index) * bytesOf(array.type) * array.vectorLength;
  return result;
}

Argument Scopes::resolve(const Expression& operand, bool expectsLabel) {
  if (operand.isSymbol())
    return named({operand.text, operand.range}, expectsLabel);
  if (operand.kind == Expression::Kind::Brackets)
    return address(operand);
  if (operand.kind == Expression::Kind::Index)
    return element(operand);
  if (operand.kind == Expression::Kind::Braces) {
    Argument list{Kind::List, operand.range};
    list.elements.reserve(operand.children.size());
    for (const Expression& child : operand.children)
      list.elements.push_back(resolve(child));
    return list;
  }
  const bool negates =
      operand.kind == Expression::Kind::Unary && (operand.text == "!" || operand.text == "-");
  if (!(negates || operand.isBinary("+")) || !operand.children[0].isSymbol())
    return {.kind = Kind::Immediate, .range = operand.range, .constant = evaluate(operand)};

  Argument result = resolve(operand.children[0]);
  result.range = operand.range;
  if (negates && (result.kind == Kind::Register || result.kind == Kind::Special))
    result.negation = operand.text.front();
  else if (!negates && result.isVariable())
    result.value = evaluateInteger(operand.children[1]);
  else
    fail("operand-kind", operand.range,
         negates ? "this operand cannot be negated"
                 : "outside brackets, only a variable can have an offset");
  return result;
}

} // namespace vgpu::ptx
