// Matches an instruction's name against the patterns of the forms, and explains a miss.
#pragma once

#include "frontend/form_language.h"

namespace vgpu::ptx {

/// The forms whose patterns allow the instruction's name, in the table's order.
std::vector<const ReadForm*> formsNamed(const FormTable& table, const Instruction& instruction);

/// For a name that no form allows. `range` is the name's.
Diagnostic explainName(const FormTable& table, const Instruction& instruction, Range range);

/// Whether the instruction belongs to a later architecture than sm_90a.
bool isNewer(const Instruction& instruction, size_t operandCount);

/// Whether the PTX manual has the opcode.
bool isOpcode(std::string_view opcode);

} // namespace vgpu::ptx
