#include "tools/programs/toolchain.h"

#include "tools/programs/process.h"
#include "tools/support.h"
#include "vgpu/vgpu.h"

#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>

#include <filesystem>

namespace vgpu::tools {
namespace {

namespace fs = std::filesystem;

// Where these were when vgpu was built. They may be gone, as on another machine.
constexpr const char* kBuiltWithNvcc = VGPU_NVCC_PATH;
constexpr const char* kBuiltWithCompiler = VGPU_HOST_COMPILER_PATH;
constexpr const char* kBuiltWithCCompiler = VGPU_C_COMPILER_PATH;
constexpr const char* kBuiltWithLibraries = VGPU_TOOLKIT_LIBRARIES;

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

fs::path ownLibraryFolder() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib";
}

/// The loader splits LD_PRELOAD at spaces and colons, and has no way to quote them.
std::string preloadableLibraryFolder() {
  std::string folder = ownLibraryFolder();
  if (folder.find_first_of(" :") == std::string::npos)
    return folder;
  std::string link = cacheFolder("links") + "/" + llvm::utohexstr(llvm::xxh3_64bits(folder));
  if (link.find_first_of(" :") != std::string::npos)
    throw badInput("cannot preload libraries from '{0}'; move vgpu or XDG_CACHE_HOME to a path "
                   "with no space or colon",
                   folder);
  std::error_code madeBefore;
  fs::create_directory_symlink(folder, link, madeBefore);
  return link;
}

/// NVRTC and the like are found last, so that a program's own copies win.
void offerToolkitLibraries() {
  if (fs::is_directory(kBuiltWithLibraries))
    appendToVariable("LD_LIBRARY_PATH", kBuiltWithLibraries);
}

} // namespace

std::string findNvcc() {
  return findTool("VGPU_NVCC", {kBuiltWithNvcc, "nvcc"},
                  "nvcc was not found; run ./vgpu from a checkout, which installs it, or put CUDA "
                  "13's nvcc on PATH, or name it in VGPU_NVCC");
}

std::string findHostCompiler() {
  // Another nvcc may be too old for our compiler.
  const bool isOurs = findNvcc() == kBuiltWithNvcc;
  return findTool("NVCC_CCBIN", {isOurs ? kBuiltWithCompiler : "", "g++"},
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

void useVirtualDevice() {
  const std::string folder = preloadableLibraryFolder();
  // Preloading beats the RPATH to NVIDIA's libraries that some compilers write.
  for (const char* name : {"libcudart.so.13", "libcuda.so.1", "libvgpu_hook.so"}) {
    findOwnLibrary(name);
    appendToVariable("LD_PRELOAD", folder + "/" + name);
  }
  // Otherwise a program built with AddressSanitizer refuses to start after any preload.
  prependToVariable("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (DeviceOptions::fromEnvironment().analysis.profile) {
    findOwnLibrary("libvgpu_clock.so");
    appendToVariable("LD_PRELOAD", folder + "/libvgpu_clock.so");
  }
  prependToVariable("LD_LIBRARY_PATH", folder);
  offerToolkitLibraries();
}

void useDriver(const std::string& library) {
  if (library.find('/') != std::string::npos)
    appendToVariable("LD_PRELOAD", fs::absolute(library));
  offerToolkitLibraries();
}

void offerCompilers() {
  if (!getVariable("VGPU_NVCC").empty())
    prependToVariable("PATH", fs::absolute(findNvcc()).parent_path());
  else if (!findProgram("nvcc") && findProgram(kBuiltWithNvcc))
    appendToVariable("PATH", fs::path(kBuiltWithNvcc).parent_path());

  // Objects from the system's compiler may not link with those from ours, so it is a last resort.
  if (findProgram("g++") || !findProgram(kBuiltWithCompiler))
    return;
  for (const auto& [variable, compiler] :
       {std::pair("NVCC_CCBIN", kBuiltWithCompiler), std::pair("CXX", kBuiltWithCompiler),
        std::pair("CC", kBuiltWithCCompiler)})
    if (getVariable(variable).empty())
      setVariable(variable, compiler);
}

void DeviceChoice::apply() const {
  if (!model.empty()) {
    const Words models = deviceModels();
    const std::string name = StringRef(model).lower();
    if (!llvm::is_contained(models, name))
      throw badInput("unknown device '{0}'; the choices are {1}", model, llvm::join(models, ", "));
    setVariable("VGPU_DEVICE", name);
  }
  if (count)
    setVariable("VGPU_DEVICES", std::to_string(count));
  if (threads)
    setVariable("VGPU_THREADS", std::to_string(threads));
}

} // namespace vgpu::tools
