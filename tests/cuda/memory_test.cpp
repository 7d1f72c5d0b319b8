#include "tests/cuda/support.h"

#include <unistd.h>

#include <numeric>

using namespace vgpu::test;

namespace {

constexpr size_t kGranule = size_t{2} << 20;
constexpr CUmemLocation kFirstDevice{CU_MEM_LOCATION_TYPE_DEVICE, 0};

CUmemGenericAllocationHandle newPhysical() {
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED,
                                       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, kFirstDevice};
  CUmemGenericAllocationHandle handle = 0;
  OK(cuMemCreate(&handle, kGranule, &properties, 0));
  return handle;
}

CUdeviceptr mapInOrder(const std::vector<CUmemGenericAllocationHandle>& handles,
                       CUmemAccess_flags access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
  CUdeviceptr start = 0;
  OK(cuMemAddressReserve(&start, handles.size() * kGranule, 0, 0, 0));
  for (size_t index = 0; index < handles.size(); ++index)
    OK(cuMemMap(start + index * kGranule, kGranule, 0, handles[index], 0));
  const CUmemAccessDesc rights{kFirstDevice, access};
  OK(cuMemSetAccess(start, handles.size() * kGranule, &rights, 1));
  return start;
}

uint64_t poolAttribute(cudaMemPoolAttr which) {
  cudaMemPool_t pool = nullptr;
  uint64_t value = 0;
  OK(cudaDeviceGetMemPool(&pool, 0));
  OK(cudaMemPoolGetAttribute(pool, which, &value));
  return value;
}

int rangeAttribute(cudaMemRangeAttribute which, const char* start, size_t bytes) {
  int value = 0;
  OK(cudaMemRangeGetAttribute(&value, sizeof value, which, start, bytes));
  return value;
}

} // namespace

TEST_CASE_METHOD(Gpu, "a 3D copy and a 2D fill touch only their boxes", "[memory]") {
  Ints cube(27), corner(8, -1);
  std::iota(cube.begin(), cube.end(), 0);
  int* device = upload(cube);
  OK(cuMemsetD2D32(addressOf(device + 23), 12, 99, 1, 2));
  const cudaMemcpy3DParms copy{.srcPos = {4, 1, 1},
                               .srcPtr = {device, 12, 12, 3},
                               .dstPtr = {corner.data(), 8, 8, 2},
                               .extent = {8, 2, 2},
                               .kind = cudaMemcpyDeviceToHost};
  OK(cudaMemcpy3D(&copy));
  CHECK(corner == Ints{13, 14, 16, 17, 22, 99, 25, 99});
}

TEST_CASE_METHOD(Gpu, "a copy that leaves its allocation is refused, however large", "[memory]") {
  int* device = upload({1, 2});
  Ints host(4);
  CHECK(cudaMemcpy(host.data(), device, 12, cudaMemcpyDefault) == cudaErrorInvalidValue);
  CHECK(cudaMemset(device, 0, SIZE_MAX) == cudaErrorInvalidValue);
  CHECK(cudaMemset2D(device, size_t{1} << 63, 0, 4, 3) == cudaErrorInvalidValue);
  CHECK(cudaMemcpy2D(host.data(), 4, device, 8, 8, 2, cudaMemcpyDefault) ==
        cudaErrorInvalidPitchValue);
  OK(cudaFree(device));
  CHECK(cudaMemcpy(host.data(), device, 4, cudaMemcpyDefault) == cudaErrorInvalidValue);
}

TEST_CASE_METHOD(Gpu, "a kernel cannot use freed memory, even after a new allocation", "[memory]") {
  int* freed = upload({1});
  OK(cudaFree(freed));
  upload({2});
  OK(append(freed, 1));
  CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

TEST_CASE_METHOD(Gpu, "a kernel reaches host memory only while it is registered", "[memory]") {
  int number = 4;
  OK(cudaHostRegister(&number, sizeof number, cudaHostRegisterDefault));
  OK(append(&number, 2));
  OK(cudaHostUnregister(&number));
  OK(append(&number, 3));
  CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  CHECK(number == 42);
}

TEST_CASE_METHOD(Gpu, "memory that the host cannot write is registered only for reading",
                 "[memory]") {
  static const int constant = 4;
  int* pointer = const_cast<int*>(&constant);
  CHECK(cudaHostRegister(pointer, sizeof constant, cudaHostRegisterDefault) ==
        cudaErrorInvalidValue);
  OK(cudaHostRegister(pointer, sizeof constant, cudaHostRegisterReadOnly));
  OK(append(pointer, 2));
  CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

TEST_CASE_METHOD(Gpu, "a kernel reaches another device only with peer access", "[memory]") {
  int* before = upload({1});
  OK(cudaSetDevice(1));
  OK(cudaDeviceEnablePeerAccess(0, 0));
  CHECK(cudaDeviceEnablePeerAccess(0, 0) == cudaErrorPeerAccessAlreadyEnabled);
  OK(cudaSetDevice(0));
  int* after = upload({2});
  OK(cudaSetDevice(1));
  OK(append(before, 5));
  OK(append(after, 6));
  CHECK(download(before) == Ints{15});
  CHECK(download(after) == Ints{26});
  OK(cudaDeviceDisablePeerAccess(0));
  OK(append(before, 7));
  CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

TEST_CASE_METHOD(Gpu, "a peer copy follows the work of both devices", "[concurrency]") {
  int* source = upload({1});
  Gate gate(nullptr);
  OK(append(source, 2));
  OK(cudaSetDevice(1));
  int* target = upload({0});
  OK(cudaMemcpyPeer(target, 1, source, 0, sizeof(int)));
  gate.open();
  CHECK(download(target) == Ints{12});
}

TEST_CASE_METHOD(Gpu, "mappings that touch act as one, and two of a handle share it", "[memory]") {
  const CUmemGenericAllocationHandle first = newPhysical(), second = newPhysical();
  const CUdeviceptr both = mapInOrder({first, second}), alias = mapInOrder({second});
  OK(cuMemRelease(first));
  OK(cuMemRelease(second));
  int* acrossTheSeam = intsAt(both + kGranule) - 1;
  OK(cuMemsetD32(addressOf(acrossTheSeam), 3, 2));
  OK(append(intsAt(alias), 4));
  CHECK(download(acrossTheSeam, 2) == Ints{3, 34});

  CHECK(cuMemAddressFree(both, 2 * kGranule) == CUDA_ERROR_INVALID_VALUE);
  OK(cuMemUnmap(both, 2 * kGranule));
  OK(cuMemAddressFree(both, 2 * kGranule));
  CHECK(download(intsAt(alias)) == Ints{34});
}

TEST_CASE_METHOD(Gpu, "a kernel cannot write a read-only mapping", "[memory]") {
  OK(append(intsAt(mapInOrder({newPhysical()}, CU_MEM_ACCESS_FLAGS_PROT_READ)), 1));
  CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

TEST_CASE_METHOD(Gpu, "physical memory travels through a file descriptor", "[memory]") {
  constexpr auto kType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  CUmemGenericAllocationHandle original = newPhysical(), imported = 0;
  int file = -1;
  OK(cuMemExportToShareableHandle(&file, original, kType, 0));
  OK(cuMemImportFromShareableHandle(&imported, intsAt(file), kType));
  close(file);
  OK(append(intsAt(mapInOrder({original})), 8));
  CHECK(download(intsAt(mapInOrder({imported}))) == Ints{8});
}

TEST_CASE_METHOD(Gpu, "memory freed in a stream lasts until the stream gets there",
                 "[concurrency]") {
  int* result = pinnedZeros();
  void* scratch = nullptr;
  Gate gate(nullptr);
  OK(cudaMallocAsync(&scratch, 1001, nullptr));
  CHECK(poolAttribute(cudaMemPoolAttrUsedMemCurrent) == 1001);
  OK(cudaMemsetAsync(scratch, 0, 1001, nullptr));
  OK(append(static_cast<int*>(scratch), 9));
  OK(cudaMemcpyAsync(result, scratch, sizeof(int), cudaMemcpyDefault, nullptr));
  OK(cudaFreeAsync(scratch, nullptr));
  CHECK(cudaFreeAsync(scratch, nullptr) == cudaErrorInvalidValue);
  CHECK(poolAttribute(cudaMemPoolAttrReservedMemCurrent) == 32 << 20);
  gate.open();
  OK(cudaDeviceSynchronize());
  CHECK(*result == 9);
  CHECK(poolAttribute(cudaMemPoolAttrReservedMemCurrent) == 0);
}

TEST_CASE_METHOD(Gpu, "advice on managed memory is remembered by range", "[memory]") {
  constexpr size_t kPart = 65536;
  void* managed = nullptr;
  OK(cudaMallocManaged(&managed, 3 * kPart));
  const char* start = static_cast<char*>(managed);
  OK(cudaMemAdvise(start, 3 * kPart, cudaMemAdviseSetPreferredLocation,
                   {cudaMemLocationTypeDevice, 1}));
  OK(cudaMemAdvise(start + kPart, kPart, cudaMemAdviseSetPreferredLocation,
                   {cudaMemLocationTypeHost, 0}));
  constexpr auto kPreferred = cudaMemRangeAttributePreferredLocation;
  CHECK(rangeAttribute(kPreferred, start + kPart, kPart) == cudaCpuDeviceId);
  CHECK(rangeAttribute(kPreferred, start + 2 * kPart, kPart) == 1);
  CHECK(rangeAttribute(kPreferred, start, 2 * kPart) == cudaInvalidDeviceId);
}

TEST_CASE_METHOD(Gpu, "limits are rounded as on the card", "[memory]") {
  const auto granted = [](cudaLimit limit, size_t value) {
    OK(cudaDeviceSetLimit(limit, value));
    OK(cudaDeviceGetLimit(&value, limit));
    return value;
  };
  CHECK(granted(cudaLimitStackSize, 2001) == 2016);
  CHECK(granted(cudaLimitMallocHeapSize, 1000) == 4194304);
  CHECK(granted(cudaLimitMallocHeapSize, 10000001) == 10027008);
  CHECK(cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4) == cudaErrorUnsupportedLimit);
}

TEST_CASE_METHOD(Gpu, "a large allocation starts on a page", "[memory]") {
  upload({1});
  void* large = nullptr;
  OK(cudaMalloc(&large, 3 << 20));
  CHECK(addressOf(large) % 4096 == 0);
}
