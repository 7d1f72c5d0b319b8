#include "vm/async/tensor_box.h"

#include "vm/numerics/formats.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

using Element = TensorMap::Element;

constexpr unsigned kChunkBytes = 16, kSharedAlignment = 128;

int64_t roundUp(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }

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

void TensorBox::forEachTiledRow(const Coordinates& corner, const auto& use) const {
  for (Coordinates at = corner;;) {
    use(at);
    unsigned dimension = 1;
    for (; dimension < map_.rank(); ++dimension) {
      at[dimension] += map_.step(dimension);
      if (at[dimension] < corner[dimension] + map_.visits(dimension) * map_.step(dimension))
        break;
      at[dimension] = corner[dimension];
    }
    if (dimension == map_.rank())
      return;
  }
}

/// Walks the pixels' box from the corner on, and into the images that follow.
void TensorBox::forEachPixel(const Coordinates& corner, const Coordinates& offsets,
                             const auto& use) const {
  Coordinates at = corner;
  for (unsigned pixel = 0; pixel < map_.box(1); ++pixel) {
    Coordinates moved;
    std::ranges::transform(at, offsets, moved.begin(), std::plus());
    use(moved);
    unsigned axis = 0;
    for (; axis < map_.axes(); ++axis) {
      const unsigned dimension = map_.dimensionOf(axis);
      at[dimension] += map_.step(dimension);
      if (at[dimension] < map_.pixelsEnd(axis))
        break;
      at[dimension] = map_.lowerCorner[axis];
    }
    if (axis == map_.axes())
      at[map_.rank() - 1] += map_.step(map_.rank() - 1);
  }
}

TensorBox::Row TensorBox::locate(Warp& warp, unsigned lane, Access access,
                                 const Coordinates& at) const {
  uint64_t address = map_.address, lastRow = map_.address;
  for (unsigned dimension = 1; dimension < map_.rank(); ++dimension) {
    if (at[dimension] < 0 || at[dimension] >= map_.size(dimension))
      return {};
    address += at[dimension] * map_.strides[dimension - 1];
    lastRow += (map_.size(dimension) - 1) * map_.strides[dimension - 1];
  }
  // An H100 stores whole chunks, even past the end of a row. Past the end of the last row that
  // would be a fault here, in a program that is right by the manual.
  const bool spills = access != Access::Read && address != lastRow && elementBytes_ < kChunkBytes;
  const int64_t length = roundUp(map_.size(0), spills ? kChunkBytes / elementBytes_ : 1);

  const int64_t step = map_.step(0);
  const auto visitsBefore = [&](int64_t end) -> unsigned {
    return std::clamp<int64_t>((end - at[0] + step - 1) / step, 0, rowLength_);
  };
  const unsigned first = visitsBefore(0), count = visitsBefore(length) - first;
  if (count == 0)
    return {};
  return {warp.access(lane, ptx::Space::Global, address + (at[0] + first * step) * elementBytes_,
                      ((count - 1) * step + 1) * elementBytes_, map_.elementBytes(), access),
          first, count};
}

TensorBox::TensorBox(Warp& warp, unsigned lane, Access access, const TensorMap& map,
                     const Coordinates& corner, const Coordinates& offsets)
    : map_(map), elementBytes_(map.interleave != 0 ? 16 * map.interleave : map.elementBytes()),
      rowLength_(map.interleave != 0 && map.im2col != 0 ? 1 : map.visits(0)),
      rowBytes_(rowLength_ * elementBytes_),
      pitch_(map.interleave == 0 ? std::max(rowBytes_, map.swizzleBytes()) : rowBytes_) {
  const auto add = [&](const Coordinates& at) { rows_.push_back(locate(warp, lane, access, at)); };
  if (map.im2col != 0)
    forEachPixel(corner, offsets, add);
  else
    forEachTiledRow(corner, add);
}

TensorBox::Place TensorBox::place(Warp& warp, unsigned lane, uint64_t address,
                                  Access access) const {
  const uint64_t size = roundUp(rows_.size() * pitch_, map_.swizzleBytes());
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

void TensorBox::forEachRun(const Row& row, const auto& use) const {
  const unsigned step = map_.step(0), run = step == 1 ? row.count : 1;
  for (unsigned index = 0; index < row.count; index += run)
    use(row.host + index * step * elementBytes_, (row.first + index) * elementBytes_,
        run * elementBytes_);
}

void TensorBox::fill(RowBuffer& row) const {
  // The NaN that `fma.oob` treats as zero, repeated for the wider types.
  const uint16_t pattern = map_.fillsWithNan != 0 ? 0x7ff7 : 0;
  for (unsigned offset = 0; offset < rowBytes_; offset += sizeof(pattern))
    std::memcpy(&row[offset], &pattern, sizeof(pattern));
}

void TensorBox::load(Place to) const {
  alignas(kChunkBytes) RowBuffer staged;
  const bool rounds = map_.element == Element::TF32 || map_.element == Element::TF32Ftz;
  for (unsigned row = 0; row < rows_.size(); ++row) {
    if (rows_[row].count < rowLength_)
      fill(staged);
    forEachRun(rows_[row], [&](const std::byte* global, unsigned offset, unsigned size) {
      std::memcpy(&staged[offset], global, size);
      if (rounds)
        roundToTf32({&staged[offset], size});
    });
    forEachPiece(to, row, [&](std::byte* shared, unsigned offset, unsigned size) {
      std::memcpy(shared, &staged[offset], size);
    });
  }
}

void TensorBox::store(Place from, Reduction operation) const {
  alignas(kChunkBytes) RowBuffer staged;
  for (unsigned row = 0; row < rows_.size(); ++row) {
    forEachPiece(from, row, [&](const std::byte* shared, unsigned offset, unsigned size) {
      std::memcpy(&staged[offset], shared, size);
    });
    forEachRun(rows_[row], [&](std::byte* global, unsigned offset, unsigned size) {
      operation(global, &staged[offset], size);
    });
  }
}

} // namespace vgpu::vm
