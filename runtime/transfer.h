// Copies and fills of boxes of bytes, in up to three dimensions.
#pragma once

#include <cstddef>
#include <cstdint>

namespace vgpu::rt {

struct Box {
  uint64_t width = 0; ///< In bytes.
  uint64_t height = 1, depth = 1;

  bool empty() const { return width == 0 || height == 0 || depth == 0; }
};

/// Where a box lies in the host's memory.
struct Rows {
  std::byte* first = nullptr;
  uint64_t pitch = 0, slicePitch = 0;
};

void copy(const Rows& to, const Rows& from, const Box& box);
/// Repeats the low `valueBytes` (1, 2 or 4) of `value`.
void fill(const Rows& to, const Box& box, uint32_t value, unsigned valueBytes);

} // namespace vgpu::rt
