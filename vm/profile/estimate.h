// The time model: from a launch's counts to the seconds that a card would take.
#pragma once

#include "vm/profile/counts.h"

namespace vgpu::vm::profile {

/// Other cards differ from an H100 in these alone.
struct Card {
  unsigned sms = 0;
  double hertz = 0, dramBytesPerSecond = 0;
  double fp64Slowdown = 1;
};

struct Circumstances {
  uint64_t blocks = 0;         ///< All of the grid's.
  unsigned residentBlocks = 1; ///< On one SM.
  bool queued = false;         ///< It starts right behind another kernel.
  uint64_t hostBytes = 0;      ///< Of the host's memory, reached over PCIe.
};

/// How long each resource would take if nothing else held the launch up.
Load secondsByResource(const Counts& counts, const Totals& totals, const Card& card,
                       const Circumstances& circumstances);
/// Resources work side by side, so this is a little more than the slowest's time.
double combine(const Load& seconds);
Resource slowest(const Load& seconds);

} // namespace vgpu::vm::profile
