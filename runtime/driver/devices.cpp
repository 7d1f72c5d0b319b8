// What devices say about themselves.
#include "runtime/driver/platform.h"

#include <llvm/ADT/StringRef.h>

#include <cstdio>

namespace vgpu::driver {
namespace {

int attribute(CUdevice_attribute which, CUdevice device) {
  using namespace rt;
  const unsigned ordinal = checkedDevice(device);
  const Model& card = model();
#define ATTRIBUTE(name, value)                                                                     \
  if (which == CU_DEVICE_ATTRIBUTE_##name)                                                         \
    return static_cast<int>(value);
#include "runtime/driver/attributes.def"
#undef ATTRIBUTE
  fail(CUDA_ERROR_INVALID_VALUE);
}

void copyText(char* to, int size, std::string_view from) {
  require(to != nullptr && size > 0);
  to[from.copy(to, size - 1)] = '\0';
}

} // namespace

void cuDeviceGetCount(int* count) { given(count) = platform().hardware->devices(); }

void cuDeviceGet(CUdevice* device, int ordinal) { given(device) = checkedDevice(ordinal); }

void cuDeviceGetName(char* name, int size, CUdevice device) {
  checkedDevice(device);
  copyText(name, size, model().name);
}

void cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  checkedDevice(device);
  given(uuid) = {};
  copyText(uuid->bytes, sizeof uuid->bytes, text("vgpu-", model().key));
  uuid->bytes[sizeof uuid->bytes - 1] = static_cast<char>(device + 1);
}

void cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  checkedDevice(device);
  given(bytes) = model().memoryBytes;
}

void cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  given(value) = attribute(which, device);
}

void cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  given(major) = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  given(minor) = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

void cuDeviceGetProperties(CUdevprop* properties, CUdevice device) {
  const auto get = [device](CUdevice_attribute which) { return attribute(which, device); };
  given(properties) = {.maxThreadsPerBlock = rt::kMaxBlockThreads,
                       .maxThreadsDim = {rt::kMaxBlock.x, rt::kMaxBlock.y, rt::kMaxBlock.z},
                       .maxGridSize = {rt::kMaxGrid.x, rt::kMaxGrid.y, rt::kMaxGrid.z},
                       .sharedMemPerBlock = rt::kDefaultSharedPerBlock,
                       .totalConstantMemory = rt::kConstantBytes,
                       .SIMDWidth = rt::kWarpThreads,
                       .memPitch = get(CU_DEVICE_ATTRIBUTE_MAX_PITCH),
                       .regsPerBlock = rt::kRegistersPerSm,
                       .clockRate = get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
                       .textureAlign = get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)};
}

void cuDeviceGetExecAffinitySupport(int* supported, CUexecAffinityType, CUdevice device) {
  checkedDevice(device);
  given(supported) = 0;
}

void cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  char formatted[32];
  std::snprintf(formatted, sizeof formatted, "0000:%02X:00.0",
                attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device));
  copyText(id, size, formatted);
}

void cuDeviceGetByPCIBusId(CUdevice* device, const char* id) {
  require(id != nullptr);
  // "domain:bus:slot.function", of which the first and the last may be left out.
  const auto [place, slotText] = llvm::StringRef(id).split('.').first.rsplit(':');
  const auto [domainText, busText] =
      place.contains(':') ? place.split(':') : std::pair(llvm::StringRef("0"), place);
  unsigned domain = 0, bus = 0, slot = 0;
  require(!domainText.getAsInteger(16, domain) && !busText.getAsInteger(16, bus) &&
          !slotText.getAsInteger(16, slot));
  require(domain == 0 && slot == 0, CUDA_ERROR_INVALID_DEVICE);
  given(device) = checkedDevice(static_cast<int>(bus - 1));
}

void cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  given(can) = checkedDevice(device) != checkedDevice(peer);
}

void cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute which, CUdevice from, CUdevice to) {
  require(checkedDevice(from) != checkedDevice(to), CUDA_ERROR_INVALID_DEVICE);
  require(which >= CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK &&
          which <= CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED);
  given(value) = which != CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK &&
                 which != CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED;
}

} // namespace vgpu::driver
