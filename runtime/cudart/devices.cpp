// Errors, devices, and the few calls on streams and events that are not forwarded.
#include "runtime/cudart/entry.h"

#include <utility>

namespace vgpu::cudart {
namespace {

constexpr const char* kUnrecognized = "unrecognized error code";

constexpr std::pair<int, const char*> kErrorNames[] = {
#include "generated/cudart_errors.inc"
};

constinit thread_local cudaError_t lastError = cudaSuccess;

const char* errorName(int status) {
  for (const auto& [code, name] : kErrorNames) {
    if (code == status)
      return name;
  }
  return kUnrecognized;
}

/// Fills the fields of a cudaDeviceProp from the device's attributes.
class PropertyReader {
public:
  explicit PropertyReader(int device) : device_(device) {}

  template <class Field> void operator()(Field& field, cudaDeviceAttr which) const {
    field = static_cast<Field>(attribute(which));
  }

  template <size_t Count, class... Attributes>
  void operator()(int (&fields)[Count], cudaDeviceAttr first, cudaDeviceAttr second,
                  Attributes... more) const {
    static_assert(Count == 2 + sizeof...(more));
    int* next = fields;
    for (const cudaDeviceAttr which : {first, second, more...})
      *next++ = attribute(which);
  }

private:
  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    forward(driver::cuDeviceGetAttribute, &value, which, device_);
    return value;
  }

  int device_;
};

void readExecutionLimits(cudaDeviceProp& p, const PropertyReader& read) {
  read(p.major, cudaDevAttrComputeCapabilityMajor);
  read(p.minor, cudaDevAttrComputeCapabilityMinor);
  read(p.multiProcessorCount, cudaDevAttrMultiProcessorCount);
  read(p.warpSize, cudaDevAttrWarpSize);
  read(p.maxThreadsPerBlock, cudaDevAttrMaxThreadsPerBlock);
  read(p.maxThreadsDim, cudaDevAttrMaxBlockDimX, cudaDevAttrMaxBlockDimY, cudaDevAttrMaxBlockDimZ);
  read(p.maxGridSize, cudaDevAttrMaxGridDimX, cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimZ);
  read(p.maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor);
  read(p.maxBlocksPerMultiProcessor, cudaDevAttrMaxBlocksPerMultiprocessor);
  read(p.regsPerBlock, cudaDevAttrMaxRegistersPerBlock);
  read(p.regsPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor);
  read(p.sharedMemPerBlock, cudaDevAttrMaxSharedMemoryPerBlock);
  read(p.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  read(p.sharedMemPerMultiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  read(p.reservedSharedMemPerBlock, cudaDevAttrReservedSharedMemoryPerBlock);
  read(p.totalConstMem, cudaDevAttrTotalConstantMemory);
  read(p.concurrentKernels, cudaDevAttrConcurrentKernels);
  read(p.asyncEngineCount, cudaDevAttrAsyncEngineCount);
  read(p.streamPrioritiesSupported, cudaDevAttrStreamPrioritiesSupported);
  read(p.computePreemptionSupported, cudaDevAttrComputePreemptionSupported);
  read(p.cooperativeLaunch, cudaDevAttrCooperativeLaunch);
  read(p.clusterLaunch, cudaDevAttrClusterLaunch);
  read(p.unifiedFunctionPointers, cudaDeviceAttr(CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS));
}

void readMemory(cudaDeviceProp& p, const PropertyReader& read) {
  read(p.memPitch, cudaDevAttrMaxPitch);
  read(p.memoryBusWidth, cudaDevAttrGlobalMemoryBusWidth);
  read(p.ECCEnabled, cudaDevAttrEccEnabled);
  read(p.l2CacheSize, cudaDevAttrL2CacheSize);
  read(p.persistingL2CacheMaxSize, cudaDevAttrMaxPersistingL2CacheSize);
  read(p.accessPolicyMaxWindowSize, cudaDevAttrMaxAccessPolicyWindowSize);
  read(p.globalL1CacheSupported, cudaDevAttrGlobalL1CacheSupported);
  read(p.localL1CacheSupported, cudaDevAttrLocalL1CacheSupported);
  read(p.unifiedAddressing, cudaDevAttrUnifiedAddressing);
  read(p.canMapHostMemory, cudaDevAttrCanMapHostMemory);
  read(p.managedMemory, cudaDevAttrManagedMemory);
  read(p.concurrentManagedAccess, cudaDevAttrConcurrentManagedAccess);
  read(p.directManagedMemAccessFromHost, cudaDevAttrDirectManagedMemAccessFromHost);
  read(p.pageableMemoryAccess, cudaDevAttrPageableMemoryAccess);
  read(p.pageableMemoryAccessUsesHostPageTables, cudaDevAttrPageableMemoryAccessUsesHostPageTables);
  read(p.hostNativeAtomicSupported, cudaDevAttrHostNativeAtomicSupported);
  read(p.hostRegisterSupported, cudaDevAttrHostRegisterSupported);
  read(p.hostRegisterReadOnlySupported, cudaDevAttrHostRegisterReadOnlySupported);
  read(p.canUseHostPointerForRegisteredMem, cudaDevAttrCanUseHostPointerForRegisteredMem);
  read(p.memoryPoolsSupported, cudaDevAttrMemoryPoolsSupported);
  read(p.memoryPoolSupportedHandleTypes, cudaDevAttrMemoryPoolSupportedHandleTypes);
}

void readTextureLimits(cudaDeviceProp& p, const PropertyReader& read) {
  read(p.textureAlignment, cudaDevAttrTextureAlignment);
  read(p.texturePitchAlignment, cudaDevAttrTexturePitchAlignment);
  read(p.surfaceAlignment, cudaDevAttrSurfaceAlignment);
  read(p.maxTexture1D, cudaDevAttrMaxTexture1DWidth);
  read(p.maxTexture1DMipmap, cudaDevAttrMaxTexture1DMipmappedWidth);
  read(p.maxTexture2D, cudaDevAttrMaxTexture2DWidth, cudaDevAttrMaxTexture2DHeight);
  read(p.maxTexture2DMipmap, cudaDevAttrMaxTexture2DMipmappedWidth,
       cudaDevAttrMaxTexture2DMipmappedHeight);
  read(p.maxTexture2DLinear, cudaDevAttrMaxTexture2DLinearWidth,
       cudaDevAttrMaxTexture2DLinearHeight, cudaDevAttrMaxTexture2DLinearPitch);
  read(p.maxTexture2DGather, cudaDevAttrMaxTexture2DGatherWidth,
       cudaDevAttrMaxTexture2DGatherHeight);
  read(p.maxTexture3D, cudaDevAttrMaxTexture3DWidth, cudaDevAttrMaxTexture3DHeight,
       cudaDevAttrMaxTexture3DDepth);
  read(p.maxTexture3DAlt, cudaDevAttrMaxTexture3DWidthAlt, cudaDevAttrMaxTexture3DHeightAlt,
       cudaDevAttrMaxTexture3DDepthAlt);
  read(p.maxTextureCubemap, cudaDevAttrMaxTextureCubemapWidth);
  read(p.maxTexture1DLayered, cudaDevAttrMaxTexture1DLayeredWidth,
       cudaDevAttrMaxTexture1DLayeredLayers);
  read(p.maxTexture2DLayered, cudaDevAttrMaxTexture2DLayeredWidth,
       cudaDevAttrMaxTexture2DLayeredHeight, cudaDevAttrMaxTexture2DLayeredLayers);
  read(p.maxTextureCubemapLayered, cudaDevAttrMaxTextureCubemapLayeredWidth,
       cudaDevAttrMaxTextureCubemapLayeredLayers);
  read(p.maxSurface1D, cudaDevAttrMaxSurface1DWidth);
  read(p.maxSurface2D, cudaDevAttrMaxSurface2DWidth, cudaDevAttrMaxSurface2DHeight);
  read(p.maxSurface3D, cudaDevAttrMaxSurface3DWidth, cudaDevAttrMaxSurface3DHeight,
       cudaDevAttrMaxSurface3DDepth);
  read(p.maxSurface1DLayered, cudaDevAttrMaxSurface1DLayeredWidth,
       cudaDevAttrMaxSurface1DLayeredLayers);
  read(p.maxSurface2DLayered, cudaDevAttrMaxSurface2DLayeredWidth,
       cudaDevAttrMaxSurface2DLayeredHeight, cudaDevAttrMaxSurface2DLayeredLayers);
  read(p.maxSurfaceCubemap, cudaDevAttrMaxSurfaceCubemapWidth);
  read(p.maxSurfaceCubemapLayered, cudaDevAttrMaxSurfaceCubemapLayeredWidth,
       cudaDevAttrMaxSurfaceCubemapLayeredLayers);
  read(p.sparseCudaArraySupported, cudaDevAttrSparseCudaArraySupported);
  read(p.deferredMappingCudaArraySupported, cudaDevAttrDeferredMappingCudaArraySupported);
}

void readPlaceInSystem(cudaDeviceProp& p, const PropertyReader& read) {
  read(p.integrated, cudaDevAttrIntegrated);
  read(p.tccDriver, cudaDevAttrTccDriver);
  read(p.pciBusID, cudaDevAttrPciBusId);
  read(p.pciDeviceID, cudaDevAttrPciDeviceId);
  read(p.pciDomainID, cudaDevAttrPciDomainId);
  read(p.isMultiGpuBoard, cudaDevAttrIsMultiGpuBoard);
  read(p.multiGpuBoardGroupID, cudaDevAttrMultiGpuBoardGroupID);
  read(p.timelineSemaphoreInteropSupported, cudaDevAttrTimelineSemaphoreInteropSupported);
  read(p.gpuDirectRDMASupported, cudaDevAttrGPUDirectRDMASupported);
  read(p.gpuDirectRDMAFlushWritesOptions, cudaDevAttrGPUDirectRDMAFlushWritesOptions);
  read(p.gpuDirectRDMAWritesOrdering, cudaDevAttrGPUDirectRDMAWritesOrdering);
  read(p.ipcEventSupported, cudaDevAttrIpcEventSupport);
#if CUDART_VERSION >= 13000
  read(p.gpuPciDeviceID, cudaDevAttrGpuPciDeviceId);
  read(p.gpuPciSubsystemID, cudaDevAttrGpuPciSubsystemId);
  read(p.deviceNumaConfig, cudaDevAttrNumaConfig);
  read(p.deviceNumaId, cudaDevAttrNumaId);
  read(p.hostNumaId, cudaDevAttrHostNumaId);
  read(p.hostNumaMultinodeIpcSupported, cudaDevAttrHostNumaMultinodeIpcSupported);
  read(p.mpsEnabled, cudaDevAttrMpsEnabled);
#endif
}

} // namespace

cudaError_t remember(int status) {
  const auto error = static_cast<cudaError_t>(status);
  if (error != cudaSuccess && error != cudaErrorNotReady)
    lastError = error;
  return error;
}

int reportMissing(const char* function) { return remember(driver::reportMissing(function)); }

void cudaGetDeviceProperties(cudaDeviceProp* result, int device) {
  cudaDeviceProp properties{};
  driver::cuDeviceGetName(properties.name, sizeof properties.name, device);
  driver::cuDeviceGetUuid_v2(&properties.uuid, device);
  driver::cuDeviceTotalMem_v2(&properties.totalGlobalMem, device);
  for (const auto part : {readExecutionLimits, readMemory, readTextureLimits, readPlaceInSystem})
    part(properties, PropertyReader(device));
  given(result) = properties;
}

void cudaSetDevice(int device) { driver::selectDevice(device); }

void cudaGetDevice(int* device) { given(device) = driver::selectedDevice(); }

void cudaInitDevice(int device, unsigned deviceFlags, unsigned flags) {
  require(flags <= cudaInitDeviceFlagsAreValid);
  if (flags == cudaInitDeviceFlagsAreValid)
    driver::cuDevicePrimaryCtxSetFlags_v2(device, deviceFlags);
  driver::runtimeContext(device);
}

// All devices are alike, so the first is as good a match as any.
void cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  require(wanted != nullptr);
  driver::cuDeviceGet(device, 0);
}

void cudaSetValidDevices(int* devices, int count) {
  require(count >= 0 && (devices || count == 0));
  for (int index = 0; index < count; ++index)
    driver::cuDeviceGet(&devices[index], devices[index]);
  CUcontext current = nullptr;
  driver::cuCtxGetCurrent(&current);
  if (!current && count > 0)
    driver::selectDevice(devices[0]);
}

void cudaSetDeviceFlags(unsigned flags) {
  driver::cuDevicePrimaryCtxSetFlags_v2(driver::selectedDevice(), flags);
}

void cudaGetDeviceFlags(unsigned* flags) {
  int active = 0;
  driver::cuDevicePrimaryCtxGetState(driver::selectedDevice(), flags, &active);
  *flags |= active ? cudaDeviceMapHost : 0;
}

void cudaDeviceReset() {
  driver::cuDevicePrimaryCtxReset_v2(driver::selectedDevice());
  cudart::cudaSetDeviceFlags(0);
}

void cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  driver::cuCtxEnablePeerAccess(driver::runtimeContext(peer), flags);
}

void cudaDeviceDisablePeerAccess(int peer) {
  driver::cuCtxDisablePeerAccess(driver::runtimeContext(peer));
}

void cudaRuntimeGetVersion(int* version) { given(version) = CUDART_VERSION; }

void cudaStreamCreate(cudaStream_t* stream) { driver::cuStreamCreate(stream, CU_STREAM_DEFAULT); }

void cudaEventCreate(cudaEvent_t* event) { driver::cuEventCreate(event, CU_EVENT_DEFAULT); }

void cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                      unsigned long long flags,
                                      cudaDriverEntryPointQueryResult* outcome) {
  driver::cuInit(0);
  forward(driver::cuGetProcAddress_v2, name, function, version, flags, outcome);
}

void cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                             cudaDriverEntryPointQueryResult* outcome) {
  cudart::cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, outcome);
}

} // namespace vgpu::cudart

using namespace vgpu;

VGPU_ENTRY cudaError_t cudaGetLastError() { return std::exchange(cudart::lastError, cudaSuccess); }

VGPU_ENTRY cudaError_t cudaPeekAtLastError() { return cudart::lastError; }

VGPU_ENTRY const char* cudaGetErrorName(cudaError_t error) { return cudart::errorName(error); }

VGPU_ENTRY const char* cudaGetErrorString(cudaError_t error) {
  const char* words = driver::describeStatus(error);
  return words ? words : cudart::errorName(error);
}

VGPU_ENTRY cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                       cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}
