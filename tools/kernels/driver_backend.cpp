// Runs a launch file through the CUDA driver API, as on a real card.

#include "tools/kernels/backend.h"
#include "tools/support.h"

#include <cuda.h>
#include <dlfcn.h>

// cuda.h defines many names as macros for versioned ones, and this finds those.
#define VGPU_NAME_OF(function) #function
#define VGPU_FIND(function) find<decltype(function)>(VGPU_NAME_OF(function))
#define VGPU_CALL(function, ...) check(VGPU_FIND(function)(__VA_ARGS__), #function)

namespace vgpu::tools {
namespace {

using launch::LaunchFile;
using launch::LaunchSpec;

/// It frees nothing, since each test has a process of its own.
class DriverBackend final : public Backend {
public:
  DriverBackend(const LaunchFile& file, const std::string& library)
      : file_(file), library_(dlopen(library.c_str(), RTLD_NOW)), hostCopies_(file.buffers.size()) {
    if (!library_)
      throw badInput("cannot load the driver: {0}", dlerror());
    CUdevice device = 0;
    CUcontext context = nullptr;
    VGPU_CALL(cuInit, 0);
    VGPU_CALL(cuDeviceGet, &device, 0);
    VGPU_CALL(cuDevicePrimaryCtxRetain, &context, device);
    VGPU_CALL(cuCtxSetCurrent, context);
    image_ = readFile(file.module)->getBuffer().str();
    VGPU_CALL(cuModuleLoadData, &module_, image_.c_str());
    for (size_t buffer = 0; buffer < file.buffers.size(); ++buffer)
      upload(buffer);
    for (const launch::SymbolSpec& symbol : file.symbols)
      withPlace(symbol.place, [&] { setSymbol(symbol); });
  }

  void run() override {
    for (const LaunchSpec& launch : file_.launches)
      withPlace(launch.place, [&] { runLaunch(launch); });
  }

  launch::ArrayView contents(size_t buffer) override {
    launch::Bytes& bytes = hostCopies_[buffer];
    VGPU_CALL(cuMemcpyDtoH, bytes.data(), addresses_[buffer], bytes.size());
    return {file_.buffers[buffer].type, bytes};
  }

private:
  template <class Function> Function* find(const char* name) const {
    void* function = dlsym(library_, name);
    if (!function)
      throw badInput("the driver has no function {0}", name);
    return reinterpret_cast<Function*>(function);
  }

  void check(CUresult result, const char* call) const {
    if (result == CUDA_SUCCESS)
      return;
    const char* name = nullptr;
    VGPU_FIND(cuGetErrorName)(result, &name);
    throw Error(ErrorKind::Fault,
                formatv("{0} returned {1} ({2})", call, name ? name : "an unknown error",
                        static_cast<int>(result)));
  }

  void upload(size_t buffer) {
    const launch::BufferSpec& spec = file_.buffers[buffer];
    CUdeviceptr address = 0;
    VGPU_CALL(cuMemAlloc, &address, std::max<size_t>(spec.size(), 1));
    addresses_.push_back(address);
    launch::Bytes& bytes = hostCopies_[buffer];
    bytes.resize(spec.size());
    spec.initialise(bytes);
    VGPU_CALL(cuMemcpyHtoD, address, bytes.data(), bytes.size());
  }

  void setSymbol(const launch::SymbolSpec& symbol) const {
    CUdeviceptr address = 0;
    size_t size = 0;
    VGPU_CALL(cuModuleGetGlobal, &address, &size, module_, symbol.variable.c_str());
    const launch::Bytes& bytes = hostCopies_[symbol.buffer];
    if (bytes.size() > size)
      throw badInput("the buffer has {0} bytes, and the variable only {1}", bytes.size(), size);
    VGPU_CALL(cuMemcpyHtoD, address, bytes.data(), bytes.size());
  }

  CUfunction findKernel(const std::string& name) const {
    CUfunction function = nullptr;
    if (VGPU_FIND(cuModuleGetFunction)(&function, module_, name.c_str()) == CUDA_SUCCESS)
      return function;
    // A driver knows a C++ kernel only by its mangled name.
    const std::string mangled = Device().load(image_, file_.module).kernel(name).info().name;
    VGPU_CALL(cuModuleGetFunction, &function, module_, mangled.c_str());
    return function;
  }

  void runLaunch(const LaunchSpec& launch) const {
    constexpr uint32_t kSharedBytesUnasked = 48 * 1024;
    CUfunction function = findKernel(launch.kernel);
    if (launch.sharedBytes > kSharedBytesUnasked)
      VGPU_CALL(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                static_cast<int>(launch.sharedBytes));

    std::vector<launch::Bytes> arguments;
    std::vector<void*> pointers;
    pointers.reserve(launch.arguments.size());
    for (const launch::ArgumentSpec& argument : launch.arguments)
      pointers.push_back(arguments.emplace_back(argument.resolve(addresses_)).data());

    const Dim3 &grid = launch.grid, &block = launch.block;
    CUlaunchConfig config{grid.x, grid.y, grid.z, block.x, block.y, block.z, launch.sharedBytes};
    CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    if (launch.cluster) {
      cluster.value.clusterDim = {launch.cluster->x, launch.cluster->y, launch.cluster->z};
      config.attrs = &cluster;
      config.numAttrs = 1;
    }
    for (uint64_t round = 0; round < launch.repeat; ++round)
      VGPU_CALL(cuLaunchKernelEx, &config, function, pointers.data(), nullptr);
    VGPU_CALL(cuStreamSynchronize, nullptr);
  }

  const LaunchFile& file_;
  void* library_;
  std::string image_;
  CUmodule module_ = nullptr;
  std::vector<uint64_t> addresses_;
  std::vector<launch::Bytes> hostCopies_;
};

} // namespace

std::unique_ptr<Backend> onDriver(const LaunchFile& file, const std::string& library) {
  return std::make_unique<DriverBackend>(file, library);
}

} // namespace vgpu::tools
