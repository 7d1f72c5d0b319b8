// What the forms of loads, stores and atomics have in common.
#pragma once

#include "frontend/ir.h"

#include <string>

namespace vgpu::vm {

inline constexpr const char* kScopes = ".{cta,cluster,gpu,sys}";

inline bool isGlobalOrGeneric(const ptx::Instruction& instruction) {
  return instruction.space() == ptx::Space::Global || instruction.space() == ptx::Space::Generic;
}

/// The last operand is the optional cache policy.
inline std::string checkAccess(const ptx::Instruction& instruction) {
  if (bitsOf(instruction.type()) * instruction.vectorLength() > 128)
    return "an access of over 128 bits needs sm_100 or later";
  if (instruction.has("mmio") && instruction.vectorLength() > 1)
    return "'.mmio' takes no vectors";
  if (instruction.opcode() == "ldu" && instruction.has("v8"))
    return "'ldu' reads at most four elements";
  if (instruction.has("L2::cache_hint") != instruction.operands.back().present())
    return "'.L2::cache_hint' and a cache policy operand go together";
  const bool hinted = instruction.name.find(".L1::") != std::string::npos ||
                      instruction.name.find(".L2::") != std::string::npos;
  if (hinted && !isGlobalOrGeneric(instruction))
    return "cache hints apply to global memory only";
  return {};
}

} // namespace vgpu::vm
