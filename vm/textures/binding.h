// How a running kernel gets from a handle to its object.
#pragma once

#include "vm/textures/texels.h"
#include "vm/warp.h"

namespace vgpu::vm {

struct Binding {
  std::shared_ptr<const Texture> texture;
  /// The host's address of each level. With none, each texel is checked as it is read.
  std::vector<const std::byte*> levels;
  Texel border{};
};

/// It lasts as long as the block. Faults for `lane` if the handle is not of that kind of object.
const Binding& bindingOf(Warp& warp, unsigned lane, uint64_t handle, bool surface);

/// Calls `use(binding, lanes)` for each distinct handle in the warp's first source.
template <class Use> void forEachObject(Warp& warp, bool surface, Use use) {
  const auto handles = warp.in<uint64_t>(0);
  for (LaneMask left = warp.mask(); left != 0;) {
    const unsigned first = std::countr_zero(left);
    uint64_t differences = 0;
    for (const uint64_t handle : handles)
      differences |= handle ^ handles[first];
    LaneMask same = left;
    if (differences != 0) {
      for (const unsigned lane : Lanes{left})
        same &= handles[lane] == handles[first] ? kAllLanes : ~(1U << lane);
    }
    use(bindingOf(warp, first, handles[first], surface), same);
    left &= ~same;
  }
}

} // namespace vgpu::vm
