// What the driver knows of the memory that a program has allocated.
#pragma once

#include "runtime/driver/platform.h"

namespace vgpu::driver {

class Pool;
class SharedFile;
struct Advice;
struct Sharing;

struct Block {
  rt::Lease memory;
  const Context* owner = nullptr; ///< It is freed with this context.
  unsigned flags = 0;
  uint64_t id = 0;
  std::shared_ptr<Pool> pool;
  std::shared_ptr<Advice> advice;   ///< For managed memory, once there is any.
  std::shared_ptr<Sharing> sharing; ///< If it was exported to another process, or came from one.
  bool synchronousCopies = false;
};

Block& addBlock(const Context* owner, rt::Lease memory, unsigned flags = 0);
/// The block that starts at the address, or null. A module's variables are not blocks.
Block* blockAt(CUdeviceptr address);
/// The same, but it must exist.
const Block& blockToFree(CUdeviceptr address);
/// As Instrument::writtenOutside.
void noteWrittenOutside(CUdeviceptr address);
/// The memory is freed when the result goes.
rt::Lease removeBlock(const Block& block);
void freeBlocksOf(const Context& owner);

/// The allocation that holds the address, which must exist.
rt::Allocation allocationAt(CUdeviceptr address);
/// The device that a location names. Throws for any other kind of place.
unsigned deviceAt(const CUmemLocation& location);
rt::Permission permissionFor(CUmemAccess_flags flags);
CUmemAccess_flags flagsFor(rt::Permission permission);

// Pools.
Pool& poolOf(CUmemoryPool handle);
/// Throws unless the pool is shareable.
const SharedFile& tokenOf(const Pool& pool);
void addToPool(Pool& pool, Block& block);
/// As at each synchronisation.
void releaseUnusedPoolMemory();
void addGraphBlock(const Context& owner, const rt::Lease& memory);
void freeInOrder(CUdeviceptr address, Stream& stream);
void returnToPool(const Block& block);
CUmemoryPool poolHandle(const Block& block);

} // namespace vgpu::driver
