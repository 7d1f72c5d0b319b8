// How loads, stores and atomics walk over their lanes' addresses.
#pragma once

#include "vm/engine/executor.h"

namespace vgpu::vm {

/// The address of a pattern's offset 0. A short one is signed, so that lanes which are idle because
/// their index is negative lie before the array and not far beyond it.
inline uint64_t startOf(const Op* op, const Register& address) {
  const uint64_t sum = address.base + static_cast<uint64_t>(op->offset);
  return address.width == Width::Wide ? sum : static_cast<uint64_t>(static_cast<int32_t>(sum));
}

/// Each lane's address is `origin` plus its word in `words`.
struct Addresses {
  uint64_t origin;
  Stream words;
  bool wide;

  Addresses(const Op* op, const Register& address)
      : origin(address.pattern ? startOf(op, address) : static_cast<uint64_t>(op->offset)),
        words(address.pattern ? Stream{reinterpret_cast<const std::byte*>(address.pattern->offsets),
                                       kEndToEnd[static_cast<size_t>(Width::Narrow)].data()}
                              : address.stream),
        wide(!address.pattern && address.width == Width::Wide) {}
};

/// Points the op's window at the memory of one lane, or faults.
inline void aim(const Op* op, Executor& x, unsigned warp, unsigned lane, uint64_t address) {
  const Step& step = *op->step;
  Window& window = x.windows[op->memo];
  window = x.windowAt(op, warp, lane, step.space, address, step.neededBytes(), step.transfer.size(),
                      step.access());
  if (window.kind != Window::Kind::Local)
    window.size += step.unusedBytes;
}

/// Makes the window's plan, but for its action, fit the op's address. False unless that has a
/// pattern, and the accesses of all lanes are aligned and inside the window. Those of idle lanes
/// may be in the margin of shared memory.
bool makePlan(const Op* op, Executor& x);

/// Where the offset 0 of the op's plan lies, or null if the plan does not fit its address.
[[gnu::always_inline]] inline std::byte* plannedMemory(const Op* op, Executor& x) {
  const Register& address = x[op->a];
  const Window& window = x.windows[op->memo];
  const Plan& plan = window.plan;
  const uint64_t start = startOf(op, address);
  const uint64_t offset = start - window.begin;
  const bool fits =
      address.pattern == plan.seen && offset < plan.limit && (start & plan.misalignment) == 0;
  return fits ? plan.host + offset : nullptr;
}

/// Calls `near(lane, pointer)` for each of the lanes, lowest first, or `local(lane, address)` for
/// those whose address is in local memory.
template <unsigned Size, class Word, class Near, class Local>
[[gnu::always_inline]] inline void forEachAddress(const Op* op, Executor& x, unsigned warp,
                                                  LaneMask lanes, uint64_t origin,
                                                  const Word* words, Near near, Local local) {
  const Window& window = x.windows[op->memo];
  while (true) {
    const uint64_t shift = origin - window.begin;
    if (window.kind == Window::Kind::Local) {
      const uint64_t bytes = x.bundle->localBytes;
      for (; lanes != 0; lanes &= lanes - 1) {
        const uint64_t address = words[*Lanes{lanes}] + shift;
        if (address < kLocalBase || address >= bytes || bytes - address < Size ||
            address % Size != 0)
          break;
        local(*Lanes{lanes}, address);
      }
    } else {
      // Counted from the first aligned address, and rotated so that a misaligned one is huge.
      const uint64_t skipped = -window.begin & (Size - 1);
      std::byte* const host = window.host + window.bias[warp] + skipped;
      const uint64_t count = window.size < skipped ? 0 : (window.size - skipped) / Size;
      const auto visit = [&](size_t lane) {
        const uint64_t index = std::rotr(words[lane] + (shift - skipped), std::countr_zero(Size));
        if (index >= count) [[unlikely]]
          return false;
        near(lane, host + index * Size);
        return true;
      };
      if (lanes == kAllLanes) {
        size_t lane = 0;
#pragma GCC unroll 4
        for (; lane < kWarpSize; ++lane)
          if (!visit(lane))
            break;
        lanes = static_cast<LaneMask>(uint64_t{kAllLanes} << lane);
      } else {
        while (lanes != 0 && visit(*Lanes{lanes}))
          lanes &= lanes - 1;
      }
    }
    if (lanes == 0)
      return;
    aim(op, x, warp, *Lanes{lanes}, origin + words[*Lanes{lanes}]);
  }
}

} // namespace vgpu::vm
