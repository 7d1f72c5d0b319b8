// The faces of a cube map: +x, -x, +y, -y, +z and -z.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

namespace vgpu::vm {

/// Which axis of a direction, and with which sign, runs across a face, up it and out of it.
struct FaceFrame {
  std::array<uint8_t, 3> axes;
  std::array<int8_t, 3> signs;
};

// clang-format off
inline constexpr std::array<FaceFrame, 6> kFaceFrames{{
    {{2, 1, 0}, {-1, -1, 1}}, {{2, 1, 0}, {1, -1, -1}},
    {{0, 2, 1}, {1, 1, 1}},   {{0, 2, 1}, {1, -1, -1}},
    {{0, 1, 2}, {1, -1, 1}},  {{0, 1, 2}, {-1, -1, -1}},
}};
// clang-format on

/// On a tie, the later axis wins.
template <class T> unsigned faceToward(const std::array<T, 3>& direction) {
  unsigned axis = std::abs(direction[1]) >= std::abs(direction[0]) ? 1 : 0;
  axis = std::abs(direction[2]) >= std::abs(direction[axis]) ? 2 : axis;
  return 2 * axis + (direction[axis] < 0 ? 1 : 0);
}

template <class T> std::array<T, 3> inFrameOf(unsigned face, const std::array<T, 3>& direction) {
  const auto& [axes, signs] = kFaceFrames[face];
  return {signs[0] * direction[axes[0]], signs[1] * direction[axes[1]],
          signs[2] * direction[axes[2]]};
}

struct FaceTexel {
  int32_t x, y;
  unsigned face;
};

/// The texel of the next face that stands in for one just beyond a single edge.
inline FaceTexel acrossEdge(const FaceTexel& texel, int32_t size) {
  // In half texels from the cube's centre, where the coordinate beyond the edge is the greatest.
  const std::array local{2 * texel.x + 1 - size, 2 * texel.y + 1 - size, size - 1};
  const auto& [axes, signs] = kFaceFrames[texel.face];
  std::array<int32_t, 3> direction{};
  for (unsigned index = 0; index < 3; ++index)
    direction[axes[index]] = signs[index] * local[index];
  // A face of one texel leaves the old axis at 0, which serves as well.
  const unsigned face = faceToward(direction);
  const auto [x, y, out] = inFrameOf(face, direction);
  return {(x + size - 1) / 2, (y + size - 1) / 2, face};
}

} // namespace vgpu::vm
