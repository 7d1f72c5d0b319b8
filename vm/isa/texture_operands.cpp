#include "vm/isa/texture_operands.h"

#include "vm/textures/binding.h"

namespace vgpu::vm {
namespace {

// clang-format off
enum class Query : uint8_t {
  Width, Height, Depth, ChannelType, ChannelOrder, Normalized, Layers, Levels, Samples,
  ForceUnnormalized, Filter, AddressMode0, AddressMode1, AddressMode2, Layout,
};
// clang-format on

/// The manual numbers formats as the source language does, and only OpenCL has such numbers.
uint32_t channelTypeOf(const Texture& texture) {
  constexpr uint32_t snorm8 = 0x10d0, unorm8 = 0x10d2, signed8 = 0x10d7, unsigned8 = 0x10da,
                     half = 0x10dd, single = 0x10de;
  const uint32_t wider = texture.format.channelBytes / 2;
  switch (channelOf(texture, 0).reading) {
  case Reading::Snorm:
    return snorm8 + wider;
  case Reading::Unorm:
  case Reading::Srgb:
    return unorm8 + wider;
  case Reading::Signed:
    return signed8 + wider;
  case Reading::Unsigned:
    return unsigned8 + wider;
  case Reading::Half:
    return half;
  case Reading::Float:
    break;
  }
  return single;
}

uint32_t layersOf(const Texture& texture) {
  const uint32_t slices = texture.levels[0].size[2];
  return isLayered(texture.geometry) ? slices / (isCube(texture.geometry) ? kCubeFaces : 1) : 0;
}

/// The card reports the layers as one more dimension, and 0 for those that are left.
std::array<uint32_t, 3> reportedSize(const Texture& texture, uint32_t level) {
  const auto [width, height, depth] = texture.levels[level].size;
  if (texture.geometry == Geometry::Line && !texture.surface)
    return {width, 1, 0};
  if (dimensionsOf(texture.geometry) == 1)
    return {width, layersOf(texture), 0};
  const bool slices =
      texture.geometry == Geometry::Volume || (texture.surface && isCube(texture.geometry));
  return {width, height, slices ? depth : layersOf(texture)};
}

uint32_t answer(Query query, const Texture& texture, uint32_t level) {
  constexpr uint32_t red = 0x10b0, redGreen = 0x10b2, redGreenBlueAlpha = 0x10b5;
  // PTX's numbers for wrap, clamp to the edge, mirror and clamp to the border.
  constexpr std::array<uint32_t, 4> addressModes{0, 3, 1, 4};
  if (level >= texture.levels.size())
    return 0;
  const auto [width, height, depth] = reportedSize(texture, level);
  const unsigned channels = texture.format.channels;
  switch (query) {
  case Query::Width:
    return width;
  case Query::Height:
    return height;
  case Query::Depth:
    return depth;
  case Query::ChannelType:
    return channelTypeOf(texture);
  case Query::ChannelOrder:
    return channels == 1 ? red : channels == 2 ? redGreen : redGreenBlueAlpha;
  case Query::Normalized:
    return texture.sampling.normalizedCoordinates ? 1 : 0;
  case Query::Layers:
    return layersOf(texture);
  case Query::Levels:
    return texture.levels.size();
  case Query::Filter:
    return texture.sampling.linear ? 1 : 0;
  case Query::AddressMode0:
  case Query::AddressMode1:
  case Query::AddressMode2:
    return addressModes[static_cast<unsigned>(
        texture.sampling.addressModes[unsigned(query) - unsigned(Query::AddressMode0)])];
  case Query::Samples:
  case Query::ForceUnnormalized:
  case Query::Layout: // An array's is opaque.
    break;
  }
  return 0;
}

} // namespace

Geometry geometryOf(const ptx::Instruction& instruction) {
  return Geometry(instruction.which({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"}).value_or(0));
}

TexelAddress texelAddressOf(const ptx::Operand& operand, Geometry geometry, Emitter& emit) {
  const Values list = emit.values(operand.elements.back());
  const auto first = list.begin() + (isLayered(geometry) ? 1 : 0);
  return {emit.value(operand.elements[0]), isLayered(geometry) ? list[0] : Value{},
          Values(first, first + dimensionsOf(geometry))};
}

std::string checkTexelAddress(const ptx::Instruction& instruction, const ptx::Operand& operand) {
  const Geometry geometry = geometryOf(instruction);
  const size_t needed = std::bit_ceil(dimensionsOf(geometry) + (isLayered(geometry) ? 1 : 0));
  const size_t given = operand.elements.back().elements.size();
  if (given >= needed && (given == 4 || given <= 2))
    return {};
  return "this geometry needs " + std::to_string(needed) + " coordinates, not " +
         std::to_string(given);
}

void decodeQuery(const ptx::Instruction& instruction, Emitter& emit) {
  const auto query = Query(*instruction.which(
      {"width", "height", "depth", "channel_data_type", "channel_order", "normalized_coords",
       "array_size", "num_mipmap_levels", "num_samples", "force_unnormalized_coords", "filter_mode",
       "addr_mode_0", "addr_mode_1", "addr_mode_2", "memory_layout"}));
  const auto& operands = instruction.operands;
  const Value level =
      instruction.has("level") ? emit.value(operands[2]) : emit.constant(Width::Narrow, 0);
  emit.warps(
      [query, surface = instruction.opcode() == "suq"](Warp& warp) {
        forEachObject(warp, surface, [&](const Binding& binding, LaneMask lanes) {
          for (const unsigned lane : Lanes{lanes})
            warp.out(0)[lane] = answer(query, *binding.texture, warp.in(1)[lane]);
        });
      },
      {emit.value(operands[0])}, {emit.value(operands[1].elements[0]), level});
}

} // namespace vgpu::vm
