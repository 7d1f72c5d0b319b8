// Pieces of the `check` functions of forms. Each returns what is wrong, or nothing.
#pragma once

#include "frontend/ir.h"

#include <algorithm>
#include <string>

namespace vgpu::vm {

inline std::string firstProblem(std::initializer_list<std::string> problems) {
  const auto* found = std::ranges::find_if(problems, [](auto& text) { return !text.empty(); });
  return found == problems.end() ? std::string() : *found;
}

/// If the operand is a literal, it is one of `least`, `least + step`, ... up to `most`.
inline std::string literalWithin(const ptx::Operand& operand, const std::string& what,
                                 uint64_t least, uint64_t most, uint64_t step = 1) {
  const uint64_t value = operand.value;
  if (operand.kind != ptx::Operand::Kind::Immediate ||
      (value >= least && value <= most && (value - least) % step == 0))
    return {};
  if (least == most)
    return what + " must be " + std::to_string(least);
  return what + " must be " + (step > 1 ? "a multiple of " + std::to_string(step) + " " : "") +
         "from " + std::to_string(least) + " to " + std::to_string(most);
}

inline std::string listOfLength(const ptx::Operand& operand, const std::string& what,
                                size_t length) {
  if (operand.elements.size() == length)
    return {};
  return what + " needs a list of " + std::to_string(length) + ", not of " +
         std::to_string(operand.elements.size());
}

} // namespace vgpu::vm
