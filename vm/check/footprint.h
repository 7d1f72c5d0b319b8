// The bytes of a buffer that an operation touched, for finding races between streams.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace vgpu::vm::check {

/// It never holds a byte that was not added. Of a very scattered set it drops some.
class Footprint {
public:
  void add(uint64_t offset, uint64_t size);
  /// Must come between the last `add` and any `firstCommonByte`.
  void close();
  std::optional<uint64_t> firstCommonByte(const Footprint& other) const;

private:
  struct Run {
    uint64_t begin, end;
  };

  std::vector<Run> runs_;
  uint64_t limit_ = UINT64_MAX;
};

} // namespace vgpu::vm::check
