#include "runtime/profile/residency.h"

#include <llvm/Support/xxhash.h>

#include <ranges>

namespace vgpu::rt {
namespace {

/// The least that the driver moves for one fault.
constexpr uint64_t kPageBytes = uint64_t{64} * 1024;

using Bytes = llvm::ArrayRef<uint8_t>;

/// The entries that may overlap the range.
template <class Map> auto near(Map& map, uint64_t address, uint64_t end) {
  auto first = map.upper_bound(address);
  if (first != map.begin())
    --first;
  return std::ranges::subrange(first, map.upper_bound(end));
}

} // namespace

void Residency::add(const Allocation& allocation) {
  if (allocation.onDevice())
    return;
  const uint64_t managed = allocation.kind == MemoryKind::Managed ? allocation.size : 0;
  allocations_[allocation.address] = {allocation,
                                      std::vector<Page>((managed + kPageBytes - 1) / kPageBytes)};
}

template <class Use> void Residency::forEachPage(uint64_t address, uint64_t end, Use use) {
  for (auto& [start, tracked] : near(allocations_, address, end)) {
    const Allocation& allocation = tracked.allocation;
    if (address >= allocation.end())
      continue;
    const Bytes all(reinterpret_cast<const uint8_t*>(allocation.host), allocation.size);
    for (uint64_t page = (std::max(address, start) - start) / kPageBytes;
         page < tracked.pages.size() && start + page * kPageBytes < end; ++page)
      use(tracked.pages[page], all.drop_front(page * kPageBytes).take_front(kPageBytes));
  }
}

uint64_t Residency::move(uint64_t address, uint64_t end, int processor) {
  uint64_t moved = 0;
  forEachPage(address, end, [&](Page& page, Bytes bytes) {
    moved += page.processor == processor ? 0 : bytes.size();
    page = {processor, llvm::xxh3_64bits(bytes)};
  });
  return moved;
}

void Residency::rewritten(uint64_t address, uint64_t end) {
  forEachPage(address, end, [](Page& page, Bytes bytes) { page.hash = llvm::xxh3_64bits(bytes); });
}

uint64_t Residency::findHostWrites() {
  uint64_t moved = 0;
  forEachPage(0, UINT64_MAX, [&](Page& page, Bytes bytes) {
    if (page.processor == kHost || page.hash == llvm::xxh3_64bits(bytes))
      return;
    page.processor = kHost;
    moved += bytes.size();
  });
  return moved;
}

uint64_t Residency::hostBytesIn(uint64_t address, uint64_t end) const {
  uint64_t bytes = 0;
  for (const auto& [start, tracked] : near(allocations_, address, end)) {
    const uint64_t from = std::max(address, start), to = std::min(end, tracked.allocation.end());
    if (tracked.allocation.kind != MemoryKind::Managed && from < to)
      bytes += to - from;
  }
  return bytes;
}

} // namespace vgpu::rt
