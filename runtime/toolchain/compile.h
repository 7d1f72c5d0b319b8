// Compiles CUDA source with nvcc, through a cache.
#pragma once

#include "runtime/toolchain/support.h"

namespace vgpu::toolchain {

/// Whether it names a CUDA or HIP source file.
bool isSource(const std::string& argument);

/// `arguments` are sources and nvcc's flags. A source whose first line is `// nvcc: FLAGS` adds
/// those. Both return a path in the user's cache. nvcc's warnings go to standard error, and its
/// errors are thrown.
std::string compileProgram(const Words& arguments);
std::string compileToPtx(const std::string& source, const Words& flags = {});

/// Gives source text a lasting file in the cache, where diagnostics and reports can read its lines.
std::string saveSource(std::string_view text, std::string_view name);

} // namespace vgpu::toolchain
