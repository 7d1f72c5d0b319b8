// What nvcc's generated code registers and calls, and the functions that take a kernel or a symbol.
//
// Registration only takes notes, since it runs before `main` in every process. A fatbin becomes a
// library of the driver when one of its kernels or variables is first used.
#include "runtime/cudart/entry.h"

#include <unordered_map>
#include <vector>

namespace vgpu::cudart {
namespace {

struct Binary {
  const void* image;
  CUlibrary library = nullptr;
  /// The host reaches a `__managed__` variable through a pointer that we set.
  std::vector<std::pair<void**, const char*>> managed;
};

struct Symbol {
  Binary* binary;
  const char* name;
  CUkernel kernel = nullptr; ///< For a function, once it has been used.
};

/// The driver's lock guards it.
struct Registry {
  std::unordered_map<const void*, Symbol> functions, variables;
};

Registry& registry() {
  static Registry& theRegistry = *new Registry;
  return theRegistry;
}

/// Arguments of a `<<<>>>` may hold further launches, so these form a stack.
struct Configuration {
  dim3 grid, block;
  size_t sharedBytes = 0;
  cudaStream_t stream = nullptr;
};

constexpr unsigned kDeepestNesting = 16;
constinit thread_local Configuration configurations[kDeepestNesting];
constinit thread_local unsigned nesting = 0;

/// For calls that have no status to return, and must leave the last error alone.
template <class Body> bool quietly(const Body& body) {
  return driver::call(driver::Caller::Runtime, driver::DefaultStream::Legacy, body) == cudaSuccess;
}

Binary& binaryOf(void** handle) { return *reinterpret_cast<Binary*>(handle); }

CUlibrary libraryOf(Binary& binary) {
  if (!binary.library) {
    driver::cuLibraryLoadData(&binary.library, binary.image, nullptr, nullptr, 0, nullptr, nullptr,
                              0);
  }
  return binary.library;
}

void placeManagedVariables(Binary& binary) {
  for (const auto& [pointer, name] : binary.managed) {
    forward(driver::cuLibraryGetManaged, pointer, static_cast<size_t*>(nullptr), libraryOf(binary),
            name);
    registry().variables[*pointer] = {&binary, name};
  }
}

void forget(Binary& binary) {
  const auto ofBinary = [&](const auto& entry) { return entry.second.binary == &binary; };
  std::erase_if(registry().functions, ofBinary);
  std::erase_if(registry().variables, ofBinary);
  if (binary.library)
    driver::cuLibraryUnload(binary.library);
}

std::pair<void*, size_t> variableAt(const void* symbol) {
  driver::requireContext();
  const auto found = registry().variables.find(symbol);
  require(found != registry().variables.end(), cudaErrorInvalidSymbol);
  CUdeviceptr address = 0;
  size_t size = 0;
  driver::cuLibraryGetGlobal(&address, &size, libraryOf(*found->second.binary), found->second.name);
  return {pointerTo(address), size};
}

/// Beyond what the driver's parameter holds, any size is refused alike.
unsigned narrowed(size_t sharedBytes) { return std::min<size_t>(sharedBytes, UINT32_MAX); }

CUlaunchConfig inDriverTerms(const cudaLaunchConfig_t* launch) {
  const auto& [grid, block, sharedBytes, stream, attributes, count] = given(launch);
  return {grid.x,
          grid.y,
          grid.z,
          block.x,
          block.y,
          block.z,
          narrowed(sharedBytes),
          stream,
          same<CUlaunchAttribute*>(attributes),
          count};
}

cudaError_t launchFromStub(driver::DefaultStream meaning, const void* kernel, dim3 grid, dim3 block,
                           void** arguments, size_t sharedBytes, cudaStream_t stream) {
  return cudart::enter(meaning, [&] {
    cudart::cudaLaunchKernel(kernel, grid, block, arguments, sharedBytes, stream);
  });
}

} // namespace

CUfunction kernelFor(const void* function) {
  require(function != nullptr, cudaErrorInvalidDeviceFunction);
  const auto found = registry().functions.find(function);
  if (found == registry().functions.end())
    return same<CUfunction>(function);
  Symbol& symbol = found->second;
  if (!symbol.kernel)
    driver::cuLibraryGetKernel(&symbol.kernel, libraryOf(*symbol.binary), symbol.name);
  return same<CUfunction>(symbol.kernel);
}

const void* hostFunctionFor(CUkernel kernel) {
  for (const auto& [function, symbol] : registry().functions) {
    if (symbol.kernel == kernel)
      return function;
  }
  return kernel;
}

void* symbolBytes(const void* symbol, size_t offset, size_t bytes) {
  if (bytes == 0)
    return nullptr;
  const auto [address, size] = variableAt(symbol);
  require(offset <= size && bytes <= size - offset);
  return static_cast<char*>(address) + offset;
}

void cudaGetSymbolAddress(void** address, const void* symbol) {
  given(address) = variableAt(symbol).first;
}

void cudaGetSymbolSize(size_t* size, const void* symbol) {
  given(size) = variableAt(symbol).second;
}

void cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                      size_t sharedBytes, cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, sharedBytes, stream};
  cudart::cudaLaunchKernelExC(&config, function, arguments);
}

void cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                 size_t sharedBytes, cudaStream_t stream) {
  driver::cuLaunchCooperativeKernel(kernelFor(function), grid.x, grid.y, grid.z, block.x, block.y,
                                    block.z, narrowed(sharedBytes), stream, arguments);
}

void cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* function, void** arguments) {
  const CUlaunchConfig config = inDriverTerms(launch);
  driver::cuLaunchKernelEx(&config, kernelFor(function), arguments, nullptr);
}

void cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  require(registry().functions.contains(function), cudaErrorInvalidDeviceFunction);
  given(kernel) = same<cudaKernel_t>(kernelFor(function));
}

void cudaGetFuncBySymbol(cudaFunction_t* result, const void* function) {
  driver::cuKernelGetFunction(result, same<CUkernel>(kernelFor(function)));
}

void cudaFuncGetAttributes(cudaFuncAttributes* result, const void* function) {
  const auto get = [kernel = kernelFor(function)](CUfunction_attribute which) {
    int value = 0;
    driver::cuFuncGetAttribute(&value, which, kernel);
    return value;
  };
  given(result) = {
      .sharedSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)),
      .constSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)),
      .localSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)),
      .maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS),
      .ptxVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION),
      .binaryVersion = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION),
      .cacheModeCA = get(CU_FUNC_ATTRIBUTE_CACHE_MODE_CA),
      .maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
      .preferredShmemCarveout = get(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT),
      .clusterDimMustBeSet = get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET),
      .requiredClusterWidth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
      .requiredClusterHeight = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
      .requiredClusterDepth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH),
      .clusterSchedulingPolicyPreference =
          get(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE),
      .nonPortableClusterSizeAllowed = get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)};
}

void cudaFuncSetAttribute(const void* function, cudaFuncAttribute which, int value) {
  forward(driver::cuFuncSetAttribute, kernelFor(function), which, value);
}

void cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute which, int value,
                                     int device) {
  forward(driver::cuKernelSetAttribute, which, value, kernel, device);
}

void cudaFuncSetCacheConfig(const void* function, cudaFuncCache config) {
  forward(driver::cuFuncSetCacheConfig, kernelFor(function), config);
}

void cudaFuncSetSharedMemConfig(const void* function, cudaSharedMemConfig config) {
  forward(driver::cuFuncSetSharedMemConfig, kernelFor(function), config);
}

void cudaFuncGetName(const char** name, const void* function) {
  driver::cuFuncGetName(name, kernelFor(function));
}

void cudaFuncGetParamInfo(const void* function, size_t index, size_t* offset, size_t* size) {
  driver::cuFuncGetParamInfo(kernelFor(function), index, offset, size);
}

void cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                            int threads, size_t sharedBytes,
                                                            unsigned flags) {
  driver::cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernelFor(function), threads,
                                                               sharedBytes, flags);
}

void cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                   size_t sharedBytes) {
  driver::cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernelFor(function), threads,
                                                      sharedBytes);
}

void cudaOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, const void* function, int blocks,
                                               int threads) {
  driver::cuOccupancyAvailableDynamicSMemPerBlock(bytes, kernelFor(function), blocks, threads);
}

void cudaOccupancyMaxPotentialClusterSize(int* size, const void* function,
                                          const cudaLaunchConfig_t* launch) {
  const CUlaunchConfig config = inDriverTerms(launch);
  driver::cuOccupancyMaxPotentialClusterSize(size, kernelFor(function), &config);
}

void cudaOccupancyMaxActiveClusters(int* clusters, const void* function,
                                    const cudaLaunchConfig_t* launch) {
  const CUlaunchConfig config = inDriverTerms(launch);
  driver::cuOccupancyMaxActiveClusters(clusters, kernelFor(function), &config);
}

} // namespace vgpu::cudart

using namespace vgpu;
using namespace vgpu::cudart;

// The toolkit's crt/host_runtime.h and crt/device_functions.h declare these, for nvcc's use alone.

VGPU_ENTRY void** __cudaRegisterFatBinary(void* image) {
  return reinterpret_cast<void**>(new Binary{image});
}

VGPU_ENTRY void __cudaRegisterFatBinaryEnd(void**) {}

VGPU_ENTRY void __cudaUnregisterFatBinary(void** handle) {
  // Once the process is exiting the call does nothing, and the registry still names the binary.
  if (quietly([&] { forget(binaryOf(handle)); }))
    delete &binaryOf(handle);
}

VGPU_ENTRY void __cudaRegisterFunction(void** handle, const char* function, char*, const char* name,
                                       int, uint3*, uint3*, dim3*, dim3*, int*) {
  quietly([&] { registry().functions.try_emplace(function, &binaryOf(handle), name); });
}

VGPU_ENTRY void __cudaRegisterVar(void** handle, char* variable, char*, const char* name, int,
                                  size_t, int, int) {
  quietly([&] { registry().variables.try_emplace(variable, &binaryOf(handle), name); });
}

VGPU_ENTRY void __cudaRegisterManagedVar(void** handle, void** pointer, char*, const char* name,
                                         int, size_t, int, int) {
  binaryOf(handle).managed.emplace_back(pointer, name);
}

VGPU_ENTRY char __cudaInitModule(void** handle) {
  return static_cast<char>(quietly([&] { placeManagedVariables(binaryOf(handle)); }));
}

VGPU_ENTRY unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t sharedBytes,
                                                cudaStream_t stream) {
  if (nesting == kDeepestNesting)
    return remember(cudaErrorInvalidConfiguration);
  configurations[nesting++] = {grid, block, sharedBytes, stream};
  return cudaSuccess;
}

VGPU_ENTRY cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* sharedBytes,
                                                  void* stream) {
  if (nesting == 0)
    return remember(cudaErrorMissingConfiguration);
  const Configuration& popped = configurations[--nesting];
  *grid = popped.grid;
  *block = popped.block;
  *sharedBytes = popped.sharedBytes;
  *static_cast<cudaStream_t*>(stream) = popped.stream;
  return cudaSuccess;
}

// The stub keeps the answer and ignores the status, so the work that may fail waits for the launch.
VGPU_ENTRY cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  *kernel = same<cudaKernel_t>(function);
  return cudaSuccess;
}

VGPU_ENTRY cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block,
                                          void** arguments, size_t sharedBytes,
                                          cudaStream_t stream) {
  return launchFromStub(driver::DefaultStream::Legacy, kernel, grid, block, arguments, sharedBytes,
                        stream);
}

VGPU_ENTRY cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block,
                                               void** arguments, size_t sharedBytes,
                                               cudaStream_t stream) {
  return launchFromStub(driver::DefaultStream::PerThread, kernel, grid, block, arguments,
                        sharedBytes, stream);
}
