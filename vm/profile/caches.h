// Which sectors each SM's L1 and the device's L2 hold. The L2 keeps them from launch to launch.
#pragma once

#include "vm/profile/request.h"

#include <vector>

namespace vgpu::vm::profile {

/// Direct-mapped, for loads alone: stores pass through.
class L1Caches {
public:
  explicit L1Caches(unsigned sms) : entries_(size_t{sms} * kMostLines) {}

  /// Empties them all. Shared memory takes some of their room.
  void startLaunch(uint64_t sharedBytesPerSm);

  /// One SM's cache, by value so that a loop can keep it in registers.
  struct View {
    uint32_t* entries;
    uint64_t mask, launch;

    /// Returns the sectors that were not there.
    unsigned load(uint64_t line, unsigned sectors) const {
      uint32_t& entry = entries[(line + line / kMostLines * 0x2c9) & mask];
      const uint32_t tag = (line + launch) * 0x9e37'79b9'7f4a'7c15 >> 32 & ~kSectorBits;
      const unsigned held = (entry ^ tag) <= kSectorBits ? entry ^ tag : 0;
      entry = tag | held | sectors;
      return sectors & ~held;
    }
  };
  View of(unsigned sm) { return {&entries_[sm * kMostLines], mask_, launch_}; }

private:
  static constexpr uint64_t kMostLines = 2048;
  static constexpr uint32_t kSectorBits = 0xf;

  std::vector<uint32_t>
      entries_; // A hash of a line and the launch that loaded it, and its sectors.
  uint64_t launch_ = 0, mask_ = 0;
};

/// Holds pages of 64 sectors, and evicts the one that came first.
class L2Cache {
public:
  static constexpr uint64_t kPageBytes = 64 * kSectorBytes;

  /// Of one launch, in sectors.
  struct Traffic {
    uint64_t read = 0, written = 0;
    /// First uses while there is room. These hit if the copy that brought the data left it here.
    uint64_t presumed = 0;

    /// A launch that overflows the cache pushes out what the copy left.
    uint64_t total() const { return read + written + std::min(presumed, read); }
  };

  explicit L2Cache(uint64_t bytes);

  void startLaunch();
  /// Both return how many sectors DRAM had to move.
  unsigned load(uint64_t line, unsigned sectors) { return fetch(pageOf(line), line, sectors); }
  /// A sector that is written in part must be read first.
  unsigned store(uint64_t line, unsigned sectors, bool whole);

  Traffic traffic;
  /// The pages that the launch has used, as runs of addresses in no order, perhaps some twice.
  const std::vector<std::pair<uint64_t, uint64_t>>& touched() const { return touched_; }

private:
  struct Page {
    uint64_t number = UINT64_MAX;
    uint64_t present = 0, dirty = 0;
    uint32_t launch = 0;
    uint32_t next = UINT32_MAX; // In its bucket.
  };
  static constexpr uint64_t kPageLines = kPageBytes / kLineBytes;

  static uint64_t bitsOf(uint64_t line, unsigned sectors) {
    return uint64_t{sectors} << line % kPageLines * 4;
  }
  Page& pageOf(uint64_t line) {
    return last_->number == line / kPageLines ? *last_ : *(last_ = &find(line / kPageLines));
  }
  unsigned fetch(Page& page, uint64_t line, unsigned sectors) {
    return (bitsOf(line, sectors) & ~page.present) == 0 ? 0 : miss(page, line, sectors);
  }
  unsigned miss(Page& page, uint64_t line, unsigned sectors);
  Page& find(uint64_t number);
  uint32_t& bucketOf(uint64_t number);
  uint32_t insert(uint64_t number);
  void noteTouched(uint64_t number);

  std::vector<Page> pages_;
  std::vector<uint32_t> buckets_;
  Page nowhere_;
  Page* last_ = &nowhere_;
  uint64_t inserted_ = 0;
  uint32_t launch_ = 0;
  std::vector<std::pair<uint64_t, uint64_t>> touched_;
  size_t compactAt_ = 0;
};

struct Caches {
  L1Caches l1;
  L2Cache l2;
};

/// Sorts runs of addresses, and joins those that touch.
void compact(std::vector<std::pair<uint64_t, uint64_t>>& runs);

} // namespace vgpu::vm::profile
