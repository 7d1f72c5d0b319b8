// Steps that join values into wider ones and take them apart, lowest part first.
#pragma once

#include "vm/emitter.h"

namespace vgpu::vm {

/// Sizes are 8, 16, 32 or 64 bits. Parts that are narrower than a lane come out zero-extended.
Values repack(Emitter& emitter, Values values, unsigned fromBits, unsigned toBits);

} // namespace vgpu::vm
