// Puts the compilers and our own libraries in place for other programs.
#pragma once

#include "runtime/toolchain/locations.h"

namespace vgpu::tools {

/// Programs that this process starts from now on get vgpu's CUDA libraries.
void useVirtualDevice();
/// They get NVIDIA's runtime on top of this driver instead.
void useDriver(const std::string& library);
/// Builds that this process starts find an nvcc and a host compiler, if they had none.
void offerCompilers();

} // namespace vgpu::tools
