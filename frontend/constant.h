// Literals and constant expressions, with ptxas's rules.
#pragma once

#include "frontend/syntax.h"
#include "frontend/types.h"

namespace vgpu::ptx {

struct Constant {
  /// Single is a `0f` literal. All other floating-point constants are doubles.
  enum class Kind : uint8_t { Signed, Unsigned, Single, Double };

  Kind kind = Kind::Signed;
  uint64_t bits = 0;

  bool isInteger() const { return kind == Kind::Signed || kind == Kind::Unsigned; }
  /// Its bits as a value of `type`, or nothing if it does not suit the type.
  std::optional<uint64_t> as(Type type) const;
};

/// These throw Failure.
Constant evaluate(const syntax::Expression& expression);
uint64_t evaluateInteger(const syntax::Expression& expression);
uint64_t integerLiteral(syntax::Word word);

} // namespace vgpu::ptx
