// The race detector's shadow of memory: for every few bytes, who touched them last.
#pragma once

#include "vm/check/clock.h"

#include <cstdlib>
#include <new>

namespace vgpu::vm::check {

/// One access. From the top: its time, its thread in the block, its site, two flags, and the bytes
/// of the cell that it touched. The time tells which block was running. Zero is no access.
struct Stamp {
  static constexpr uint64_t kBytes = 0xf;
  static constexpr uint64_t kAtomic = 0x10; ///< Towards every thread that can reach the memory.
  static constexpr uint64_t kWrites = 0x20;
  static constexpr unsigned kSiteShift = 6, kThreadShift = 22, kTimeShift = 32;
  static constexpr uint32_t kSites = 1 << (kThreadShift - kSiteShift);
  /// The time of an asynchronous copy that nobody has waited for.
  static constexpr Time kInFlight = UINT32_MAX;

  uint64_t bits = 0;

  Time time() const { return bits >> kTimeShift; }
  unsigned thread() const { return static_cast<uint32_t>(bits) >> kThreadShift; }
  unsigned site() const { return bits >> kSiteShift & (kSites - 1); }
  bool writes() const { return (bits & kWrites) != 0; }
  bool overlaps(Stamp other) const { return (bits & other.bits & kBytes) != 0; }
  /// The same access, as if made by that thread at that time.
  Stamp by(unsigned thread, Time time) const {
    return {uint64_t{time} << kTimeShift | uint64_t{thread} << kThreadShift |
            (bits & ((1U << kThreadShift) - 1))};
  }
};

struct FreeMemory {
  void operator()(void* items) const { free(items); }
};
template <class T> using ZeroedArray = std::unique_ptr<T[], FreeMemory>;

/// A large one costs memory only where it is written.
template <class T> ZeroedArray<T> zeroedArray(size_t count) {
  ZeroedArray<T> items(static_cast<T*>(calloc(count + 1, sizeof(T))));
  if (!items)
    throw std::bad_alloc();
  return items;
}

/// A cell keeps the last write and two reads that nothing orders, which is enough to show that a
/// later write races with one. An atomic leaves a recent write in place, and is kept as the first
/// read.
///
/// Cells are never cleared: a stamp from before a launch or a block is ordered by its time.
struct Cells {
  Cells(uint64_t bytes, unsigned shift)
      : shift(shift), writes(zeroedArray<Stamp>(bytes >> shift)),
        firstReads(zeroedArray<Stamp>(bytes >> shift)),
        secondReads(zeroedArray<Stamp>(bytes >> shift)) {}

  const unsigned shift; ///< A cell covers 1 << shift bytes, at most 4.
  ZeroedArray<Stamp> writes, firstReads, secondReads;
  Time latest = 0; ///< When the launch or the block that used them last ended.
};

} // namespace vgpu::vm::check
