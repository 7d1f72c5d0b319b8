// Where each page of managed memory would be, if it moved as it does on a card.
#pragma once

#include "runtime/memory.h"

namespace vgpu::rt {

/// Not safe to share between threads.
class Residency {
public:
  static constexpr int kHost = -1;

  void add(const Allocation& allocation);
  void remove(const Allocation& allocation) { allocations_.erase(allocation.address); }

  /// Takes the managed pages in the range to a device or to the host. Returns the bytes that moved.
  uint64_t move(uint64_t address, uint64_t end, int processor);
  /// A copy has changed the bytes, which stay where they are.
  void rewritten(uint64_t address, uint64_t end);
  /// The host's accesses cannot be watched, but a page that has changed was written by it. Takes
  /// those back, and returns their bytes. No kernel may be running.
  uint64_t findHostWrites();
  /// How much of the range is page-locked memory of the host.
  uint64_t hostBytesIn(uint64_t address, uint64_t end) const;

private:
  struct Page {
    int processor = kHost;
    uint64_t hash = 0;
  };
  struct Tracked {
    Allocation allocation;
    std::vector<Page> pages; ///< Only of managed memory.
  };

  /// Calls `use(page, its bytes)`.
  template <class Use> void forEachPage(uint64_t address, uint64_t end, Use use);

  std::map<uint64_t, Tracked> allocations_;
};

} // namespace vgpu::rt
