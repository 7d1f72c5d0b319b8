// The names that are visible at a point in a function, and the operands that they make.
#pragma once

#include "frontend/argument.h"
#include "frontend/symbol.h"

#include <deque>

namespace vgpu::ptx {

/// All of it throws Failure.
class Scopes {
public:
  /// A register joins `registers` when it is first used.
  Scopes(const SymbolTable& module, std::vector<Register>& registers)
      : module_(module), registers_(registers) {}

  void enter() { scopes_.emplace_back(); }
  void leave() { scopes_.pop_back(); }

  void add(const std::string& name, Range range, const Symbol& symbol);
  /// For the registers `stem<count>`.
  void addNumbered(syntax::Word stem, uint64_t count, const Symbol& symbol);

  const Symbol& find(syntax::Word name);
  /// Counts one more target of an indirect branch or call, as a long list may be used many times.
  void countTarget(Range use);
  /// `expectsLabel` only words the message about an unknown name. May throw UnsupportedOperand.
  Argument resolve(const syntax::Expression& operand, bool expectsLabel = false);

private:
  struct Numbered {
    uint64_t count = 0;
    Symbol model;
    std::unordered_map<uint64_t, Symbol> used;
  };

  struct Scope {
    SymbolTable names;
    std::unordered_map<std::string_view, Numbered> numbered;

    Symbol* find(const std::string& name);
  };

  const Symbol* lookUp(const std::string& name);
  [[noreturn]] void failUnknown(syntax::Word name, bool expectsLabel) const;
  Argument named(syntax::Word word, bool expectsLabel);
  Argument branchTargets(const syntax::Label& label, Range range);
  Argument address(const syntax::Expression& brackets);
  Argument element(const syntax::Expression& indexed);

  const SymbolTable& module_;
  std::vector<Register>& registers_;
  std::deque<Scope> scopes_;
  size_t targets_ = 0;
};

} // namespace vgpu::ptx
