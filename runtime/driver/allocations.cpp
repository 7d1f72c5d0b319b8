// Device, pinned, registered and managed memory, and what a pointer's attributes are.
#include "runtime/driver/allocations.h"

#include "runtime/driver/capture.h"
#include "runtime/driver/console.h"

#include <unistd.h>

#include <unordered_map>

namespace vgpu::driver {
namespace {

using rt::MemoryKind;

constexpr size_t kPitchAlignment = 512;

std::unordered_map<CUdeviceptr, Block>& blocks() {
  static auto& byAddress = *new std::unordered_map<CUdeviceptr, Block>;
  return byAddress;
}

uint64_t hostMemoryBytes() {
  static const uint64_t bytes = uint64_t(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  return bytes;
}

CUdeviceptr allocate(MemoryKind kind, size_t bytes, unsigned flags = 0) {
  Context& context = currentContext();
  refuseUnsafeCall();
  // The runtime API allows an empty allocation, which is a null pointer.
  require(bytes != 0 || caller() == Caller::Runtime);
  if (bytes == 0)
    return 0;
  rt::Lease lease = memory().allocate({.size = bytes, .kind = kind, .device = context.device});
  if (std::max(bytes, memory().usedBytes(context.device)) > hostMemoryBytes()) {
    say(text("the program has allocated more than the ", hostMemoryBytes() / rt::kMB,
             " MB that this machine has; the system will end it if it uses them all"));
  }
  return addBlock(&context, std::move(lease), flags).memory->address;
}

/// As on a card, freeing first waits for the work that may be using the memory.
void free(CUdeviceptr address, std::initializer_list<MemoryKind> kinds) {
  const auto context = share(currentContext());
  refuseUnsafeCall();
  if (address == 0)
    return;
  const auto freeable = [&]() -> const Block& {
    const Block& block = blockToFree(address);
    require(std::ranges::find(kinds, block.pool ? MemoryKind::Device : block.memory->kind) !=
            kinds.end());
    return block;
  };
  const rt::Allocation allocation = *freeable().memory;
  for (const auto& other : std::vector(platform().activeContexts)) {
    if (!allocation.onDevice() || memory().reaches(other->device, allocation.device))
      other->drain();
  }
  context->observe();
  removeBlock(freeable());
}

template <class T> void store(void* result, T value) {
  std::ranges::copy(std::as_bytes(std::span(&value, 1)), static_cast<std::byte*>(result));
}

CUcontext ownerOf(const Block* block) {
  if (block)
    return block->owner && !block->pool ? handleOf(*block->owner) : nullptr;
  CUcontext current = nullptr;
  driver::cuCtxGetCurrent(&current);
  return current;
}

/// With no allocation, the attribute gets the value that says so.
void describePointer(void* result, CUpointer_attribute which, CUdeviceptr address,
                     const std::optional<rt::Allocation>& found) {
  constexpr int kNoDevice = -2;
  require(result != nullptr);
  const rt::Allocation allocation = found.value_or(rt::Allocation{});
  const Block* block = found ? blockAt(allocation.address) : nullptr;
  const bool managed = allocation.kind == MemoryKind::Managed;
  switch (which) {
  case CU_POINTER_ATTRIBUTE_CONTEXT:
    return store(result, found ? ownerOf(block) : nullptr);
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    if (!found)
      return store(result, 0U);
    return store(result,
                 allocation.onDevice() || managed ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
  case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    return store<CUdeviceptr>(result, found ? address : 0);
  case CU_POINTER_ATTRIBUTE_HOST_POINTER:
    return store<CUdeviceptr>(result, found && allocation.onDevice() ? 0 : address);
  case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    return store<unsigned>(result, block && block->synchronousCopies);
  case CU_POINTER_ATTRIBUTE_BUFFER_ID:
  case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
    return store<uint64_t>(result, block ? block->id : allocation.address);
  case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    return store<unsigned>(result, managed);
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    return store(result, found ? static_cast<int>(allocation.device) : kNoDevice);
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
  case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
    return store(result, allocation.address);
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
  case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
    return store(result, allocation.size);
  case CU_POINTER_ATTRIBUTE_MAPPED:
    return store<unsigned>(result, found.has_value());
  case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
    return store(result, flagsFor(found ? memory().permission(allocation.address, selectedDevice())
                                        : rt::Permission::None));
  case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
    return store(result, block ? poolHandle(*block) : nullptr);
  case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    return store<unsigned>(result, block && !block->pool && allocation.kind == MemoryKind::Device);
  case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
  case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
  case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
    return store(result, 0U);
  default:
    fail(CUDA_ERROR_INVALID_VALUE);
  }
}

} // namespace

Block& addBlock(const Context* owner, rt::Lease memory, unsigned flags) {
  const CUdeviceptr address = memory->address;
  return blocks()[address] = {std::move(memory), owner, flags, nextId()};
}

Block* blockAt(CUdeviceptr address) {
  const auto found = blocks().find(address);
  return found == blocks().end() ? nullptr : &found->second;
}

const Block& blockToFree(CUdeviceptr address) {
  const Block* block = blockAt(address);
  if (!block) {
    for (const auto& instrument : instruments().all())
      instrument->freeRefused(address);
  }
  return given(block);
}

void noteWrittenOutside(CUdeviceptr address) {
  for (const auto& instrument : instruments().all())
    instrument->writtenOutside(address);
}

rt::Lease removeBlock(const Block& block) {
  returnToPool(block);
  return std::move(blocks().extract(block.memory->address).mapped().memory);
}

void freeBlocksOf(const Context& owner) {
  for (auto next = blocks().begin(); next != blocks().end();) {
    if (const Block& block = (next++)->second; block.owner == &owner)
      removeBlock(block);
  }
}

rt::Allocation allocationAt(CUdeviceptr address) {
  const std::optional<rt::Allocation> allocation = memory().find(address);
  require(allocation.has_value());
  return *allocation;
}

unsigned deviceAt(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  return checkedDevice(location.id);
}

rt::Permission permissionFor(CUmemAccess_flags flags) {
  if (flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    return rt::Permission::ReadWrite;
  require(flags <= CU_MEM_ACCESS_FLAGS_PROT_READ);
  return flags == CU_MEM_ACCESS_FLAGS_PROT_READ ? rt::Permission::Read : rt::Permission::None;
}

CUmemAccess_flags flagsFor(rt::Permission permission) {
  if (permission == rt::Permission::ReadWrite)
    return CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return permission == rt::Permission::Read ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                            : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

void cuMemGetInfo_v2(size_t* free, size_t* total) {
  // Programs size their work by what is free, so promise no more than the host can hold.
  const uint64_t usable = std::min(model().memoryBytes, hostMemoryBytes());
  const uint64_t used = memory().usedBytes(currentContext().device);
  setIfWanted(free, usable - std::min(used, usable));
  setIfWanted(total, model().memoryBytes);
}

void cuMemAlloc_v2(CUdeviceptr* result, size_t bytes) {
  currentContext();
  given(result) = 0;
  *result = allocate(MemoryKind::Device, bytes);
}

void cuMemAllocPitch_v2(CUdeviceptr* result, size_t* pitch, size_t width, size_t height,
                        unsigned elementBytes) {
  require(elementBytes == 4 || elementBytes == 8 || elementBytes == 16);
  given(pitch) = height == 0 ? 0 : rt::roundUp(width, kPitchAlignment);
  size_t bytes = 0;
  require(width <= model().memoryBytes && !__builtin_mul_overflow(*pitch, height, &bytes),
          CUDA_ERROR_OUT_OF_MEMORY);
  driver::cuMemAlloc_v2(result, bytes);
}

void cuMemAllocManaged(CUdeviceptr* result, size_t bytes, unsigned flags) {
  require(result != nullptr && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
  *result = allocate(MemoryKind::Managed, bytes);
  // Unlike device memory, fresh managed memory is zero on a card, and programs rely on it.
  if (*result)
    rt::Arena::clear({*result, bytes});
}

void cuMemFree_v2(CUdeviceptr address) { free(address, {MemoryKind::Device, MemoryKind::Managed}); }

void cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  currentContext();
  const std::optional<rt::Allocation> allocation = memory().find(address);
  require(allocation.has_value(), CUDA_ERROR_NOT_FOUND);
  setIfWanted(base, allocation->address);
  setIfWanted(size, allocation->size);
}

void cuMemHostAlloc(void** result, size_t bytes, unsigned flags) {
  constexpr unsigned kAllFlags =
      CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
  currentContext();
  require(flags <= kAllFlags);
  given(result) = nullptr;
  if (bytes != 0)
    *result = pointerTo(allocate(MemoryKind::Pinned, bytes, flags & ~CU_MEMHOSTALLOC_PORTABLE));
}

void cuMemAllocHost_v2(void** result, size_t bytes) { driver::cuMemHostAlloc(result, bytes, 0); }

void cuMemFreeHost(void* pointer) { free(addressOf(pointer), {MemoryKind::Pinned}); }

void cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned flags) {
  constexpr unsigned kAllFlags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                                 CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY;
  Context& context = currentContext();
  const CUdeviceptr address = addressOf(pointer);
  require(address != 0 && address + bytes > address && flags <= kAllFlags);
  const bool readOnly = (flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0;
  require(!memory().deviceAddresses().contains(address) && rt::pin({address, bytes}, !readOnly));
  const std::optional<rt::Allocation> known = memory().find(address);
  require(!known || known->kind == MemoryKind::Registered);
  addBlock(&context,
           memory().adopt({MemoryKind::Registered, context.device, address, bytes,
                           static_cast<std::byte*>(pointer)},
                          readOnly ? rt::Permission::Read : rt::Permission::ReadWrite),
           flags);
}

void cuMemHostUnregister(void* pointer) {
  require(pointer != nullptr);
  require(memory().find(addressOf(pointer)).has_value(), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  free(addressOf(pointer), {MemoryKind::Registered});
}

void cuMemHostGetDevicePointer_v2(CUdeviceptr* result, void* pointer, unsigned flags) {
  currentContext();
  const rt::Allocation allocation = allocationAt(addressOf(pointer));
  require(flags == 0 && !allocation.onDevice() && allocation.kind != MemoryKind::Managed);
  given(result) = addressOf(pointer);
}

void cuMemHostGetFlags(unsigned* flags, void* pointer) {
  currentContext();
  const rt::Allocation allocation = allocationAt(addressOf(pointer));
  require(!allocation.onDevice());
  const Block* block = blockAt(allocation.address);
  // With unified addressing all page-locked memory is mapped.
  given(flags) = (block ? block->flags : 0) | CU_MEMHOSTALLOC_DEVICEMAP;
}

void cuPointerGetAttribute(void* result, CUpointer_attribute which, CUdeviceptr address) {
  const rt::Allocation allocation = allocationAt(address);
  require(which != CU_POINTER_ATTRIBUTE_HOST_POINTER || !allocation.onDevice());
  describePointer(result, which, address, allocation);
}

void cuPointerGetAttributes(unsigned count, CUpointer_attribute* which, void** results,
                            CUdeviceptr address) {
  const std::optional<rt::Allocation> allocation = memory().find(address);
  require(which != nullptr && results != nullptr);
  for (unsigned index = 0; index < count; ++index)
    describePointer(results[index], which[index], address, allocation);
}

void cuPointerSetAttribute(const void* value, CUpointer_attribute which, CUdeviceptr address) {
  require(value != nullptr && which == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  given(blockAt(allocationAt(address).address)).synchronousCopies =
      *static_cast<const bool*>(value);
}

} // namespace vgpu::driver
