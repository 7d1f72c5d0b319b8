#include "vm/async/tensor_box.h"

#include "vm/numerics/formats.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

using Element = TensorMap::Element;

constexpr unsigned kChunkBytes = 16, kSharedAlignment = 128;

void roundToTf32(std::span<std::byte> row) {
  for (size_t offset = 0; offset < row.size(); offset += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, &row[offset], sizeof(value));
    const uint32_t bits = isNan(value) ? toBits(kCanonicalNan<float>) >> kTF32Padding
                                       : shiftToNearest(toBits(value), kTF32Padding);
    value = fromBits<float>(bits << kTF32Padding);
    std::memcpy(&row[offset], &value, sizeof(value));
  }
}

} // namespace

void TensorBox::addTiledRows(const Coordinates& corner, const auto& add) {
  for (Coordinates at = corner;;) {
    add(at);
    unsigned dimension = 1;
    for (; dimension < map_.rank(); ++dimension) {
      at[dimension] += map_.step(dimension);
      if (at[dimension] < corner[dimension] + map_.box(dimension))
        break;
      at[dimension] = corner[dimension];
    }
    if (dimension == map_.rank())
      return;
  }
}

/// Walks the pixels' box from the corner on, and into the images that follow.
void TensorBox::addPixels(const Coordinates& corner, const Coordinates& offsets, const auto& add) {
  Coordinates at = corner;
  for (unsigned pixel = 0; pixel < map_.box(1); ++pixel) {
    Coordinates moved;
    std::ranges::transform(at, offsets, moved.begin(), std::plus());
    add(moved);
    for (unsigned dimension = 1; dimension < map_.rank(); ++dimension) {
      at[dimension] += map_.step(dimension);
      if (dimension == map_.rank() - 1 ||
          at[dimension] < map_.size(dimension) + map_.upperCorner[dimension - 1])
        break;
      at[dimension] = map_.lowerCorner[dimension - 1];
    }
  }
}

TensorBox::TensorBox(Warp& warp, unsigned lane, Access access, const TensorMap& map,
                     const Coordinates& corner, const Coordinates& offsets)
    : map_(map), elementBytes_(map.interleave != 0 ? 16 * map.interleave : map.elementBytes()),
      rowBytes_(map.visits(0) * elementBytes_),
      pitch_(map.interleave == 0 ? std::max(rowBytes_, map.swizzleBytes()) : rowBytes_) {
  const int64_t step = map.step(0);
  const auto visitsBefore = [&](int64_t end) {
    return std::clamp<int64_t>((end - corner[0] + step - 1) / step, 0, map.visits(0));
  };
  first_ = visitsBefore(0);
  inside_ = visitsBefore(map.size(0)) - first_;

  const auto add = [&](const Coordinates& at) {
    uint64_t address = map.address + (corner[0] + first_ * step) * elementBytes_;
    bool inside = inside_ != 0;
    for (unsigned dimension = 1; dimension < map.rank(); ++dimension) {
      inside = inside && at[dimension] >= 0 && at[dimension] < map.size(dimension);
      address += at[dimension] * map.strides[dimension - 1];
    }
    rows_.push_back(inside ? warp.access(lane, ptx::Space::Global, address,
                                         ((inside_ - 1) * step + 1) * elementBytes_,
                                         map.elementBytes(), access)
                           : nullptr);
  };
  if (map.im2col != 0)
    addPixels(corner, offsets, add);
  else
    addTiledRows(corner, add);
}

TensorBox::Place TensorBox::place(Warp& warp, unsigned lane, uint64_t address,
                                  Access access) const {
  const unsigned line = map_.swizzleBytes();
  const uint64_t size = (rows_.size() * pitch_ + line - 1) / line * line;
  return {warp.access(lane, ptx::Space::SharedCluster, address, size, kSharedAlignment, access),
          static_cast<uint32_t>(address)};
}

void TensorBox::forEachPiece(Place place, unsigned row, const auto& use) const {
  if (map_.swizzle == 0) {
    use(place.host + row * pitch_, 0, rowBytes_);
    return;
  }
  const unsigned chunkMask = map_.swizzleBytes() / kChunkBytes - 1;
  for (unsigned offset = 0; offset < rowBytes_; offset += kChunkBytes) {
    const unsigned plain = row * pitch_ + offset;
    const unsigned flips = (place.address + plain) / kSharedAlignment & chunkMask;
    use(place.host + (plain ^ flips * kChunkBytes), offset, kChunkBytes);
  }
}

void TensorBox::forEachRun(std::byte* row, const auto& use) const {
  if (map_.step(0) == 1) {
    use(row, first_ * elementBytes_, inside_ * elementBytes_);
    return;
  }
  for (unsigned index = 0; index < inside_; ++index)
    use(row + index * map_.step(0) * elementBytes_, (first_ + index) * elementBytes_,
        elementBytes_);
}

void TensorBox::fill(RowBuffer& row) const {
  // The NaN that `fma.oob` treats as zero, repeated for the wider types.
  const uint16_t pattern = map_.fillsWithNan != 0 ? 0x7ff7 : 0;
  for (unsigned offset = 0; offset < rowBytes_; offset += sizeof(pattern))
    std::memcpy(&row[offset], &pattern, sizeof(pattern));
}

void TensorBox::load(Place to) const {
  alignas(kChunkBytes) RowBuffer outside, staged;
  fill(outside);
  fill(staged);
  const bool rounds = map_.element == Element::TF32 || map_.element == Element::TF32Ftz;
  for (unsigned row = 0; row < rows_.size(); ++row) {
    if (rows_[row])
      forEachRun(rows_[row], [&](const std::byte* global, unsigned offset, unsigned size) {
        std::memcpy(&staged[offset], global, size);
        if (rounds)
          roundToTf32({&staged[offset], size});
      });
    const RowBuffer& source = rows_[row] ? staged : outside;
    forEachPiece(to, row, [&](std::byte* shared, unsigned offset, unsigned size) {
      std::memcpy(shared, &source[offset], size);
    });
  }
}

void TensorBox::store(Place from, Reduction operation) const {
  alignas(kChunkBytes) RowBuffer staged;
  for (unsigned row = 0; row < rows_.size(); ++row) {
    if (!rows_[row])
      continue;
    forEachPiece(from, row, [&](const std::byte* shared, unsigned offset, unsigned size) {
      std::memcpy(&staged[offset], shared, size);
    });
    forEachRun(rows_[row], [&](std::byte* global, unsigned offset, unsigned size) {
      operation(global, &staged[offset], size);
    });
  }
}

} // namespace vgpu::vm
