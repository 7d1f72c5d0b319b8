// Symbols as their users wrote them.
#pragma once

#include <string>

namespace vgpu::ptx {

/// A C++ symbol's name with no parameters, such as `reduce<float>`. Any other symbol is unchanged.
std::string plainName(const std::string& symbol);

} // namespace vgpu::ptx
