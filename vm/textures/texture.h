// Texture and surface objects, as the host describes them to kernels. See docs/textures.md.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace vgpu::vm {

enum class ChannelKind : uint8_t { Unsigned, Signed, Float };

struct TexelFormat {
  ChannelKind kind = ChannelKind::Unsigned;
  uint8_t channelBytes = 1; ///< 1, 2 or 4.
  uint8_t channels = 1;     ///< 1, 2 or 4.

  constexpr unsigned bytes() const { return channelBytes * channels; }
  /// Whether its channels can be read as fractions of their greatest value.
  constexpr bool normalizable() const { return kind != ChannelKind::Float && channelBytes < 4; }
  bool operator==(const TexelFormat&) const = default;
};

/// A Buffer is linear memory, which is only indexed.
enum class Geometry : uint8_t { Line, Plane, Volume, Lines, Planes, Cube, Cubes, Buffer };

constexpr unsigned kCubeFaces = 6;

constexpr bool isCube(Geometry geometry) {
  return geometry == Geometry::Cube || geometry == Geometry::Cubes;
}
constexpr bool isLayered(Geometry geometry) {
  return geometry == Geometry::Lines || geometry == Geometry::Planes || geometry == Geometry::Cubes;
}
/// How many coordinates an instruction gives, apart from a layer.
constexpr unsigned dimensionsOf(Geometry geometry) {
  if (geometry == Geometry::Volume || isCube(geometry))
    return 3;
  return geometry == Geometry::Plane || geometry == Geometry::Planes ? 2 : 1;
}

/// The texels of one level of detail, in global memory.
struct Level {
  uint64_t address = 0;
  /// Width, height and depth. Layers and faces count as depth.
  std::array<uint32_t, 3> size{1, 1, 1};
  uint64_t pitch = 0, slicePitch = 0;

  constexpr uint64_t addressOf(uint64_t xBytes, uint32_t y, uint32_t z) const {
    return address + z * slicePitch + y * pitch + xBytes;
  }
};

/// In CUDA's order.
enum class AddressMode : uint8_t { Wrap, Clamp, Mirror, Border };

struct Sampling {
  std::array<AddressMode, 3> addressModes{};
  bool normalizedCoordinates = false;
  bool linear = false, linearBetweenLevels = false;
  bool readAsInteger = false;
  bool srgb = false;
  bool seamless = false;
  float levelBias = 0, minLevel = 0, maxLevel = 0;
  /// Floats, or integers for a texture that is read as such.
  std::array<uint32_t, 4> border{};
};

/// A surface is a texture of one level, whose sampling is unused.
struct Texture {
  Geometry geometry = Geometry::Plane;
  TexelFormat format;
  std::vector<Level> levels; ///< At least one. Only a Buffer may have no texels.
  Sampling sampling;
  bool surface = false;
  /// Each level lies within one allocation. Otherwise every texel is checked as it is read.
  bool contiguous = true;
};

/// Objects may come and go while kernels run.
class TextureTable {
public:
  /// Returns its handle, which is never 0 and never given out again.
  uint64_t insert(std::shared_ptr<const Texture> texture);
  void erase(uint64_t handle);
  /// Null if there is none.
  std::shared_ptr<const Texture> find(uint64_t handle) const;

private:
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, std::shared_ptr<const Texture>> textures_;
  uint64_t lastHandle_ = 0;
};

} // namespace vgpu::vm
