#include "runtime/memory.h"

#include "runtime/instruments.h"
#include "runtime/model.h"
#include "runtime/status.h"

#include <algorithm>
#include <utility>

namespace vgpu::rt {
namespace {

/// Leaves room for gaps, for freed addresses to rest, and for reservations.
constexpr uint64_t kAddressesPerByte = 4;
constexpr uint64_t kHugePage = 2 * kMB, kPage = 4 * kKB;

std::byte* bytesAt(Span span) { return reinterpret_cast<std::byte*>(span.start); }

} // namespace

Memory::Memory(unsigned devices, uint64_t bytesPerDevice)
    : bytesPerDevice_(bytesPerDevice), devices_(devices),
      addresses_(devices * bytesPerDevice * kAddressesPerByte) {
  for (unsigned device = 0; device < devices; ++device)
    devices_[device].reachedBy.set(device);
}

Arena& Memory::arenaFor(uint64_t size) { return size < kHugePage ? small_ : large_; }

Lease Memory::allocate(const Request& request) {
  const bool onDevice = request.kind == MemoryKind::Device;
  std::unique_lock lock(mutex_);
  const uint64_t available = bytesPerDevice_ - (onDevice ? devices_[request.device].usedBytes : 0);
  if (request.size > available) {
    throw Failure(Status::OutOfMemory, text("cannot allocate ", request.size,
                                            " bytes: the device has ", available, " left"));
  }

  // The extra granule is the gap behind memory that kernels see at its host address.
  const uint64_t extent = roundUp(request.size, FreeList::kGranule) + FreeList::kGranule;
  // A card starts large allocations on a page, and Taichi counts on it.
  constexpr uint64_t kLarge = uint64_t{1} << 20;
  const uint64_t alignment = request.size >= (onDevice ? kLarge : kPage) ? kPage : 1;
  Entry entry{.name = request.name};
  entry.backing = arenaFor(extent).take(extent, std::max(alignment, request.alignment));
  if (onDevice) {
    try {
      entry.addresses = addresses_.take(request.size, std::max(alignment, request.alignment));
    } catch (const Failure&) {
      arenaFor(extent).giveBack(entry.backing);
      throw;
    }
    devices_[request.device].usedBytes += request.size;
  }
  if (request.zeroed)
    Arena::clear({entry.backing.start, request.size});
  entry.allocation = {request.kind, request.device,
                      onDevice ? entry.addresses.start : entry.backing.start, request.size,
                      bytesAt(entry.backing)};
  return publish(std::move(entry), request.permission, request.zeroed);
}

Lease Memory::adopt(const Allocation& allocation, Permission permission) {
  const std::lock_guard lock(mutex_);
  const auto next = entries_.lower_bound(allocation.address);
  if (entryAt(allocation.address) || (next != entries_.end() && next->first < allocation.end()))
    throw Failure(Status::AlreadyRegistered, "");
  return publish({.allocation = allocation}, permission);
}

Lease Memory::publish(Entry entry, Permission permission, bool zeroed) {
  const Allocation allocation = entry.allocation;
  Entry& stored = entries_.emplace(allocation.address, std::move(entry)).first->second;
  for (unsigned device = 0; device < devices_.size(); ++device) {
    if (allocation.kind != MemoryKind::Device || devices_[allocation.device].reachedBy[device])
      show(stored, device, permission);
  }
  if (instruments_) {
    for (const auto& instrument : instruments_->all()) {
      byHost_[allocation.host] = allocation;
      instrument->allocated(allocation, stored.name, zeroed);
    }
  }
  return {&stored.allocation, [this](const Allocation* freed) { free(freed->address); }};
}

void Memory::show(Entry& entry, unsigned device, Permission permission) {
  const Allocation& allocation = entry.allocation;
  vm::AddressMap& visible = devices_[device].visible;
  if (std::exchange(entry.permissions[device], permission) != Permission::None)
    visible.erase(allocation.address);
  if (permission == Permission::None)
    return;
  visible.insert({.address = allocation.address,
                  .size = allocation.size,
                  .host = allocation.host,
                  .writable = permission == Permission::ReadWrite,
                  .name = entry.name});
}

void Memory::free(uint64_t address) {
  const std::lock_guard lock(mutex_);
  const auto node = entries_.extract(address);
  Entry& entry = node.mapped();
  for (unsigned device = 0; device < devices_.size(); ++device)
    show(entry, device, Permission::None);
  byHost_.erase(entry.allocation.host);
  if (instruments_) {
    for (const auto& instrument : instruments_->all())
      instrument->freed(entry.allocation);
  }
  if (entry.backing.size != 0)
    arenaFor(entry.backing.size).giveBack(entry.backing);
  if (entry.allocation.kind == MemoryKind::Device) {
    addresses_.giveBack(entry.addresses);
    devices_[entry.allocation.device].usedBytes -= entry.allocation.size;
  }
}

std::shared_ptr<const Reservation> Memory::reserve(uint64_t size, uint64_t alignment) {
  const std::lock_guard lock(mutex_);
  const Span addresses = addresses_.take(size, alignment);
  const Span backing = large_.take(size, kHugePage);
  return {new Reservation{{addresses.start, size}, backing},
          [this, addresses](const Reservation* reservation) {
            const std::lock_guard lock(mutex_);
            addresses_.giveBack(addresses);
            large_.giveBack(reservation->backing);
            delete reservation;
          }};
}

const Memory::Entry* Memory::entryAt(uint64_t address) const {
  const auto above = entries_.upper_bound(address);
  if (above == entries_.begin())
    return nullptr;
  const Entry& entry = std::prev(above)->second;
  return address < entry.allocation.end() ? &entry : nullptr;
}

std::optional<Allocation> Memory::find(uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const Entry* entry = entryAt(address);
  return entry ? std::optional(entry->allocation) : std::nullopt;
}

std::optional<Allocation> Memory::findByHost(const std::byte* host) const {
  const std::lock_guard lock(mutex_);
  const auto above = byHost_.upper_bound(host);
  if (above == byHost_.begin())
    return std::nullopt;
  const Allocation& allocation = std::prev(above)->second;
  return host < allocation.host + allocation.size ? std::optional(allocation) : std::nullopt;
}

std::byte* Memory::hostBytes(uint64_t address, uint64_t size) const {
  const std::lock_guard lock(mutex_);
  const Entry* first = entryAt(address);
  // Only mappings and registered memory can touch, and then their bytes do too.
  for (const Entry* entry = first; entry; entry = entryAt(entry->allocation.end())) {
    if (size <= entry->allocation.end() - address)
      return first->allocation.host + (address - first->allocation.address);
  }
  return nullptr;
}

uint64_t Memory::usedBytes(unsigned device) const {
  const std::lock_guard lock(mutex_);
  return devices_[device].usedBytes;
}

void Memory::move(uint64_t address, std::byte* host) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_.at(address);
  const std::byte* before = std::exchange(entry.allocation.host, host);
  std::copy_n(before, entry.allocation.size, host);
  Arena::clear(entry.backing);
  if (byHost_.erase(before) != 0)
    byHost_[host] = entry.allocation;
  for (unsigned device = 0; device < devices_.size(); ++device)
    show(entry, device, entry.permissions[device]);
}

Permission Memory::permission(uint64_t address, unsigned device) const {
  const std::lock_guard lock(mutex_);
  return entries_.at(address).permissions[device];
}

void Memory::permit(uint64_t address, unsigned device, Permission permission) {
  const std::lock_guard lock(mutex_);
  show(entries_.at(address), device, permission);
}

bool Memory::reaches(unsigned device, unsigned peer) const {
  const std::lock_guard lock(mutex_);
  return devices_[peer].reachedBy[device];
}

void Memory::setReach(unsigned device, unsigned peer, bool reaches) {
  const std::lock_guard lock(mutex_);
  devices_[peer].reachedBy[device] = reaches;
  for (auto& [address, entry] : entries_) {
    const Allocation& allocation = entry.allocation;
    if (allocation.kind == MemoryKind::Device && allocation.device == peer)
      show(entry, device, reaches ? entry.permissions[peer] : Permission::None);
  }
}

} // namespace vgpu::rt
