// A launch file describes a whole run: a module, its buffers, its launches and their results.
#pragma once

#include "runtime/launch_file/buffer_spec.h"
#include "runtime/launch_file/compare.h"
#include "vgpu/vgpu.h"

#include <optional>

namespace vgpu::launch {

constexpr std::string_view kLaunchFileSuffix = ".vgpu.json";

/// A parameter's bytes, with room left for the addresses of buffers.
struct ArgumentSpec {
  struct Pointer {
    size_t position = 0; ///< In `bytes`, which holds the offset into the buffer there.
    size_t buffer = 0;
  };

  Bytes bytes;
  std::vector<Pointer> pointers;
  std::optional<ElementType> scalar; ///< Set if it is one number.

  void addPointer(size_t buffer, uint64_t offset = 0);
  Bytes resolve(std::span<const uint64_t> addresses) const;
};

struct LaunchSpec {
  std::string place; ///< For messages.
  std::string kernel;
  Dim3 grid, block;
  std::optional<Dim3> cluster;
  uint32_t sharedBytes = 0;
  uint64_t repeat = 1;
  std::vector<ArgumentSpec> arguments;
};

struct SymbolSpec {
  std::string place;
  std::string variable;
  size_t buffer = 0;
};

struct Expectation {
  size_t buffer = 0;
  std::string file; ///< Empty if the entry only marks an output.
  std::optional<Tolerance> tolerance;
};

/// Its paths are ready to open, and buffers are referred to by their index.
struct LaunchFile {
  std::string path;
  std::string module; ///< PTX, a binary that holds some, or CUDA source.
  std::vector<BufferSpec> buffers;
  std::vector<SymbolSpec> symbols;
  std::vector<LaunchSpec> launches;
  std::vector<Expectation> expectations;

  /// Reads the input files too, but neither the module nor the expected files.
  static LaunchFile read(const std::string& path);
  static LaunchFile parse(std::string_view text, const std::string& path);

  /// Throws if no buffer has the name.
  size_t bufferNamed(std::string_view name) const;
};

} // namespace vgpu::launch
