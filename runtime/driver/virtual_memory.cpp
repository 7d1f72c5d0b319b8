// Virtual memory management. Physical memory is a file in memory, and mapping it into a
// reservation maps that file behind the reservation, so two mappings of it share their bytes.
#include "runtime/driver/allocations.h"
#include "runtime/driver/shared_file.h"

namespace vgpu::driver {
namespace {

constexpr size_t kGranularity = 2 * rt::kMB;

class Physical final : public Object {
public:
  using Handle = void*;

  std::shared_ptr<SharedFile> file;
  CUmemAllocationProp properties{};
  unsigned references = 1;
};

struct Mapping {
  std::shared_ptr<Physical> physical;
  std::shared_ptr<void> pages;
  rt::Lease memory;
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

CUmemGenericAllocationHandle addPhysical(std::shared_ptr<SharedFile> file,
                                         const CUmemAllocationProp& properties) {
  Physical& physical = create<Physical>();
  physical.file = std::move(file);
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

/// The mappings in a span, none of which may cross its ends.
std::vector<rt::Allocation> mappingsIn(rt::Span span) {
  const std::optional<rt::Allocation> first = memory().find(span.start);
  require(span.size != 0 && (!first || first->address == span.start));
  std::vector<rt::Allocation> found;
  for (auto next = state().mappings.lower_bound(span.start);
       next != state().mappings.end() && next->first < span.end(); ++next)
    require(found.emplace_back(*next->second.memory).end() <= span.end());
  return found;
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
  *result = addPhysical(SharedFile::create(size), *properties);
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
  require(size == physical.file->size(), CUDA_ERROR_NOT_SUPPORTED);
  require(!anyMappingIn({address, size}));
  const rt::Allocation allocation{rt::MemoryKind::Mapped, deviceAt(physical.properties.location),
                                  address, size, backingOf({address, size})};
  state().mappings[address] = {share(physical), physical.file->mapAt(allocation.host),
                               memory().adopt(allocation, rt::Permission::None)};
}

void cuMemUnmap(CUdeviceptr address, size_t size) {
  backingOf({address, size});
  drainAllContexts();
  for (const rt::Allocation& mapping : mappingsIn({address, size}))
    state().mappings.erase(mapping.address);
}

void cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* rights, size_t count) {
  require(rights != nullptr && count != 0 && memory().hostBytes(address, size) != nullptr);
  for (const rt::Allocation& mapping : mappingsIn({address, size})) {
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
  *static_cast<int*>(result) = physical.file->duplicate();
}

void cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* result, void* shared,
                                    CUmemAllocationHandleType type) {
  const CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE, selectedDevice()};
  requireFileDescriptors(type);
  auto file = SharedFile::import(shared);
  require(result && file->size() != 0 && isGranular(file->size()));
  *result = addPhysical(std::move(file), {CU_MEM_ALLOCATION_TYPE_PINNED, type, location});
}

} // namespace vgpu::driver
