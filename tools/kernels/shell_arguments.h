// A launch as it is typed on the command line.
#pragma once

#include "runtime/launch_file/launch_file.h"
#include "tools/commands.h"

namespace vgpu::tools {

/// The launch file that the options and the words after the first amount to.
launch::LaunchFile launchFromShell(const RunOptions& options, const KernelInfo& kernel);

/// A command that would run the kernel, for people to start from.
std::string suggestCommand(const std::string& path, const KernelInfo& kernel);

} // namespace vgpu::tools
