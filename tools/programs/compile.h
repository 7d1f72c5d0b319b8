// Compiles CUDA source with nvcc, through a cache.
#pragma once

#include "tools/commands.h"

namespace vgpu::tools {

/// `arguments` are sources and nvcc's flags. A source whose first line is `// nvcc: FLAGS` adds
/// those. Both return a path in the user's cache. nvcc's messages go to standard error.
std::string compileProgram(const Words& arguments);
std::string compileToPtx(const std::string& source);

} // namespace vgpu::tools
