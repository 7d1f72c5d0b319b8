#include "tools/programs/toolchain.h"

#include "runtime/toolchain/process.h"
#include "tools/commands.h"
#include "tools/support.h"
#include "vgpu/vgpu.h"

#include <llvm/Support/xxhash.h>

#include <filesystem>

namespace vgpu::tools {
namespace {

namespace fs = std::filesystem;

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
  if (const std::string folder = ownToolkit().libraries; fs::is_directory(folder))
    appendToVariable("LD_LIBRARY_PATH", folder);
}

void setDefault(const char* variable, const std::string& value) {
  if (getVariable(variable).empty())
    setVariable(variable, value);
}

/// What docs/clients.md says that other languages' tools need.
void offerClientSupport() {
  appendToVariable("PATH", ownSharedFolder() / "bin");
  appendToVariable("PYTHONPATH", ownSharedFolder() / "triton");
  setDefault("TRITON_DEFAULT_BACKEND", "cpu");
  setDefault("TRITON_LIBCUDA_PATH", ownLibraryFolder());
  // By default DPC++ lists only Intel's OpenCL devices.
  setDefault("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl,DeviceVendorId:0x10de");
}

} // namespace

void useVirtualDevice() {
  const std::string folder = preloadableLibraryFolder();
  // Preloading beats the RPATH to NVIDIA's libraries that some compilers write.
  for (const char* name : {"libcudart.so.13", "libcuda.so.1", "libcublas.so.13",
                           "libcublasLt.so.13", "libvgpu_hook.so"}) {
    findOwnLibrary(name);
    appendToVariable("LD_PRELOAD", folder + "/" + name);
  }
  // It is there once scripts/cuda12 has built it.
  if (const std::string older = folder + "/libcudart.so.12"; fs::exists(older))
    appendToVariable("LD_PRELOAD", older);
  // Otherwise a program built with AddressSanitizer refuses to start after any preload.
  prependToVariable("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (DeviceOptions::fromEnvironment().analysis.profile) {
    findOwnLibrary("libvgpu_clock.so");
    appendToVariable("LD_PRELOAD", folder + "/libvgpu_clock.so");
  }
  prependToVariable("LD_LIBRARY_PATH", folder);
  offerToolkitLibraries();
  offerClientSupport();
}

void useDriver(const std::string& library) {
  if (library.find('/') != std::string::npos)
    appendToVariable("LD_PRELOAD", fs::absolute(library));
  offerToolkitLibraries();
}

void offerCompilers() {
  const OwnToolkit own = ownToolkit();
  if (!getVariable("VGPU_NVCC").empty())
    prependToVariable("PATH", fs::absolute(findNvcc()).parent_path());
  else if (!findProgram("nvcc") && findProgram(own.nvcc))
    appendToVariable("PATH", fs::path(own.nvcc).parent_path());
  // NVRTC has no headers of its own, so its callers look for the toolkit's.
  if (const auto nvcc = findProgram("nvcc");
      nvcc && fs::weakly_canonical(*nvcc) == own.nvcc && getVariable("CUDA_HOME").empty())
    setDefault("CUDA_PATH", fs::path(own.libraries).parent_path());

  if (!own.linkPath.empty())
    appendToVariable("LIBRARY_PATH", own.linkPath);

  // Objects from the system's compiler may not link with those from ours, so it is a last resort.
  if (findProgram("g++") || !findProgram(own.hostCompiler))
    return;
  for (const auto& [variable, compiler] :
       {std::pair("NVCC_CCBIN", own.hostCompiler), std::pair("CXX", own.hostCompiler),
        std::pair("CC", own.cCompiler)})
    setDefault(variable, compiler);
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
