// Looks inside a host program for what would keep it from running on vgpu.
#pragma once

#include "tools/commands.h"

namespace vgpu::tools {

/// Each problem is a sentence that names its fix.
struct Inspection {
  bool hasKernels = false;
  Words problems;
  /// A program that only calls the driver API has this too, and runs well.
  std::optional<std::string> staticRuntime;
};

/// Looks at how it is linked, which is quick. Throws unless it is a sound ELF file.
Inspection inspectLinking(const std::string& program);

/// Unpacks the program's device code, and describes the problem if some has no PTX that we can run.
std::optional<std::string> inspectDeviceCode(const std::string& program);

} // namespace vgpu::tools
