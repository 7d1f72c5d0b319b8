// Finds the PTX in a module's image: plain text, a fatbin, a cubin, or a host file with fatbins.
#pragma once

#include "frontend/module.h"

#include <map>

namespace vgpu::rt {

/// What ptxas gave a kernel.
struct KernelUsage {
  uint32_t registers = 0;
  uint32_t localBytes = 0; ///< Its stack frame.
};

using KernelUsages = std::map<std::string, KernelUsage, std::less<>>;

struct Unpacked {
  std::vector<ptx::Source> sources; ///< To be linked together. Never empty.
  /// From machine code for the architecture, when some came along.
  KernelUsages kernels;
  ptx::Module::Checking checking = ptx::Module::Checking::BySize;
};

/// Copies the image that a program passes with no size, as to cuModuleLoadData or
/// __cudaRegisterFatBinary. It follows a fatbin wrapper's pointers, so the copy stands alone, and
/// it decompresses nothing. Throws Failure with InvalidImage.
std::string copyImage(const void* image);

/// Throws Failure with InvalidImage if the image is past the limit.
void checkImageSize(uint64_t size, const std::string& name);

/// Picks the PTX that best suits the architecture, and decompresses only that and one cubin.
/// `name` is for messages. Throws Failure: InvalidImage for a malformed image, and NoBinaryForGpu,
/// with the fix, for a sound one that has no PTX that we can run.
Unpacked unpack(std::string_view image, const std::string& name, unsigned architecture = 90);

} // namespace vgpu::rt
