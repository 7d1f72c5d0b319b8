#include "vm/textures/texels.h"

#include "vm/emitter.h"
#include "vm/numerics/formats.h"

#include <algorithm>
#include <cmath>

namespace vgpu::vm {
namespace {

double linearFromSrgb(double value) {
  return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
}

double srgbFromLinear(double value) {
  return value <= 0.0031308 ? value * 12.92 : 1.055 * std::pow(value, 1 / 2.4) - 0.055;
}

uint32_t toFraction(double value, double least, double greatest) {
  return std::isnan(value) ? 0 : std::lround(std::clamp(value, least, 1.0) * greatest);
}

uint32_t encode(const Channel& channel, uint32_t bits) {
  const auto value = fromBits<float>(bits);
  switch (channel.reading) {
  case Reading::Unsigned:
    return std::min(bits, channel.greatestUnsigned());
  case Reading::Signed:
    return std::clamp(static_cast<int32_t>(bits), ~channel.greatestSigned(),
                      channel.greatestSigned());
  case Reading::Half:
    // A NaN keeps its sign too.
    return encodeFloat(kF16, value, Rounding::Zero) | signOf(value) >> 16;
  case Reading::Unorm:
    return toFraction(value, 0, channel.greatestUnsigned());
  case Reading::Snorm:
    return toFraction(value, -1, channel.greatestSigned());
  case Reading::Srgb:
    return toFraction(srgbFromLinear(value), 0, channel.greatestUnsigned());
  case Reading::Float:
    break;
  }
  return bits;
}

template <class Convert> Each<uint32_t> converted(const Each<uint32_t>& stored, Convert convert) {
  Each<uint32_t> values;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    values[lane] = toLane(convert(stored[lane]));
  return values;
}

} // namespace

Channel channelOf(const Texture& texture, unsigned index) {
  const TexelFormat& format = texture.format;
  const unsigned bits = 8 * format.channelBytes;
  const bool fraction = format.normalizable() && !texture.sampling.readAsInteger;
  if (format.kind == ChannelKind::Float)
    return {bits == 16 ? Reading::Half : Reading::Float, bits};
  if (format.kind == ChannelKind::Signed)
    return {fraction ? Reading::Snorm : Reading::Signed, bits};
  // The last of several channels is alpha, which stays linear.
  if (fraction && texture.sampling.srgb && bits == 8 && (index == 0 || index + 1 < format.channels))
    return {Reading::Srgb, bits};
  return {fraction ? Reading::Unorm : Reading::Unsigned, bits};
}

const SrgbTable& srgbTable() {
  static const SrgbTable table = [] {
    constexpr int leastExponent = -6;
    SrgbTable made{};
    for (unsigned index = 0; index < made.values.size(); ++index) {
      const int ofGreatest = std::ilogb(linearFromSrgb((index | 7) / 255.0)) + 1;
      made.exponents[index] = std::max(ofGreatest, leastExponent);
      const double step = std::ldexp(1, made.exponents[index] - SrgbTable::kSignificantBits);
      made.values[index] =
          static_cast<float>(std::round(linearFromSrgb(index / 255.0) / step) * step);
    }
    return made;
  }();
  return table;
}

Each<uint32_t> decode(const Channel& channel, const Each<uint32_t>& stored) {
  switch (channel.reading) {
  case Reading::Signed:
    return converted(stored, [channel](uint32_t bits) { return channel.extendSign(bits); });
  case Reading::Half:
    return converted(stored, [](uint32_t bits) { return toFloat(fromBits<Half>(bits)); });
  case Reading::Unorm:
    return converted(stored, [greatest = static_cast<float>(channel.greatestUnsigned())](
                                 int32_t bits) { return static_cast<float>(bits) / greatest; });
  case Reading::Snorm:
    return converted(stored, [channel](uint32_t bits) {
      const int32_t greatest = channel.greatestSigned();
      return static_cast<float>(std::max(channel.extendSign(bits), -greatest)) /
             static_cast<float>(greatest);
    });
  case Reading::Srgb:
    return converted(stored, [&table = srgbTable()](uint8_t bits) { return table.values[bits]; });
  case Reading::Unsigned:
  case Reading::Float:
    break;
  }
  return stored;
}

Texel encode(const Texture& texture, const std::array<uint32_t, kMaxChannels>& registers) {
  const size_t bytes = texture.format.channelBytes;
  Texel texel{};
  for (unsigned index = 0; index < texture.format.channels; ++index) {
    const uint32_t stored = encode(channelOf(texture, index), registers[index]);
    std::memcpy(&texel[index * bytes], &stored, bytes);
  }
  return texel;
}

Texel borderOf(const Texture& texture) {
  auto colour = texture.sampling.border;
  // An integer is cut, where a store would saturate.
  if (const Channel channel = channelOf(texture, 0); channel.integer()) {
    for (uint32_t& bits : colour) {
      bits = channel.reading == Reading::Signed ? channel.extendSign(bits)
                                                : bits & channel.greatestUnsigned();
    }
  }
  return encode(texture, colour);
}

} // namespace vgpu::vm
