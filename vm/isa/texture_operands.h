// What the instructions of textures and of surfaces share.
#pragma once

#include "vm/emitter.h"
#include "vm/textures/texture.h"

#include <string>

namespace vgpu::vm {

Geometry geometryOf(const ptx::Instruction& instruction);

/// `[handle, {layer, x, y, z}]`, with only the parts that the geometry has.
struct TexelAddress {
  Value handle, layer;
  Values coordinates;
};

TexelAddress texelAddressOf(const ptx::Operand& operand, Geometry geometry, Emitter& emit);
std::string checkTexelAddress(const ptx::Instruction& instruction, const ptx::Operand& operand);

/// `txq` and `suq`.
void decodeQuery(const ptx::Instruction& instruction, Emitter& emit);

} // namespace vgpu::vm
