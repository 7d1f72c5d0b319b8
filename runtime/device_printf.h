// The formats of a kernel's `printf`, which are a little fewer than C's.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace vgpu::rt {

/// The most that one call prints, and the longest string that it reads.
inline constexpr size_t kPrintBytesPerCall = size_t{1} << 20;

/// How to reach the calling thread's memory.
struct PrintfMemory {
  /// The bits of the argument that lies at an offset in the buffer of arguments.
  std::function<uint64_t(uint64_t offset, unsigned size)> argument;
  std::function<std::string(uint64_t address, size_t longest)> string;
};

struct Printed {
  std::string text;
  int arguments = 0; ///< What the call returns.
};

Printed formatPrintf(std::string_view format, const PrintfMemory& memory);

} // namespace vgpu::rt
