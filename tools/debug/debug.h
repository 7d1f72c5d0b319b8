// `vgpu debug`: the terminal's side of the debugger.
#pragma once

#include "tools/commands.h"

#include <functional>

namespace vgpu::tools {

struct DebugOptions {
  Words commands; ///< They run before any from standard input.
  bool batch = false;
  bool optimised = false; ///< CUDA source is compiled as for `vgpu run`.
};

/// Runs `program` in another process, whose launches stop for commands. Returns its exit status.
int debugProgram(const DebugOptions& options, const std::function<int()>& program);

/// What nvcc needs for the source's variables to be seen, if this process is being debugged.
Words debugFlags();

} // namespace vgpu::tools
