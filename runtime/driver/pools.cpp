// Stream-ordered allocation. Pools keep accounts and access rights; the memory is the device's.
#include "runtime/driver/allocations.h"
#include "runtime/driver/capture.h"
#include "runtime/driver/shared_file.h"

#include <set>

namespace vgpu::driver {

class Pool final : public Object {
public:
  using Handle = CUmemoryPool;

  /// A card's pools grow in steps of this size.
  static constexpr uint64_t kStep = 32 * rt::kMB;

  void add(Block& block) {
    block.pool = share(*this);
    addresses.insert(block.memory->address);
    used += block.memory->size;
    usedHigh = std::max(usedHigh, used);
    reserved = std::max(reserved, rt::roundUp(used, kStep));
    reservedHigh = std::max(reservedHigh, reserved);
  }

  void trimTo(uint64_t kept) {
    reserved = rt::roundUp(std::max(used, std::min(reserved, kept)), kStep);
  }

  rt::MemoryKind kind = rt::MemoryKind::Device;
  unsigned device = 0;
  bool isDefault = false;
  /// An empty file by which other processes know the pool, if it is shareable. Each allocation
  /// is shared through a file of its own.
  std::shared_ptr<SharedFile> token;
  uint64_t maxBytes = 0; ///< 0 for no limit.
  uint64_t releaseThreshold = 0;
  uint64_t used = 0, usedHigh = 0, reserved = 0, reservedHigh = 0;
  std::array<int, 3> reusePolicies{1, 1, 1};
  std::map<unsigned, rt::Permission> peers;
  std::set<CUdeviceptr> addresses;
};

namespace {

/// The pools for one kind of memory on one device.
struct Place {
  std::shared_ptr<Pool> standard, current;
  std::shared_ptr<Pool> graphs = std::make_shared<Pool>();
};

Place& placeOf(unsigned device, rt::MemoryKind kind = rt::MemoryKind::Device) {
  static auto& places = *new std::map<std::pair<unsigned, rt::MemoryKind>, Place>;
  Place& place = places[{device, kind}];
  if (!place.standard) {
    place.current = place.standard = share(create<Pool>());
    place.standard->kind = kind;
    place.standard->device = device;
    place.standard->isDefault = true;
    place.graphs->releaseThreshold = UINT64_MAX;
  }
  return place;
}

Place& placeOf(const CUmemLocation& location, CUmemAllocationType type) {
  const bool onDevice = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  const unsigned device = onDevice ? deviceAt(location) : 0;
  if (type == CU_MEM_ALLOCATION_TYPE_MANAGED)
    return placeOf(device, rt::MemoryKind::Managed);
  require(type == CU_MEM_ALLOCATION_TYPE_PINNED && location.type != CU_MEM_LOCATION_TYPE_INVALID);
  return placeOf(device, onDevice ? rt::MemoryKind::Device : rt::MemoryKind::Pinned);
}

/// Those that have had memory back since the last synchronisation.
std::set<std::shared_ptr<Pool>>& poolsToTrim() {
  static auto& pools = *new std::set<std::shared_ptr<Pool>>;
  return pools;
}

void makeCurrent(Place& place, CUmemoryPool handle) {
  Pool& pool = poolOf(handle);
  require(&placeOf(pool.device, pool.kind) == &place);
  place.current = share(pool);
}

CUdeviceptr allocateInOrder(Pool& pool, size_t bytes, Stream& stream) {
  if (bytes == 0)
    return 0;
  if (stream.capture) {
    Allocate allocation = makeAllocate(pool.device, bytes, {});
    const CUdeviceptr address = allocation.memory->address;
    submit(stream, {std::move(allocation)});
    return address;
  }
  refuseUnsafeCall();
  require(pool.maxBytes == 0 || bytes <= pool.maxBytes - pool.used, CUDA_ERROR_OUT_OF_MEMORY);
  const auto kept = share(pool);
  const auto context = stream.context;
  // Memory whose release is still queued would be reused on a card. Here we wait for it.
  if (bytes > model().memoryBytes - memory().usedBytes(pool.device))
    context->drain();
  Block& block = addBlock(
      context.get(), memory().allocate({.size = bytes, .kind = pool.kind, .device = pool.device}));
  pool.add(block);
  for (const auto& [peer, permission] : pool.peers)
    memory().permit(block.memory->address, peer, permission);
  return block.memory->address;
}

int* reusePolicy(Pool& pool, CUmemPool_attribute which) {
  const size_t index = which - CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES;
  return index < pool.reusePolicies.size() ? &pool.reusePolicies[index] : nullptr;
}

uint64_t& counter(Pool& pool, CUmemPool_attribute which) {
  switch (which) {
  case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
    return pool.releaseThreshold;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
    return pool.reserved;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
    return pool.reservedHigh;
  case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
    return pool.used;
  case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
    return pool.usedHigh;
  default:
    fail(CUDA_ERROR_INVALID_VALUE);
  }
}

void setCounter(Pool& pool, CUmemPool_attribute which, const void* value) {
  const uint64_t number = given(static_cast<const uint64_t*>(value));
  if (which == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
    pool.releaseThreshold = number;
    return;
  }
  // A high-water mark can only be reset.
  const bool ofUse = which == CU_MEMPOOL_ATTR_USED_MEM_HIGH;
  require(number == 0 && (ofUse || which == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH));
  counter(pool, which) = ofUse ? pool.used : pool.reserved;
}

/// A card counts all that it has set aside for graphs as used.
CUmemPool_attribute poolAttribute(CUgraphMem_attribute which) {
  require(which <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
  const bool high =
      which == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || which == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH;
  return high ? CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH : CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
}

Pool& graphPool(CUdevice device) { return *placeOf(checkedDevice(device)).graphs; }

} // namespace

Pool& poolOf(CUmemoryPool handle) { return find<Pool>(handle, CUDA_ERROR_INVALID_VALUE); }

const SharedFile& tokenOf(const Pool& pool) { return given(pool.token.get()); }

void addToPool(Pool& pool, Block& block) { pool.add(block); }

void releaseUnusedPoolMemory() {
  for (const auto& pool : std::exchange(poolsToTrim(), {}))
    pool->trimTo(pool->releaseThreshold);
}

Allocate makeAllocate(unsigned device, size_t bytes, std::span<const CUmemAccessDesc> access) {
  require(bytes != 0);
  Allocate allocation{memory().allocate({.size = bytes, .device = device}),
                      {access.begin(), access.end()}};
  for (const CUmemAccessDesc& right : access)
    memory().permit(allocation.memory->address, deviceAt(right.location),
                    permissionFor(right.flags));
  return allocation;
}

void addGraphBlock(const Context& owner, const rt::Lease& memory) {
  graphPool(memory->device).add(addBlock(&owner, memory));
}

void freeInOrder(CUdeviceptr address, Stream& stream) {
  const Block& block = blockToFree(address);
  require(block.pool || block.memory->kind != rt::MemoryKind::Managed, CUDA_ERROR_NOT_SUPPORTED);
  require(block.pool || block.memory->kind == rt::MemoryKind::Device);
  stream.enqueue({.run = [kept = block.memory] {}});
  removeBlock(block);
}

void returnToPool(const Block& block) {
  if (Pool* pool = block.pool.get()) {
    pool->used -= block.memory->size;
    pool->addresses.erase(block.memory->address);
    poolsToTrim().insert(block.pool);
  }
}

CUmemoryPool poolHandle(const Block& block) {
  return block.pool && tryFind<Pool>(handleOf(*block.pool)) ? handleOf(*block.pool) : nullptr;
}

void cuMemAllocFromPoolAsync(CUdeviceptr* result, size_t bytes, CUmemoryPool pool,
                             CUstream stream) {
  given(result) = 0;
  *result = allocateInOrder(poolOf(pool), bytes, streamOf(stream));
}

void cuMemAllocAsync(CUdeviceptr* result, size_t bytes, CUstream stream) {
  const Pool& pool = *placeOf(streamOf(stream).context->device).current;
  driver::cuMemAllocFromPoolAsync(result, bytes, handleOf(pool), stream);
}

void cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  Stream& stream = streamOf(handle);
  if (address == 0)
    return;
  const rt::Allocation allocation = allocationAt(address);
  require(allocation.address == address);
  // A graph can free only what a graph allocates, and that has no block until it is launched.
  const Block* block = blockAt(address);
  if (stream.capture)
    require(!block || block->pool.get() == &graphPool(allocation.device));
  else
    refuseUnsafeCall();
  submit(stream, {Free{address}});
}

void cuMemPoolCreate(CUmemoryPool* result, const CUmemPoolProps* properties) {
  require(result && properties);
  const Pool& like = *placeOf(properties->location, properties->allocType).standard;
  Pool& pool = create<Pool>();
  pool.kind = like.kind;
  pool.device = like.device;
  pool.maxBytes = properties->maxSize;
  if (properties->handleTypes != CU_MEM_HANDLE_TYPE_NONE)
    pool.token = SharedFile::create(0);
  *result = handleOf(pool);
}

void cuMemPoolDestroy(CUmemoryPool handle) {
  const Pool& pool = poolOf(handle);
  require(!pool.isDefault);
  if (Place& place = placeOf(pool.device, pool.kind); place.current.get() == &pool)
    place.current = place.standard;
  retire(pool);
}

void cuMemPoolExportToShareableHandle(void* result, CUmemoryPool pool,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  requireFileDescriptors(type);
  require(result != nullptr && flags == 0);
  *static_cast<int*>(result) = tokenOf(poolOf(pool)).duplicate();
}

void cuMemPoolImportFromShareableHandle(CUmemoryPool* result, void* shared,
                                        CUmemAllocationHandleType type, unsigned long long flags) {
  requireFileDescriptors(type);
  require(flags == 0);
  const CUmemPoolProps properties{CU_MEM_ALLOCATION_TYPE_PINNED,
                                  CU_MEM_HANDLE_TYPE_NONE,
                                  {CU_MEM_LOCATION_TYPE_DEVICE, selectedDevice()}};
  std::shared_ptr<SharedFile> token = SharedFile::import(shared);
  driver::cuMemPoolCreate(result, &properties);
  poolOf(*result).token = std::move(token);
}

void cuMemPoolTrimTo(CUmemoryPool pool, size_t kept) { poolOf(pool).trimTo(kept); }

void cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute which, void* value) {
  Pool& pool = poolOf(handle);
  if (const int* policy = reusePolicy(pool, which))
    given(static_cast<int*>(value)) = *policy;
  else
    given(static_cast<uint64_t*>(value)) = counter(pool, which);
}

void cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute which, void* value) {
  Pool& pool = poolOf(handle);
  if (int* policy = reusePolicy(pool, which))
    *policy = given(static_cast<const int*>(value));
  else
    setCounter(pool, which, value);
}

void cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* rights, size_t count) {
  Pool& pool = poolOf(handle);
  require(rights || count == 0);
  for (const CUmemAccessDesc& right : std::span(rights, count)) {
    const unsigned device = deviceAt(right.location);
    const rt::Permission permission = permissionFor(right.flags);
    require(device != pool.device || permission == rt::Permission::ReadWrite,
            CUDA_ERROR_INVALID_DEVICE);
    pool.peers[device] = permission;
    for (const CUdeviceptr address : pool.addresses)
      memory().permit(address, device, permission);
  }
}

void cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool handle, CUmemLocation* location) {
  const Pool& pool = poolOf(handle);
  const unsigned device = deviceAt(given(location));
  if (const auto peer = pool.peers.find(device); peer != pool.peers.end())
    given(flags) = flagsFor(peer->second);
  else
    given(flags) =
        flagsFor(device == pool.device ? rt::Permission::ReadWrite : rt::Permission::None);
}

void cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  given(pool) = handleOf(*placeOf(checkedDevice(device)).standard);
}

void cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  given(pool) = handleOf(*placeOf(checkedDevice(device)).current);
}

void cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  makeCurrent(placeOf(checkedDevice(device)), pool);
}

void cuMemGetDefaultMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  given(pool) = handleOf(*placeOf(given(location), type).standard);
}

void cuMemGetMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  given(pool) = handleOf(*placeOf(given(location), type).current);
}

void cuMemSetMemPool(CUmemLocation* location, CUmemAllocationType type, CUmemoryPool pool) {
  makeCurrent(placeOf(given(location), type), pool);
}

void cuDeviceGraphMemTrim(CUdevice device) { graphPool(device).trimTo(0); }

void cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute which, void* value) {
  given(static_cast<uint64_t*>(value)) = counter(graphPool(device), poolAttribute(which));
}

void cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute which, void* value) {
  setCounter(graphPool(device), poolAttribute(which), value);
}

} // namespace vgpu::driver
