// Asynchronous copies that a block has started. They happen as late as PTX allows, so a kernel that
// forgets to wait reads stale data here, as it may on a card.
#pragma once

#include "vm/async/mbarrier.h"
#include "vm/warp.h"

#include <algorithm>
#include <functional>
#include <vector>

namespace vgpu::vm {

/// The work of one warp's threads, in the groups that each of them has committed.
template <class Work> class GroupQueue {
public:
  /// Adds to the thread's open group.
  void add(unsigned lane, Work work) {
    // A card's queues are finite too, and a kernel that never waits must not exhaust the host.
    if (entries_.size() == kCapacity)
      finishAll();
    entries_.push_back({std::move(work), committed_[lane], lane});
  }

  void commit(LaneMask lanes) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      committed_[lane] += (lanes & detail::kLaneBits[lane]) != 0;
  }

  /// Finishes the committed groups of these threads, but for the `newest` of each.
  void wait(LaneMask lanes, uint32_t newest) {
    std::erase_if(entries_, [&](const Entry& entry) {
      const bool due = (lanes >> entry.lane & 1) && committed_[entry.lane] - entry.group > newest;
      if (due)
        entry.work();
      return due;
    });
  }

  void finishAll() {
    for (const Entry& entry : entries_)
      entry.work();
    entries_.clear();
  }

private:
  static constexpr size_t kCapacity = 8192;

  struct Entry {
    Work work;
    uint32_t group;
    unsigned lane;
  };

  std::vector<Entry> entries_;
  std::array<uint32_t, kWarpSize> committed_{};
};

/// One thread's `cp.async`: `copied` bytes, then zeros up to `size`.
struct SmallCopy {
  std::byte* to;
  const std::byte* from;
  uint32_t size, copied;

  void operator()() const {
    if (copied == 16) {
      std::memcpy(to, from, 16);
      return;
    }
    std::fill(std::copy_n(from, copied, to), to + size, std::byte{0});
  }
};

class CopyQueue : public BlockExtension {
public:
  using Work = std::function<void()>;

  static CopyQueue& of(Warp& warp) { return warp.extension<CopyQueue>(); }
  static GroupQueue<SmallCopy>& small(Warp& warp) { return of(warp).warps_[warp.index()].small; }
  static GroupQueue<Work>& bulk(Warp& warp) { return of(warp).warps_[warp.index()].bulk; }

  /// Adds work whose end only an mbarrier shows. It runs after every `cp.async` before it.
  void addSignalling(Work work);
  /// Finishes all such work, and says whether there was any.
  bool signal();
  void settle() override;

private:
  static constexpr size_t kMaxWarps = 32, kMaxSignalling = 4096;

  struct Queues {
    GroupQueue<SmallCopy> small;
    GroupQueue<Work> bulk;
  };

  std::array<Queues, kMaxWarps> warps_;
  std::vector<Work> signalling_;
};

} // namespace vgpu::vm
