#include "runtime/transfer.h"

#include <algorithm>
#include <cstring>

namespace vgpu::rt {
namespace {

std::byte* rowAt(const Rows& rows, uint64_t y, uint64_t z) {
  return rows.first + z * rows.slicePitch + y * rows.pitch;
}

void fillRow(std::byte* row, uint64_t bytes, uint32_t value, unsigned valueBytes) {
  if (valueBytes == 1 || value == 0)
    std::memset(row, static_cast<uint8_t>(value), bytes);
  else if (valueBytes == 2)
    std::fill_n(reinterpret_cast<uint16_t*>(row), bytes / 2, static_cast<uint16_t>(value));
  else
    std::fill_n(reinterpret_cast<uint32_t*>(row), bytes / 4, value);
}

} // namespace

void copy(const Rows& to, const Rows& from, const Box& box) {
  if (box.empty())
    return;
  for (uint64_t z = 0; z < box.depth; ++z) {
    for (uint64_t y = 0; y < box.height; ++y)
      std::memmove(rowAt(to, y, z), rowAt(from, y, z), box.width);
  }
}

void fill(const Rows& to, const Box& box, uint32_t value, unsigned valueBytes) {
  if (box.empty())
    return;
  for (uint64_t z = 0; z < box.depth; ++z) {
    for (uint64_t y = 0; y < box.height; ++y)
      fillRow(rowAt(to, y, z), box.width, value, valueBytes);
  }
}

} // namespace vgpu::rt
