// Saves a program's launches as launch files, for `vgpu exec --capture`.
#pragma once

#include "runtime/context.h"

namespace vgpu::driver {

/// Keeps the module's PTX in `code` if its launches may be recorded.
rt::Code parseForProgram(rt::Unpacked unpacked);

/// Runs the launch, and records it if VGPU_CAPTURE names a folder. If that fails, it says so and
/// the program goes on.
void runForProgram(const rt::Launch& launch);

} // namespace vgpu::driver
