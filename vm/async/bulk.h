// What bulk copies have in common, with a tensor map or without.
#pragma once

#include "vm/async/copy_queue.h"
#include "vm/isa/family.h"
#include "vm/windows.h"

namespace vgpu::vm {

/// Bulk copies move multiples of this many bytes, between addresses that are multiples of it.
constexpr unsigned kBulkUnit = 16;

/// Calls `use(destination, barrier)` for each block that a copy into shared memory reaches. A
/// multicast names them by their ranks' bits, and reaches the same offsets in each.
template <class Use>
void forEachReceiver(Warp& warp, unsigned lane, std::optional<uint32_t> multicast,
                     uint64_t destination, uint64_t barrier, Use use) {
  const auto barrierAt = [&](uint64_t address) {
    return Mbarrier(warp, lane, ptx::Space::SharedCluster, address);
  };
  if (!multicast) {
    use(destination, barrierAt(barrier));
    return;
  }
  for (const unsigned rank : Lanes{*multicast & UINT16_MAX}) {
    const uint64_t block = rank << kSharedRankShift;
    use(block | (destination & kSharedOffsetMask),
        barrierAt(block | (barrier & kSharedOffsetMask)));
  }
}

/// Adds a definition, and the same with a cache policy as its last operand.
inline void defineWithCacheHint(Family& family, Definition definition) {
  family.definitions.push_back(definition);
  definition.pattern += ".L2::cache_hint";
  definition.operands += ", u64";
  family.definitions.push_back(std::move(definition));
}

} // namespace vgpu::vm
