#pragma once

#include "vm/image.h"

namespace vgpu::vm {

/// Compiles the kernel with this index, and all that it may call. Throws ptx::Error.
Kernel compileKernel(const Image& image, uint32_t function, Build build);

} // namespace vgpu::vm
