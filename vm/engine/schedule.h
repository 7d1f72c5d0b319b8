// A random order of warps and blocks that a seed repeats exactly. With it each warp is a bundle.
#pragma once

#include "vm/engine/bundle.h"

#include <random>

namespace vgpu::vm {

class Schedule {
public:
  /// `resident` teams fit on the GPU at once.
  Schedule(uint64_t seed, uint64_t teams, size_t resident);

  /// The team to start in the place of this one. Call it for each in turn.
  uint64_t teamFor(uint64_t number);
  /// Whether a bundle that is ready gets to run in this round.
  bool admits() { return oneIn(2); }
  /// Whether the bundle's current path pauses before the op.
  bool interrupts(const Bundle& bundle, const Op& op);
  /// Whether a team pauses after a round, when so many others are set aside.
  bool setsAside(size_t others) { return others + 1 < window_ && others < kMostAside && oneIn(2); }

private:
  static constexpr size_t kMostAside = 16;

  bool oneIn(unsigned chances) { return random_() % chances == 0; }

  std::mt19937_64 random_;
  uint64_t teams_;
  size_t window_;
  unsigned accessesPerPause_;
  std::vector<uint64_t> order_; // Of the current window.
};

} // namespace vgpu::vm
