// Finds accesses that conflict and that nothing orders.
#pragma once

#include "vm/check/touch.h"

namespace vgpu::vm::check {

enum class Recording : uint8_t {
  Done,
  InFlight, ///< It conflicts with every other access until it has landed.
  None,     ///< It is checked against earlier accesses, but later ones are not against it.
};

/// The area must have cells.
void checkRaces(Scene& scene, const BlockOrder& order, const Touch& touch,
                Recording recording = Recording::Done);

/// One thread's access that was recorded in flight.
struct Flight {
  Cells* cells;
  uint64_t offset, size;
  uint32_t site;
  unsigned thread;

  /// From now on it counts as what `waiter`, of the running block, did at that time.
  void land(unsigned waiter, Time time) const;
};

/// The newest write to a place that the cells remember from this launch.
std::optional<Witness> lastWriter(const Scene& scene, const Area& area, uint64_t offset);

} // namespace vgpu::vm::check
