// Launches, kernels' attributes, and occupancy.
#include "runtime/driver/capture.h"
#include "runtime/driver/console.h"
#include "runtime/driver/modules.h"
#include "runtime/driver/operation.h"
#include "runtime/driver/streams.h"

#include <cstring>

namespace vgpu::driver {
namespace {

Function& functionOf(CUfunction handle) { return driver::functionOf(handle, currentContext()); }

void packArguments(std::vector<std::byte>& packed, const vm::Kernel& kernel, void** arguments) {
  for (const auto& [variable, offset] : kernel.parameters) {
    require(*arguments != nullptr);
    std::memcpy(packed.data() + offset, *arguments++, variable->size);
  }
}

void takePackedArguments(std::vector<std::byte>& packed, void** extra) {
  const void* buffer = nullptr;
  size_t size = 0;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = extra[1];
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
      size = given(static_cast<const size_t*>(extra[1]));
    }
  }
  require(buffer || packed.empty());
  std::copy_n(static_cast<const std::byte*>(buffer), std::min(size, packed.size()), packed.begin());
}

void launch(CUfunction function, const rt::Shape& shape, CUstream handle, void** arguments,
            void** extra) {
  const auto stream = share(streamOf(handle));
  try {
    submit(*stream, {makeKernelCall(*stream->context, function, shape, arguments, extra)});
  } catch (const rt::Failure&) {
    spoilCaptureOf(*stream);
    throw;
  }
  if (platform().blockingLaunches && !stream->capture)
    stream->synchronize();
}

std::span<const CUlaunchAttribute> attributesOf(const CUlaunchConfig& config) {
  require(config.attrs || config.numAttrs == 0);
  return {config.attrs, config.numAttrs};
}

rt::Shape shapeOf(const CUlaunchConfig& config) {
  rt::Shape shape{{config.gridDimX, config.gridDimY, config.gridDimZ},
                  {config.blockDimX, config.blockDimY, config.blockDimZ},
                  config.sharedMemBytes};
  for (const CUlaunchAttribute& attribute : attributesOf(config))
    applyAttribute(shape, attribute.id, attribute.value);
  return shape;
}

int attributeOf(Function& function, CUfunction_attribute which) {
  const rt::Kernel& kernel = function.kernel();
  const rt::KernelSettings& settings = function.settings;
  const vm::Kernel& compiled = kernel.compiled();
  const Dim3 cluster =
      kernel.requiredCluster(settings).value_or(settings.cluster.value_or(Dim3{0, 0, 0}));
  switch (which) {
  case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    return kernel.maxThreads();
  case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
    return compiled.staticSharedBytes;
  case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
    return kernel.module().image().constantBytes();
  case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
    return kernel.localBytes();
  case CU_FUNC_ATTRIBUTE_NUM_REGS:
    return kernel.registers();
  case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    return kernel.module().code().ptx->architecture();
  case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
    return model().architecture;
  case CU_FUNC_ATTRIBUTE_CACHE_MODE_CA:
    return 0;
  case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
    return kernel.maxDynamicSharedBytes(settings);
  case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    return settings.carveout;
  case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET:
    return compiled.function->explicitCluster;
  case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    return cluster.x;
  case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    return cluster.y;
  case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
    return cluster.z;
  case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
    return settings.nonPortableClusters;
  case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    return function.clusterPolicy;
  default:
    fail(CUDA_ERROR_INVALID_VALUE);
  }
}

void setClusterSide(Function& function, uint32_t Dim3::* side, int value) {
  require(!function.kernel().compiled().function->requiredCluster && value >= 0);
  Dim3 cluster = function.settings.cluster.value_or(Dim3{0, 0, 0});
  cluster.*side = value;
  function.settings.cluster = cluster;
}

void setAttribute(Function& function, CUfunction_attribute which, int value) {
  const rt::Kernel& kernel = function.kernel();
  rt::KernelSettings& settings = function.settings;
  switch (which) {
  case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
    require(static_cast<uint32_t>(value) <= kernel.maxDynamicSharedBytes(kernel.widestSettings()));
    settings.maxDynamicSharedBytes = value;
    return;
  case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    require(value >= -1 && value <= 100);
    settings.carveout = value;
    return;
  case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    return setClusterSide(function, &Dim3::x, value);
  case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    return setClusterSide(function, &Dim3::y, value);
  case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
    return setClusterSide(function, &Dim3::z, value);
  case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
    settings.nonPortableClusters = value != 0;
    return;
  case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    require(value >= 0 && value <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
    function.clusterPolicy = value;
    return;
  default:
    fail(CUDA_ERROR_INVALID_VALUE);
  }
}

void describeParameter(Function& function, size_t index, size_t* offset, size_t* size) {
  const std::vector<vm::Parameter>& parameters = function.kernel().compiled().parameters;
  require(index < parameters.size());
  given(offset) = parameters[index].offset;
  setIfWanted(size, parameters[index].variable->size);
}

uint32_t residentBlocks(Function& function, int64_t threads, size_t sharedBytes) {
  require(threads > 0);
  return function.kernel().residentBlocks(function.settings, std::min<int64_t>(threads, INT32_MAX),
                                          sharedBytes);
}

uint32_t residentClusters(Function& function, const rt::Shape& shape, uint32_t clusterBlocks) {
  return model().residentClusters(residentBlocks(function, shape.block.count(), shape.sharedBytes),
                                  clusterBlocks);
}

} // namespace

void applyAttribute(rt::Shape& shape, CUlaunchAttributeID id, const CUlaunchAttributeValue& value) {
  require(id <= CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING);
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
    shape.cooperative = value.cooperative != 0;
  if (id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
    return;
  const Dim3 cluster{value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
  shape.cluster = cluster == Dim3{0, 0, 0} ? std::nullopt : std::optional(cluster);
}

KernelCall makeKernelCall(Context& context, CUfunction handle, const rt::Shape& shape,
                          void** arguments, void** extra) {
  Function& function = driver::functionOf(handle, context);
  require(function.owner == &context, CUDA_ERROR_INVALID_HANDLE);
  const rt::Kernel& kernel = function.kernel();
  KernelCall call{{kernel, kernel.checked(shape, function.settings),
                   std::vector<std::byte>(kernel.compiled().parameterBytes)},
                  handleOf(function)};
  require(!arguments || !extra);
  if (arguments)
    packArguments(call.launch.parameters, kernel.compiled(), arguments);
  else if (extra)
    takePackedArguments(call.launch.parameters, extra);
  else
    require(call.launch.parameters.empty());
  context.mayPrint |= function.mayPrint;
  startWatching();
  return call;
}

void cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                    unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                    CUstream stream, void** arguments, void** extra) {
  launch(function, {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes}, stream,
         arguments, extra);
}

void cuLaunchCooperativeKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                               unsigned blockX, unsigned blockY, unsigned blockZ,
                               unsigned sharedBytes, CUstream stream, void** arguments) {
  launch(function, {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, {}, true}, stream,
         arguments, nullptr);
}

void cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                      void** extra) {
  const rt::Shape shape = shapeOf(given(config));
  launch(function, shape, config->hStream, arguments, extra);
  // These events may fire early on a card. Firing when the kernel has ended is always allowed.
  for (const CUlaunchAttribute& attribute : attributesOf(*config)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
      driver::cuEventRecord(attribute.value.programmaticEvent.event, config->hStream);
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
      driver::cuEventRecord(attribute.value.launchCompletionEvent.event, config->hStream);
  }
}

void cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
  given(value) = attributeOf(functionOf(function), which);
}

void cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  setAttribute(functionOf(function), which, value);
}

void cuKernelGetAttribute(int* value, CUfunction_attribute which, CUkernel kernel,
                          CUdevice device) {
  given(value) = attributeOf(*functionsOf(kernel, device).front(), which);
}

void cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel kernel, CUdevice device) {
  for (Function* function : functionsOf(kernel, device))
    setAttribute(*function, which, value);
}

// These three are hints, which a card may ignore too.
void cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
  functionOf(function);
  require(config <= CU_FUNC_CACHE_PREFER_EQUAL);
}

void cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice device) {
  functionsOf(kernel, device);
  require(config <= CU_FUNC_CACHE_PREFER_EQUAL);
}

void cuFuncSetSharedMemConfig(CUfunction function, CUsharedconfig config) {
  functionOf(function);
  require(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

/// PyCUDA calls this before each launch. Only cuLaunch and cuLaunchGrid would use the shape.
void cuFuncSetBlockShape(CUfunction function, int x, int y, int z) {
  functionOf(function);
  require(x > 0 && y > 0 && z > 0);
}

void cuFuncGetModule(CUmodule* module, CUfunction function) {
  given(module) = functionOf(function).moduleHandle;
}

void cuFuncGetName(const char** name, CUfunction function) {
  given(name) = functionOf(function).name().c_str();
}

void cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  describeParameter(functionOf(function), index, offset, size);
}

void cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* size) {
  describeParameter(*functionsOf(kernel, selectedDevice()).front(), index, offset, size);
}

void cuFuncIsLoaded(CUfunctionLoadingState* state, CUfunction function) {
  given(state) = functionOf(function).isCompiled() ? CU_FUNCTION_LOADING_STATE_LOADED
                                                   : CU_FUNCTION_LOADING_STATE_UNLOADED;
}

void cuFuncLoad(CUfunction function) { functionOf(function).kernel(); }

void cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction function,
                                                          int threads, size_t sharedBytes,
                                                          unsigned flags) {
  require(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
  given(blocks) = residentBlocks(functionOf(function), threads, sharedBytes);
}

void cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                 size_t sharedBytes) {
  given(blocks) = residentBlocks(functionOf(function), threads, sharedBytes);
}

void cuOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, CUfunction handle,
                                               CUoccupancyB2DSize sharedBytesFor,
                                               size_t sharedBytes, int limit, unsigned flags) {
  Function& function = functionOf(handle);
  require(grid && block && limit >= 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
  const int largest = std::min<int>(function.kernel().maxThreads(), limit ? limit : INT32_MAX);
  constexpr int kStep = rt::kWarpThreads;
  int mostThreads = 0;
  *grid = *block = 0;
  for (int step = rt::roundUp(largest, kStep); step > 0; step -= kStep) {
    const int threads = std::min(step, largest);
    const int blocks =
        residentBlocks(function, threads, sharedBytesFor ? sharedBytesFor(threads) : sharedBytes);
    if (blocks * threads > mostThreads) {
      mostThreads = blocks * threads;
      *grid = blocks * model().multiprocessors;
      *block = threads;
    }
  }
}

void cuOccupancyMaxPotentialBlockSize(int* grid, int* block, CUfunction function,
                                      CUoccupancyB2DSize sharedBytesFor, size_t sharedBytes,
                                      int limit) {
  driver::cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, sharedBytesFor,
                                                    sharedBytes, limit, CU_OCCUPANCY_DEFAULT);
}

void cuOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, CUfunction handle, int blocks,
                                             int threads) {
  Function& function = functionOf(handle);
  require(blocks > 0 && static_cast<uint32_t>(blocks) <= residentBlocks(function, threads, 0));
  // A card's answer leaves no room for the part that the system reserves in each block.
  const uint32_t share =
      model().sharedPerSm / blocks / model().sharedGranule * model().sharedGranule;
  const rt::Kernel& kernel = function.kernel();
  given(bytes) = std::min(share - kernel.compiled().staticSharedBytes,
                          kernel.maxDynamicSharedBytes(function.settings));
}

void cuOccupancyMaxPotentialClusterSize(int* size, CUfunction handle,
                                        const CUlaunchConfig* config) {
  Function& function = functionOf(handle);
  const rt::Shape shape = shapeOf(given(config));
  const uint32_t most =
      function.settings.nonPortableClusters ? rt::kMaxClusterBlocks : rt::kPortableClusterBlocks;
  const uint32_t blocks =
      function.kernel().requiredCluster(function.settings).value_or(Dim3{most}).count();
  given(size) = residentClusters(function, shape, blocks) ? blocks : 0;
}

void cuOccupancyMaxActiveClusters(int* clusters, CUfunction handle, const CUlaunchConfig* config) {
  Function& function = functionOf(handle);
  const rt::Shape shape = function.kernel().checked(shapeOf(given(config)), function.settings);
  given(clusters) = residentClusters(function, shape, shape.cluster.value_or(Dim3{}).count());
}

} // namespace vgpu::driver
