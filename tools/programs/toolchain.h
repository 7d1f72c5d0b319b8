// Finds nvcc, its host compiler and our own libraries, and puts them in place for other programs.
#pragma once

#include <optional>
#include <string>

namespace vgpu::tools {

/// VGPU_NVCC, or else the one that vgpu was built with, or else the one on PATH. Throws, with the
/// fix, if there is none.
std::string findNvcc();
/// NVCC_CCBIN, or else the one that came with nvcc, or else g++ on PATH. Throws as above.
std::string findHostCompiler();

/// Throws if the file is not in the `lib` folder beside the command's.
std::string findOwnLibrary(const std::string& name);
/// A folder in the user's cache, which this creates.
std::string cacheFolder(const std::string& name);

/// Programs that this process starts from now on get vgpu's CUDA libraries.
void useVirtualDevice();
/// They get NVIDIA's runtime on top of this driver instead.
void useDriver(const std::string& library);
/// Builds that this process starts find an nvcc and a host compiler, if they had none.
void offerCompilers();

} // namespace vgpu::tools
