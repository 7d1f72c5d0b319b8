#include "frontend/ir.h"

#include <algorithm>

namespace vgpu::ptx {

std::string_view Instruction::opcode() const {
  return std::string_view(name).substr(0, name.find('.'));
}

std::vector<std::string_view> Instruction::modifiers() const {
  std::vector<std::string_view> list;
  for (size_t dot = name.find('.'); dot != std::string::npos;) {
    const size_t start = dot + 1;
    dot = name.find('.', start);
    list.push_back(std::string_view(name).substr(start, dot - start));
  }
  return list;
}

bool Instruction::has(std::string_view modifier) const { return which({modifier}).has_value(); }

std::optional<unsigned> Instruction::which(std::initializer_list<std::string_view> choices) const {
  const auto found = std::ranges::find_first_of(choices, modifiers());
  if (found == choices.end())
    return std::nullopt;
  return found - choices.begin();
}

Space Instruction::space() const {
  for (const std::string_view modifier : modifiers())
    if (const auto named = spaceNamed(modifier))
      return *named;
  return Space::Generic;
}

unsigned Instruction::vectorLength() const {
  const auto choice = which({"v2", "v4", "v8"});
  return choice ? 2U << *choice : 1;
}

} // namespace vgpu::ptx
