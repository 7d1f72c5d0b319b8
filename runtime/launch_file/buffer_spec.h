// A named buffer and what it holds at the start of a run.
#pragma once

#include "runtime/launch_file/array.h"

namespace vgpu::launch {

/// No device has more, and sizes below it cannot overflow.
constexpr uint64_t kMostElements = uint64_t{1} << 40;

struct Fill {
  Number value = Integer{0};
};
struct Iota {
  Number first = Integer{0};
};
struct Random {
  uint64_t seed = 0;
  Number min, max;
};

struct BufferSpec {
  std::string name;
  ElementType type;
  uint64_t count = 0;
  std::variant<Fill, Iota, Random, Bytes> contents;
  std::string file; ///< Where the Bytes came from, if not from a list.

  static BufferSpec holding(std::string name, Array array);

  uint64_t size() const { return count * type.size; }
  /// Throws if the numbers in `contents` do not suit the type.
  void check() const;
  /// `memory` is `size()` zero bytes.
  void initialise(std::span<std::byte> memory) const;
};

} // namespace vgpu::launch
