// Finds nvcc, its host compiler, our own libraries and the cache.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace vgpu::toolchain {

/// The toolkit that came with vgpu: the one that pip put beside the wheel, or else the one that
/// vgpu was built with. Any of it may be gone, as on another machine.
struct OwnToolkit {
  std::string nvcc, hostCompiler, cCompiler, libraries;
  std::string linkPath; ///< What this nvcc needs on LIBRARY_PATH, if anything.
};
OwnToolkit ownToolkit();

/// VGPU_NVCC, or else our own, or else the one on PATH. Throws, with the fix, if there is none.
std::string findNvcc();
/// NVCC_CCBIN, or else the one that came with nvcc, or else g++ on PATH. Throws as above.
std::string findHostCompiler();

/// The `lib` folder of the installation that this code runs from.
std::filesystem::path ownLibraryFolder();
/// Throws if the file is not in that folder.
std::string findOwnLibrary(const std::string& name);
/// Its `share/vgpu` folder.
std::filesystem::path ownSharedFolder();
/// A folder in the user's cache, which this creates.
std::string cacheFolder(const std::string& name);

} // namespace vgpu::toolchain
