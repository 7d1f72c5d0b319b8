// PTX as it was written, before any name is resolved. Its words point into the module's text.
#pragma once

#include "frontend/diagnostic.h"

#include <optional>
#include <string_view>
#include <variant>

namespace vgpu::ptx {
class Reporter;
class SourceText;
} // namespace vgpu::ptx

namespace vgpu::ptx::syntax {

struct Word {
  std::string_view text;
  Range range;
};

/// An operand, an initialiser or a constant expression.
struct Expression {
  enum class Kind : uint8_t {
    Name,
    Number,
    Unary,       ///< `text` is the operator, or the type of a cast.
    Binary,      ///< `text` is the operator.
    Conditional, ///< `a ? b : c`
    Parentheses,
    Braces,
    Brackets,
    Index, ///< `name[index]`
    Apply, ///< `generic(name)`, or the mask `0xff(name)`.
    Table, ///< `text` is a row of decimal numbers with ", " between them.
  };

  Kind kind = Kind::Name;
  std::string_view text;
  Range range;
  std::vector<Expression> children;

  /// A name other than the one predefined constant.
  bool isSymbol() const { return kind == Kind::Name && text != "WARP_SZ"; }
  bool isBinary(std::string_view symbol) const { return kind == Kind::Binary && text == symbol; }
};

/// A dotted word and what follows it, without punctuation: `.maxntid 16, 16` or `.align 4`.
struct Directive {
  Word name;
  std::vector<Word> arguments;
};

struct Declarator {
  Word name;
  std::optional<Word> count; ///< Of `name<count>`.
  std::vector<std::optional<Expression>> dimensions;
  std::optional<Expression> initial;
};

struct Declaration {
  Word linkage, space;
  std::vector<Directive> qualifiers;
  std::vector<Declarator> declarators;
};

struct Signature {
  std::vector<Declaration> results, parameters;
  std::vector<Directive> settings;
};

struct Instruction {
  std::optional<Expression> guard;
  std::string name;
  Range nameRange, range;
  std::vector<Expression> operands;
};

/// It names a place in the code, a list of targets, or a prototype.
struct Label {
  enum class Kind : uint8_t { Place, BranchTargets, CallTargets, Prototype };

  Kind kind = Kind::Place;
  Word name;
  std::vector<Declarator> targets;
  Signature prototype;
};

struct BlockStart {};
struct BlockEnd {};

using Statement = std::variant<Instruction, Declaration, Directive, Label, BlockStart, BlockEnd>;

struct Function {
  Signature signature;
  std::vector<Statement> body; ///< Without its outermost braces. The others are balanced.
};

/// Reads module-scope text that holds no function. Statements with errors are left out.
std::vector<Statement> parseDirectives(const SourceText& text, Range range, Reporter& reporter);

/// Gives nothing if errors leave the function's declarations in doubt.
std::optional<Function> parseFunction(const SourceText& text, Range range, Reporter& reporter);

/// Reads only as far as the function's body. Throws Failure.
Signature parseSignature(const SourceText& text, Range range, Reporter& reporter);

} // namespace vgpu::ptx::syntax
