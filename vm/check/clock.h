// What a thread knows of the others' progress: a vector clock with an entry for every thread of a
// grid. It is a trie that never changes, so clocks share nearly all of their nodes, a copy costs
// nothing, and a join costs as much as the two differ.
#pragma once

#include <cstdint>
#include <memory>

namespace vgpu::vm::check {

/// One count for the whole launch, which rises whenever threads synchronise.
using Time = uint32_t;

/// A thread's key is its block's number and then its own, so warps and blocks are aligned ranges.
constexpr unsigned kWarpLevel = 5, kBlockLevel = 10;
constexpr uint64_t keyOf(uint64_t block, unsigned thread) { return block << kBlockLevel | thread; }

class Clock {
public:
  Clock() = default;
  /// Knows all that the 2^level threads from `first` on did before `time`.
  Clock(uint64_t first, unsigned level, Time time);

  bool empty() const { return !root_; }
  /// Whether it knows what the thread did at that time.
  bool covers(uint64_t key, Time time) const;
  void join(const Clock& other) {
    if (other.root_ && other.root_ != root_)
      root_ = joined(root_, other.root_);
  }

private:
  struct Node;
  using Link = std::shared_ptr<const Node>;

  static Link joined(const Link& a, const Link& b);

  Link root_;
};

} // namespace vgpu::vm::check
