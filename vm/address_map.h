// The global memory that kernels may touch.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <shared_mutex>
#include <string>

namespace vgpu::vm {

struct Region {
  uint64_t address = 0; ///< As kernels see it.
  uint64_t size = 0;
  /// The bytes. They must stay mapped until every launch that ran beside the region has ended,
  /// and `host` and `address` must be equal modulo 16. A widened load may read on to the next
  /// multiple of 16.
  std::byte* host = nullptr;
  bool writable = true;
  std::string name; ///< For messages, such as "buffer 'x'". May be empty.
};

/// Regions may come and go while kernels run.
class AddressMap {
public:
  /// It must overlap no other.
  void insert(Region region);
  void erase(uint64_t address);
  /// The region that holds the address.
  std::optional<Region> find(uint64_t address) const;
  std::optional<Region> nearest(uint64_t address) const;
  /// Changes when a region goes, which outdates what was found before.
  uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

private:
  mutable std::shared_mutex mutex_;
  std::map<uint64_t, Region> regions_;
  std::atomic<uint64_t> generation_ = 0;
};

} // namespace vgpu::vm
