// Small aids for decoders that emit steps of whole warps.
#pragma once

#include "vm/emitter.h"

namespace vgpu::vm {

/// The options of an `.aligned` step, which the whole warp runs together.
inline WarpOptions wholeWarp(Emitter& emitter) {
  return {.members = emitter.constant(Width::Narrow, kAllLanes)};
}

inline void append(Values& values, const Values& more) {
  values.insert(values.end(), more.begin(), more.end());
}

/// For an instruction that changes nothing but a card's timing.
inline void decodeNothing(const ptx::Instruction&, Emitter&) {}

} // namespace vgpu::vm
