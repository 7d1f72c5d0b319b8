// What one warp's access to memory costs, by the rules that an H100's counters follow.
#pragma once

#include "vm/warp.h"

namespace vgpu::vm::profile {

constexpr unsigned kWordBytes = 4, kSectorBytes = 32, kLineBytes = 128;

/// One instruction of one warp. Each address is aligned to `size`, which is at most 16.
struct Request {
  std::array<uint64_t, kWarpSize> addresses;
  LaneMask lanes = 0;
  unsigned size = kWordBytes;
};

/// When lanes that want the same word are served together.
enum class Sharing : uint8_t {
  Paired, ///< Always, and wide lanes that come in equal pairs take half the room: `ld.shared`.
  Words,  ///< Always: stores, generic loads and `ldmatrix`.
  None,   ///< Never: atomics and the writes of `cp.async`.
};

/// 128 aligned bytes: a line of the caches, or a row through all banks of shared memory.
struct Line {
  uint64_t number;
  uint32_t words; ///< A bit for each word that is touched.

  /// A bit for each of the four.
  unsigned sectors() const {
    const uint32_t any = (((words & 0x7f7f'7f7fU) + 0x7f7f'7f7fU) | words) & 0x8080'8080U;
    return any * 0x0020'4081U >> 28;
  }
};

/// std::popcount is a call into a library on the portable target.
constexpr unsigned countBits(uint32_t bits) {
  bits -= bits >> 1 & 0x5555'5555;
  bits = (bits & 0x3333'3333) + (bits >> 2 & 0x3333'3333);
  return ((bits + (bits >> 4)) & 0x0f0f'0f0f) * 0x0101'0101 >> 24;
}

constexpr unsigned countSectors(unsigned sectors) {
  return 0x4332'3221'3221'2110 >> 4 * sectors & 0xf;
}

/// The lines that some lanes of a request touch. Without sharing, a line comes once more for each
/// time that one of its words is wanted again.
class Footprint {
public:
  Footprint(const Request& request, LaneMask lanes, Sharing sharing);

  std::span<const Line> lines() const { return {lines_.data(), count_}; }
  /// The most words that any one bank must deliver.
  unsigned bankPasses() const;

private:
  std::array<Line, kWarpSize> lines_;
  size_t count_ = 0;
};

/// Wavefronts or sectors, and how few the same lanes could have needed.
struct Cost {
  unsigned units = 0, ideal = 0;
};

Cost wavefrontsOf(const Request& request, Sharing sharing);
Cost sectorsOf(const Request& request, const Footprint& footprint);
/// The constant cache serves one address at a time.
unsigned distinctAddresses(const Request& request);
/// Local memory holds each word of a warp's threads side by side. This gives the first word's.
Request interleaved(Request request);

} // namespace vgpu::vm::profile
