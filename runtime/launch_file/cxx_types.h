// What a C++ kernel's mangled name tells of its parameters, which PTX declares only by size.
#pragma once

#include "runtime/launch_file/array.h"

#include <optional>

namespace vgpu::launch {

/// One for each parameter, such as "float const*". They are empty if the name does not say.
std::vector<std::string> cxxTypesOf(const std::string& kernel, size_t parameters);

/// The type of a number, or of the numbers that a pointer leads to.
std::optional<ElementType> elementTypeOf(std::string_view cxxType);

} // namespace vgpu::launch
