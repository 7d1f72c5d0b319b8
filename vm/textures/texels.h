// Between the bits of a texel's channel and the value that a kernel sees.
#pragma once

#include "vm/lanes.h"
#include "vm/textures/texture.h"

#include <cstddef>

namespace vgpu::vm {

/// A value for each lane of a warp.
template <class T> using Each = std::array<T, kWarpSize>;

constexpr unsigned kMaxChannels = 4;
struct alignas(uint32_t) Texel : std::array<std::byte, kMaxChannels * sizeof(uint32_t)> {};

enum class Reading : uint8_t { Unsigned, Signed, Float, Half, Unorm, Snorm, Srgb };

/// How the bits of a channel are understood.
struct Channel {
  Reading reading = Reading::Unsigned;
  unsigned bits = 32;

  bool integer() const { return reading == Reading::Unsigned || reading == Reading::Signed; }
  uint32_t greatestUnsigned() const { return UINT32_MAX >> (32 - bits); }
  int32_t greatestSigned() const { return static_cast<int32_t>(greatestUnsigned() / 2); }
  int32_t extendSign(uint32_t stored) const {
    return static_cast<int32_t>(stored << (32 - bits)) >> (32 - bits);
  }
};

Channel channelOf(const Texture& texture, unsigned index);

/// The card's table from sRGB to linear values. Eight entries share an exponent.
struct SrgbTable {
  static constexpr int kSignificantBits = 8;

  std::array<float, 256> values;
  std::array<int32_t, 256> exponents; ///< As `frexp` gives them.
};
const SrgbTable& srgbTable();

/// Each lane's stored bits as a register holds them.
Each<uint32_t> decode(const Channel& channel, const Each<uint32_t>& stored);
/// Registers as a texel. Values beyond a channel's range saturate.
Texel encode(const Texture& texture, const std::array<uint32_t, kMaxChannels>& registers);
/// The card keeps the border's colour in the texture's own format.
Texel borderOf(const Texture& texture);

} // namespace vgpu::vm
