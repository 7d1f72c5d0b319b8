// The instrument that hands a device's launches to `vgpu debug`.
#pragma once

#include "runtime/instruments.h"
#include "runtime/launch_file/array.h"
#include "vgpu/vgpu.h"

namespace vgpu::debug {

/// Does nothing unless the process runs under `vgpu debug`.
void attachDebugger(rt::Instruments& instruments);

/// Tells the device's debugger, if it has one, what a buffer is called and what it holds.
void describeBuffer(const Device& device, const std::string& name, const Buffer& buffer,
                    launch::ElementType type);

/// The words that can follow `before` on the debugger's command line.
std::vector<std::string> completions(std::string_view before);

} // namespace vgpu::debug
