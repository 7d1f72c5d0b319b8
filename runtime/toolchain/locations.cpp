#include "runtime/toolchain/locations.h"

#include "runtime/toolchain/process.h"

#include <llvm/Support/Path.h>

#include <dlfcn.h>
#include <link.h>

namespace vgpu::toolchain {
namespace {

namespace fs = std::filesystem;

std::string findTool(const char* variable, const Words& candidates, const char* complaint) {
  if (const std::string named = getVariable(variable); !named.empty()) {
    if (const auto found = findProgram(named))
      return *found;
    throw badInput("{0} names '{1}', which is not a program; correct it or unset it", variable,
                   named);
  }
  for (const std::string& candidate : candidates)
    if (const auto found = findProgram(candidate))
      return *found;
  throw Error(ErrorKind::NotFound, complaint);
}

/// libvgpu, or else the program that this code is linked into.
fs::path ownBinary() {
  Dl_info symbol;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&ownBinary), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  return fs::weakly_canonical(*object->l_name ? object->l_name : "/proc/self/exe");
}

} // namespace

fs::path ownLibraryFolder() { return ownBinary().parent_path().parent_path() / "lib"; }

fs::path ownSharedFolder() { return ownLibraryFolder().parent_path() / "share/vgpu"; }

OwnToolkit ownToolkit() {
  const fs::path fromPip = ownLibraryFolder().parent_path().parent_path() / "nvidia/cu13";
  if (fs::exists(fromPip / "bin/nvcc")) {
    // It looks in a `lib64` that is not there, and comes with no libcudart.so to link against.
    return {.nvcc = fromPip / "bin/nvcc",
            .libraries = fromPip / "lib",
            .linkPath = ownLibraryFolder().string() + ":" + (fromPip / "lib").string()};
  }
  return {VGPU_NVCC_PATH, VGPU_HOST_COMPILER_PATH, VGPU_C_COMPILER_PATH, VGPU_TOOLKIT_LIBRARIES};
}

std::string findNvcc() {
  return findTool("VGPU_NVCC", {ownToolkit().nvcc, "nvcc"},
                  "nvcc was not found; put CUDA 13's nvcc on PATH, or name it in VGPU_NVCC, or get "
                  "it with the wheel's extra 'nvcc'");
}

std::string findHostCompiler() {
  // Another nvcc may be too old for our compiler.
  const OwnToolkit own = ownToolkit();
  return findTool("NVCC_CCBIN", {findNvcc() == own.nvcc ? own.hostCompiler : "", "g++"},
                  "nvcc needs a host compiler and none was found; install g++, or name one in "
                  "NVCC_CCBIN");
}

std::string findOwnLibrary(const std::string& name) {
  const fs::path path = ownLibraryFolder() / name;
  if (!fs::exists(path))
    throw badInput("'{0}' is missing; build or install vgpu again", path.string());
  return path;
}

std::string cacheFolder(const std::string& name) {
  llvm::SmallString<128> cache;
  if (!llvm::sys::path::cache_directory(cache) || cache.empty())
    throw badInput("there is no cache folder; set XDG_CACHE_HOME to one");
  const fs::path folder = fs::absolute(cache.c_str()) / "vgpu" / name;
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw badInput("cannot create '{0}': {1}; set XDG_CACHE_HOME to a folder that you can write",
                   folder.string(), error.message());
  return folder;
}

} // namespace vgpu::toolchain
