// Checks an instruction's operands against a form's roles, with ptxas's rules for types.
#pragma once

#include "frontend/argument.h"
#include "frontend/form_language.h"

namespace vgpu::ptx {

struct Mismatch {
  Diagnostic diagnostic;
  size_t progress = 0; ///< Of several forms that do not fit, the one that got furthest is reported.
};

/// Sets the instruction's operands, or says why the arguments do not fit.
std::optional<Mismatch> fitOperands(std::span<const Role> roles,
                                    std::span<const Argument> arguments, Instruction& instruction);

/// For one argument with a role of its own, such as a guard. Throws Failure.
Operand fitOperand(const Role& role, const Argument& argument, const Instruction& instruction);

} // namespace vgpu::ptx
