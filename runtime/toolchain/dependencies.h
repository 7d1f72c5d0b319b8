// Tracks the files that a compiled program was made from, by their contents.
#pragma once

#include "runtime/toolchain/support.h"

#include <filesystem>

namespace vgpu::toolchain {

std::string digestOf(std::string_view contents);

/// Writes a manifest of all that the nvcc `command` read, and of the headers that it would have
/// read had they existed. `headerRules` is what GCC wrote for SUNPRO_DEPENDENCIES, which unlike
/// `nvcc -M` covers every source and both the host's pass and the device's.
///
/// Writes none, so that the next run compiles again, if there are no such rules or an input has
/// changed since the compiler `started`.
void recordInputs(const std::string& manifest, const Words& command, const std::string& headerRules,
                  std::filesystem::file_time_type started);

bool isUpToDate(const std::string& manifest);

} // namespace vgpu::toolchain
