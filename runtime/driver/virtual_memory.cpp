// Virtual memory management. Physical memory is a file in memory, and mapping it into a
// reservation maps that file behind the reservation, so two mappings of it share their bytes.
#include "runtime/driver/allocations.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace vgpu::driver {
namespace {

constexpr size_t kGranularity = 2 * rt::kMB;

class Physical final : public Object {
public:
  using Handle = void*;

  ~Physical() override { close(file); }

  int file = -1;
  size_t size = 0;
  CUmemAllocationProp properties{};
  unsigned references = 1;
};

struct Mapping {
  rt::Lease memory;
  std::shared_ptr<Physical> physical;
};

struct VirtualMemory {
  std::map<CUdeviceptr, std::shared_ptr<const rt::Reservation>> reservations;
  std::map<CUdeviceptr, Mapping> mappings;
};

VirtualMemory& state() {
  platform();
  static VirtualMemory& theState = *new VirtualMemory;
  return theState;
}

bool isGranular(uint64_t value) { return value % kGranularity == 0; }

Physical& physicalOf(CUmemGenericAllocationHandle handle) {
  return find<Physical>(pointerTo(handle), CUDA_ERROR_INVALID_VALUE);
}

CUmemGenericAllocationHandle addPhysical(int file, size_t size,
                                         const CUmemAllocationProp& properties) {
  Physical& physical = create<Physical>();
  physical.file = file;
  physical.size = size;
  physical.properties = properties;
  return addressOf(handleOf(physical));
}

/// The host's address behind a span, which must lie in one reservation.
std::byte* backingOf(rt::Span span) {
  const auto above = state().reservations.upper_bound(span.start);
  require(above != state().reservations.begin());
  const auto& [addresses, backing] = *std::prev(above)->second;
  require(addresses.contains(span.start) && span.size <= addresses.end() - span.start);
  return reinterpret_cast<std::byte*>(backing.start + (span.start - addresses.start));
}

bool anyMappingIn(rt::Span span) {
  const auto next = state().mappings.lower_bound(span.start);
  return memory().find(span.start) || (next != state().mappings.end() && next->first < span.end());
}

/// The mappings that make up a span exactly.
std::vector<rt::Allocation> mappingsOf(rt::Span span) {
  std::vector<rt::Allocation> found;
  for (CUdeviceptr address = span.start; address != span.end(); address = found.back().end()) {
    const auto mapping = state().mappings.find(address);
    require(mapping != state().mappings.end());
    found.push_back(*mapping->second.memory);
  }
  require(!found.empty());
  return found;
}

void requireFileDescriptors(CUmemAllocationHandleType type) {
  if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
    fail(CUDA_ERROR_NOT_SUPPORTED, "memory can be shared only through file descriptors");
}

} // namespace

void cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                   CUmemAllocationGranularity_flags) {
  platform();
  require(properties != nullptr);
  given(granularity) = kGranularity;
}

void cuMemAddressReserve(CUdeviceptr* result, size_t size, size_t alignment, CUdeviceptr,
                         unsigned long long flags) {
  require(result && size != 0 && isGranular(size) && (alignment & (alignment - 1)) == 0 && !flags);
  auto reservation = memory().reserve(size, std::max(alignment, kGranularity));
  *result = reservation->addresses.start;
  state().reservations.emplace(*result, std::move(reservation));
}

void cuMemAddressFree(CUdeviceptr address, size_t size) {
  const auto found = state().reservations.find(address);
  require(found != state().reservations.end() && found->second->addresses.size == size &&
          !anyMappingIn({address, size}));
  state().reservations.erase(found);
}

void cuMemCreate(CUmemGenericAllocationHandle* result, size_t size,
                 const CUmemAllocationProp* properties, unsigned long long flags) {
  require(result && size != 0 && isGranular(size) && flags == 0);
  require(given(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
  if (properties->location.type > CU_MEM_LOCATION_TYPE_DEVICE)
    fail(CUDA_ERROR_NOT_SUPPORTED, "cuMemCreate cannot make host memory");
  deviceAt(properties->location);
  require(size <= model().memoryBytes, CUDA_ERROR_OUT_OF_MEMORY);
  const int file = memfd_create("vgpu", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, static_cast<off_t>(size)) != 0) {
    close(file);
    fail(CUDA_ERROR_OUT_OF_MEMORY, "cuMemCreate needs a file for each handle; see `ulimit -n`");
  }
  *result = addPhysical(file, size, *properties);
}

void cuMemRelease(CUmemGenericAllocationHandle handle) {
  if (Physical& physical = physicalOf(handle); --physical.references == 0)
    retire(physical);
}

void cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* result, void* pointer) {
  const auto mapping = state().mappings.find(allocationAt(addressOf(pointer)).address);
  require(result && mapping != state().mappings.end());
  const std::shared_ptr<Physical>& physical = mapping->second.physical;
  if (physical->references++ == 0)
    addObject(physical);
  *result = addressOf(handleOf(*physical));
}

void cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                            CUmemGenericAllocationHandle handle) {
  given(properties) = physicalOf(handle).properties;
}

void cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
              unsigned long long flags) {
  Physical& physical = physicalOf(handle);
  require(isGranular(address) && isGranular(size) && size != 0 && offset == 0 && flags == 0);
  require(size <= physical.size && !anyMappingIn({address, size}));
  std::byte* host = backingOf({address, size});
  require(mmap(host, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical.file, 0) ==
              host,
          CUDA_ERROR_OUT_OF_MEMORY);
  const rt::Allocation allocation{rt::MemoryKind::Mapped, deviceAt(physical.properties.location),
                                  address, size, host};
  state().mappings[address] = {memory().adopt(allocation, rt::Permission::None), share(physical)};
}

void cuMemUnmap(CUdeviceptr address, size_t size) {
  for (const auto& context : std::vector(platform().activeContexts))
    context->drain();
  for (const rt::Allocation& mapping : mappingsOf({address, size})) {
    state().mappings.erase(mapping.address);
    require(mmap(mapping.host, mapping.size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == mapping.host,
            CUDA_ERROR_UNMAP_FAILED);
  }
}

void cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* rights, size_t count) {
  require(rights != nullptr && count != 0);
  for (const rt::Allocation& mapping : mappingsOf({address, size})) {
    for (const CUmemAccessDesc& right : std::span(rights, count))
      memory().permit(mapping.address, deviceAt(right.location), permissionFor(right.flags));
  }
}

void cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  given(flags) =
      flagsFor(memory().permission(allocationAt(address).address, deviceAt(given(location))));
}

void cuMemExportToShareableHandle(void* result, CUmemGenericAllocationHandle handle,
                                  CUmemAllocationHandleType type, unsigned long long flags) {
  const Physical& physical = physicalOf(handle);
  requireFileDescriptors(type);
  require(result && flags == 0 && (physical.properties.requestedHandleTypes & type) != 0);
  const int file = *static_cast<int*>(result) = dup(physical.file);
  require(file >= 0, CUDA_ERROR_OPERATING_SYSTEM);
}

void cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* result, void* shared,
                                    CUmemAllocationHandleType type) {
  const CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE, selectedDevice()};
  requireFileDescriptors(type);
  const int theirs = static_cast<int>(addressOf(shared));
  struct stat status{};
  require(result && fstat(theirs, &status) == 0 && status.st_size != 0 &&
          isGranular(status.st_size));
  const int file = fcntl(theirs, F_DUPFD_CLOEXEC, 0);
  require(file >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  *result = addPhysical(file, status.st_size, {CU_MEM_ALLOCATION_TYPE_PINNED, type, location});
}

} // namespace vgpu::driver
