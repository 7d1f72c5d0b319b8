#include "vm/address_map.h"

#include <mutex>

namespace vgpu::vm {

void AddressMap::insert(Region region) {
  const std::unique_lock lock(mutex_);
  const uint64_t address = region.address;
  regions_.insert_or_assign(address, std::move(region));
}

void AddressMap::erase(uint64_t address) {
  const std::unique_lock lock(mutex_);
  regions_.erase(address);
  generation_.fetch_add(1, std::memory_order_release);
}

std::optional<Region> AddressMap::find(uint64_t address) const {
  const std::shared_lock lock(mutex_);
  const auto above = regions_.upper_bound(address);
  if (above == regions_.begin())
    return std::nullopt;
  const Region& region = std::prev(above)->second;
  if (address - region.address >= region.size)
    return std::nullopt;
  return region;
}

std::optional<Region> AddressMap::nearest(uint64_t address) const {
  const std::shared_lock lock(mutex_);
  if (regions_.empty())
    return std::nullopt;
  const auto above = regions_.upper_bound(address);
  if (above == regions_.begin())
    return above->second;
  const Region& below = std::prev(above)->second;
  const uint64_t end = below.address + below.size;
  if (above == regions_.end() || address < end || address - end <= above->first - address)
    return below;
  return above->second;
}

} // namespace vgpu::vm
