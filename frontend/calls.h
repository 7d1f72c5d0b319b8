// The operands of `call`, checked against the function that is called.
#pragma once

#include "frontend/declaration.h"
#include "frontend/module.h"
#include "frontend/scopes.h"

#include <functional>

namespace vgpu::ptx {

/// What a call must know of the module's functions.
struct Callees {
  std::span<const FunctionEntry> entries;
  /// Gives null for a function whose head has errors, which are reported with that function.
  std::function<const Prototype*(uint32_t)> prototype;
};

/// The results, the target and the arguments. `variables` are the caller's. Throws Failure.
std::vector<Operand> callOperands(const syntax::Instruction& written, const Instruction& call,
                                  Scopes& scopes, std::span<const Variable> variables,
                                  const Callees& callees);

} // namespace vgpu::ptx
