#include "vm/engine/register.h"

#include "vm/warp.h"

namespace vgpu::vm {
namespace {

template <class Lane> void spellOut(std::byte* room, const Register& value, unsigned warps) {
  const auto base = static_cast<Lane>(value.base);
  const uint32_t* offsets = value.pattern->offsets;
  auto* out = reinterpret_cast<Lane*>(room);
  for (unsigned warp = 0; warp < warps; ++warp, out += kWarpSize, offsets += kWarpSize) {
    VGPU_INDEPENDENT_LANES
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      out[lane] = base + offsets[lane];
  }
}

void spellOut(std::byte* room, const Register& value, unsigned warps) {
  if (value.width == Width::Narrow)
    spellOut<uint32_t>(room, value, warps);
  else if (value.width == Width::Wide)
    spellOut<uint64_t>(room, value, warps);
  else
    std::fill_n(reinterpret_cast<LaneMask*>(room), warps, value.bits(0));
}

void expand(Register& target, unsigned warps) {
  if (target.pattern->periodic) {
    spellOut(target.common, target, 1);
    target.stream = {target.common, kSameForAll.data()};
  } else {
    spellOut(target.own, target, warps);
    target.stream = {target.own, target.ownOffsets};
  }
}

template <Width Kind> void copyIn(const Register& target, unsigned warps) {
  for (unsigned warp = 0; warp < warps; ++warp)
    std::memcpy(target.own + warp * warpBytes(Kind), target.stream.warp(warp), warpBytes(Kind));
}

void materialise(Register& target, unsigned warps) {
  if (target.stream.lanes == target.own) {
    // Already there.
  } else if (target.pattern) {
    spellOut(target.own, target, warps);
  } else if (target.width == Width::Narrow) {
    copyIn<Width::Narrow>(target, warps);
  } else if (target.width == Width::Wide) {
    copyIn<Width::Wide>(target, warps);
  } else {
    copyIn<Width::Predicate>(target, warps);
  }
  target.setOwn();
}

template <class Lane>
void blendAll(const Register& target, Stream source, WarpMask warps, const LaneMask* lanes) {
  for (const unsigned warp : Warps{warps})
    blendLanes(target.ownLanes<Lane>(warp), reinterpret_cast<const Lane*>(source.warp(warp)),
               lanes[warp]);
}

void blend(Register& target, Stream source, WarpMask warps, const LaneMask* lanes) {
  if (target.width == Width::Narrow) {
    blendAll<uint32_t>(target, source, warps, lanes);
  } else if (target.width == Width::Wide) {
    blendAll<uint64_t>(target, source, warps, lanes);
  } else {
    for (const unsigned warp : Warps{warps}) {
      const LaneMask fresh = *reinterpret_cast<const LaneMask*>(source.warp(warp));
      target.ownBits(warp) ^= (target.ownBits(warp) ^ fresh) & lanes[warp];
    }
  }
}

} // namespace

RegisterKernels::RegisterKernels(Target target)
    : expand(compiledFor<vm::expand>(target)), materialise(compiledFor<vm::materialise>(target)),
      blend(compiledFor<vm::blend>(target)) {}

} // namespace vgpu::vm
