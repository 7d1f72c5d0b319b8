// Gives values their slots, and tells each step what the engine may assume about them.
#pragma once

#include "vm/compile/routine.h"

#include <array>
#include <map>

namespace vgpu::vm {

class SlotAllocator {
public:
  static constexpr unsigned kPools = 12;

  /// What the routines that may be running below a routine hold.
  struct Callers {
    std::array<uint32_t, kPools> used{};
    uint64_t live = 0;

    void add(const Callers& other);
  };

  explicit SlotAllocator(Program& program);

  /// Renames the routine's values to slots that its callers do not hold, and sets Step::live and
  /// Step::viewable. Returns what its own callees must leave alone.
  Callers allocate(Routine& routine, const Callers& callers);

private:
  uint32_t slotIn(unsigned pool, uint32_t position);
  uint32_t permanentSlot(const ValueFacts& facts);

  Program& program_;
  std::array<std::vector<uint32_t>, kPools> pools_;
  std::map<std::pair<Width, uint64_t>, uint32_t> constants_;
  unsigned keptSlots_ = 0;
};

} // namespace vgpu::vm
