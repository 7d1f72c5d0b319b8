// The memory of a group of devices that share one address space.
#pragma once

#include "runtime/arena.h"
#include "vm/address_map.h"

#include <array>
#include <bitset>
#include <memory>
#include <mutex>
#include <string>

namespace vgpu::rt {

class Instruments;

constexpr unsigned kMaxDevices = 16;

enum class MemoryKind : uint8_t {
  Device,     ///< The host cannot touch it.
  Pinned,     ///< At the same address for the host and every device.
  Managed,    ///< The same, under other rules of the API.
  Registered, ///< The program's own memory.
  Mapped,     ///< Part of a Reservation. No device can touch it until it is given access.
};

enum class Permission : uint8_t { None, Read, ReadWrite };

struct Allocation {
  MemoryKind kind = MemoryKind::Device;
  unsigned device = 0;
  uint64_t address = 0, size = 0;
  std::byte* host = nullptr;

  bool onDevice() const { return kind == MemoryKind::Device || kind == MemoryKind::Mapped; }
  uint64_t end() const { return address + size; }
};

/// Frees its allocation when the last copy goes. The Memory must outlive it.
using Lease = std::shared_ptr<const Allocation>;

/// Device addresses with host memory behind them, of which kernels see only what is adopted.
struct Reservation {
  Span addresses, backing;
};

/// Safe to share between threads.
class Memory {
public:
  struct Request {
    uint64_t size = 0;
    MemoryKind kind = MemoryKind::Device;
    unsigned device = 0;
    std::string name; ///< For diagnostics, such as "buffer 'x'".
    uint64_t alignment = FreeList::kGranule;
    bool zeroed = false; ///< Otherwise it may hold what was there before, as on a card.
    Permission permission = Permission::ReadWrite;
  };

  Memory(unsigned devices, uint64_t bytesPerDevice);

  /// They hear of every allocation that comes or goes.
  void listen(const Instruments& instruments) { instruments_ = &instruments; }

  Lease allocate(const Request& request);
  /// Adds Registered or Mapped memory, whose bytes stay the caller's.
  Lease adopt(const Allocation& allocation, Permission permission);
  std::shared_ptr<const Reservation> reserve(uint64_t size, uint64_t alignment);

  /// The allocation that holds the address.
  std::optional<Allocation> find(uint64_t address) const;
  /// The same by the host's address of its bytes, while there are instruments.
  std::optional<Allocation> findByHost(const std::byte* host) const;
  /// The host's address of bytes that lie in one allocation, or in mappings that touch; or null.
  std::byte* hostBytes(uint64_t address, uint64_t size) const;
  /// Where Device and Mapped memory lie.
  Span deviceAddresses() const { return addresses_.whole(); }
  uint64_t usedBytes(unsigned device) const;

  /// Copies Device memory to `host`, which stays the caller's, and serves it from there. Nothing
  /// may be using it.
  void move(uint64_t address, std::byte* host);

  /// What kernels on `device` may do with the allocation that starts at `address`.
  Permission permission(uint64_t address, unsigned device) const;
  void permit(uint64_t address, unsigned device, Permission permission);
  /// Whether kernels on `device` may touch the Device memory of `peer`.
  bool reaches(unsigned device, unsigned peer) const;
  void setReach(unsigned device, unsigned peer, bool reaches);

  vm::AddressMap& visibleTo(unsigned device) { return devices_[device].visible; }

private:
  struct Entry {
    Allocation allocation;
    std::string name;
    Span addresses, backing; ///< What goes back when it is freed.
    std::array<Permission, kMaxDevices> permissions{};
  };
  struct Device {
    vm::AddressMap visible;
    uint64_t usedBytes = 0;
    std::bitset<kMaxDevices> reachedBy;
  };

  Lease publish(Entry entry, Permission permission, bool zeroed = false);
  void show(Entry& entry, unsigned device, Permission permission);
  void free(uint64_t address);
  const Entry* entryAt(uint64_t address) const;
  Arena& arenaFor(uint64_t size);

  mutable std::mutex mutex_;
  uint64_t bytesPerDevice_;
  std::vector<Device> devices_;
  AddressSpace addresses_;
  Arena small_{false}, large_{true};
  std::map<uint64_t, Entry> entries_;
  const Instruments* instruments_ = nullptr;
  std::map<const std::byte*, Allocation> byHost_;
};

} // namespace vgpu::rt
