// Happens-before among the threads of a launch, after the PTX memory model.
//
// The usual cases need no clocks: a block and a warp each remember when all their threads last met.
// Clocks hold what threads learn in any other way.
#pragma once

#include "vm/check/sites.h"

#include <unordered_map>

namespace vgpu::vm::check {

/// The launch's time, and which block was running when.
class Timeline {
public:
  explicit Timeline(Time start) : start_(start), now_(start) {}

  Time start() const { return start_; }
  Time now() const { return now_; }
  /// Returns a time that is later than all accesses so far.
  Time tick() { return exhausted() ? now_ : ++now_; }
  bool exhausted() const { return now_ == Stamp::kInFlight - 1; }

  void switchTo(uint64_t block) { turns_.emplace_back(tick(), block); }
  Time lastSwitch() const { return turns_.back().first; }
  uint64_t blockAt(Time time) const;

private:
  Time start_, now_;
  std::vector<std::pair<Time, uint64_t>> turns_;
};

/// All that a group of threads knows, and passes on when it meets others.
struct View {
  Clock known;
  /// By scope. A fence makes what was `known` then fit to be released by a strong write, and makes
  /// what strong reads have `seen` known.
  std::array<Clock, kScopes.size()> fenced, seen;

  void join(const View& other);
};

/// For each address, what has been released through it.
using Channels = std::unordered_map<uint32_t, Clock>;

/// Some lanes of one warp of a block.
struct Party {
  unsigned warp;
  LaneMask lanes;
  LaneMask exited = 0; ///< Of the whole warp.

  bool wholeWarp() const { return (lanes | exited) == kAllLanes; }
};

class BlockOrder {
public:
  /// The channels outlive the block.
  BlockOrder(Timeline& timeline, uint64_t number, unsigned warps, Channels& ofCluster,
             Channels& ofDevice);

  uint64_t number() const { return number_; }
  Time started() const { return started_; }
  Time lastBarrier() const { return met_; }
  Time lastBarrier(unsigned warp) const { return warps_[warp].met; }

  /// Whether an access, by any thread of `block`, happens before what `thread` does next.
  bool follows(unsigned thread, uint64_t block, Stamp earlier) const;
  /// Whether it would, had the thread fenced.
  bool hasSeen(unsigned thread, uint64_t block, Stamp earlier) const;
  /// Whether both threads have been in a collective since. That orders no write, but a value that
  /// was loaded before it has arrived.
  bool exchangedSince(unsigned thread, Stamp earlier) const;
  /// Whether the other block has raised a flag since a barrier that followed the read, and this one
  /// has seen that. Without fences that orders no write, but CUB selects in place by it.
  bool flaggedSince(uint64_t block, Stamp read) const {
    return loaded_.covers(keyOf(block, read.thread()), read.time());
  }

  void meetAll();
  void meet(const Party& party);
  void noteExchange(const Party& party);
  View release(const Party& party);
  void acquire(const Party& party, const View& view);

  void fence(const Party& party, const Site& site);
  /// A strong access to the address, which names its memory among all that the thread can reach.
  void readStrongly(unsigned thread, const Site& site, uint64_t address, Scope widest);
  void writeStrongly(unsigned thread, const Site& site, uint64_t address, Scope widest);
  void loadFlag(uint64_t address);
  void storeFlag(uint64_t address);

private:
  struct WarpOrder {
    Time met = 0;
    View view;
    std::unique_ptr<std::array<View, kWarpSize>> lanes; ///< What they know beyond the warp.
    std::array<Time, kWarpSize> exchanged{};
  };

  View& viewOf(unsigned thread);
  /// The block's, the warp's and the thread's own, which may be missing.
  std::array<const View*, 3> viewsOf(unsigned thread) const;
  Clock knownToWarp(unsigned warp) const;
  Channels& channelsOf(Scope scope);

  Timeline& timeline_;
  uint64_t number_;
  Time started_, met_ = 0;
  View view_;
  Clock loaded_; // Knows of reads alone.
  std::vector<WarpOrder> warps_;
  bool warpsKnowMore_ = false;
  Channels ofBlock_;
  Channels &ofCluster_, &ofDevice_;
};

} // namespace vgpu::vm::check
