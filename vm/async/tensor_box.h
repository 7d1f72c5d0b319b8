// The box of a tensor that one tensor copy moves, as rows in global and in shared memory.
#pragma once

#include "vm/async/reduction.h"
#include "vm/async/tensor_map.h"
#include "vm/warp.h"

#include <vector>

namespace vgpu::vm {

class TensorBox {
public:
  using Coordinates = std::array<int64_t, TensorMap::kMaxRank>;

  /// The box at `corner` of a valid map. `offsets` move each pixel of an im2col box. Checks every
  /// global address, and faults for `lane`.
  TensorBox(Warp& warp, unsigned lane, Access access, const TensorMap& map,
            const Coordinates& corner, const Coordinates& offsets);

  /// Where the box lies in a block's shared memory. The swizzle goes by the address.
  struct Place {
    std::byte* host;
    uint32_t address;
  };
  Place place(Warp& warp, unsigned lane, uint64_t address, Access access) const;

  /// What an mbarrier counts: the elements outside the tensor too.
  uint32_t bytes() const { return rows_.size() * rowBytes_; }

  void load(Place to) const;
  void store(Place from, Reduction operation) const;

private:
  /// Elements of 32 bytes, when interleaved.
  static constexpr unsigned kMaxRowBytes = 256 * 32;
  using RowBuffer = std::array<std::byte, kMaxRowBytes>;

  /// The part of a row that is inside the tensor: `count` elements, from the one at `first`.
  struct Row {
    std::byte* host = nullptr;
    unsigned first = 0, count = 0;
  };

  void forEachTiledRow(const Coordinates& corner, const auto& use) const;
  void forEachPixel(const Coordinates& corner, const Coordinates& offsets, const auto& use) const;
  Row locate(Warp& warp, unsigned lane, Access access, const Coordinates& at) const;
  void fill(RowBuffer& row) const;
  /// Calls `use(shared bytes, offset in the row, size)` for the pieces of a row.
  void forEachPiece(Place place, unsigned row, const auto& use) const;
  /// Calls `use(global bytes, offset in the row, size)` for the part that is inside the tensor.
  void forEachRun(const Row& row, const auto& use) const;

  TensorMap map_;
  unsigned elementBytes_, rowLength_, rowBytes_, pitch_;
  std::vector<Row> rows_;
};

} // namespace vgpu::vm
