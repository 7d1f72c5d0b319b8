// The 128 bytes of a CUtensorMap. CUDA keeps their layout opaque, so this one is our own.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace vgpu::vm {

/// A kernel can write any bytes here, so check a map before each use. Counts are held less one, so
/// that a map that a kernel builds from zeros needs only the fields that it cares about.
struct TensorMap {
  static constexpr unsigned kMaxRank = 5, kAlignment = 64;

  /// In the order of `tensormap.replace.elemtype`.
  // clang-format off
  enum class Element : uint8_t { U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, BF16, TF32, TF32Ftz };
  // clang-format on

  uint64_t address = 0;
  /// Libraries clear a bit here, to work around a fault in NVIDIA's driver.
  uint32_t reserved = 0;
  uint32_t rankLessOne = 0;
  std::array<uint64_t, kMaxRank> strides{}; ///< In bytes, of each dimension after the first.
  std::array<uint32_t, kMaxRank> sizesLessOne{};
  /// For im2col, the channels of a pixel and then the number of pixels.
  std::array<uint16_t, kMaxRank> boxLessOne{};
  std::array<uint16_t, kMaxRank> stepsLessOne{};
  /// For im2col, how far the pixels' box reaches past each end of the spatial dimensions.
  std::array<int32_t, kMaxRank - 2> lowerCorner{}, upperCorner{};
  Element element = Element::U8;
  uint8_t interleave = 0; ///< None, 16 or 32 bytes.
  uint8_t swizzle = 0;    ///< None, 32, 64 or 128 bytes.
  uint8_t fillsWithNan = 0;
  uint8_t im2col = 0;

  /// A count as its field holds it. One that does not fit stays out of range.
  static uint16_t lessOne(uint32_t count) {
    return count - 1 < UINT16_MAX ? count - 1 : UINT16_MAX;
  }

  unsigned rank() const { return rankLessOne + 1; }
  int64_t size(unsigned dimension) const { return int64_t{sizesLessOne[dimension]} + 1; }
  unsigned box(unsigned dimension) const { return boxLessOne[dimension] + 1; }
  /// Without interleaving, the first dimension's step is ignored.
  unsigned step(unsigned dimension) const {
    return dimension == 0 && interleave == 0 ? 1 : stepsLessOne[dimension] + 1;
  }
  /// How many elements of the box a copy visits. Interleaved, it takes one group of channels.
  unsigned visits(unsigned dimension) const {
    return interleave != 0 && dimension == axes() ? 1 : boxLessOne[dimension] / step(dimension) + 1;
  }
  unsigned elementBytes() const;
  unsigned swizzleBytes() const { return 16U << swizzle; }

  /// An image has spatial axes, and two more dimensions: its channels and then its number. The
  /// channels come first, unless they are interleaved: then their groups come after the axes.
  unsigned axes() const { return rank() - 2; }
  unsigned dimensionOf(unsigned axis) const { return interleave != 0 ? axis : axis + 1; }
  int64_t pixelsEnd(unsigned axis) const { return size(dimensionOf(axis)) + upperCorner[axis]; }
  /// The bits of a corner or an offset of im2col: the axes share 16.
  unsigned im2colBits() const { return 16 / axes(); }

  /// The first of the rules of cuTensorMapEncodeTiled or Im2col that it breaks, or nothing.
  std::string problem() const;
};

static_assert(sizeof(TensorMap) == 128);

} // namespace vgpu::vm
