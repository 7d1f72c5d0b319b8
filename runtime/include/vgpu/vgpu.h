// The C++ API: devices, buffers, modules and launches. Failures are thrown as vgpu::Error.
//
// Buffers, modules and kernels are cheap handles that keep their device alive. Devices share
// nothing with each other, and every call is safe from any thread.
#pragma once

#include "vgpu/analysis.h"
#include "vgpu/error.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace vgpu {

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  uint64_t count() const { return uint64_t{x} * y * z; }
  bool operator==(const Dim3&) const = default;
};

/// Global memory, which starts as zeros. It is freed with its last handle.
class VGPU_API Buffer {
public:
  struct State;
  explicit Buffer(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// As kernels see it. The host cannot follow it.
  uint64_t address() const;
  size_t size() const;
  /// The contents in place, for use while no kernel touches them.
  std::span<std::byte> bytes() const;

  void write(std::span<const std::byte> from, size_t offset = 0) const;
  void read(std::span<std::byte> into, size_t offset = 0) const;

  template <class T> std::vector<T> read() const {
    std::vector<T> values(size() / sizeof(T));
    read(std::as_writable_bytes(std::span(values)));
    return values;
  }

private:
  std::shared_ptr<State> state_;
};

/// The bytes of one kernel parameter: a buffer's address, or a value as it lies in memory.
class Argument {
public:
  Argument(const Buffer& buffer) : Argument(buffer.address()) {}
  template <class T>
    requires std::is_trivially_copyable_v<T>
  Argument(const T& value) : Argument(fromBytes(std::as_bytes(std::span(&value, 1)))) {}

  static Argument fromBytes(std::span<const std::byte> bytes) {
    Argument argument;
    argument.bytes_.assign(bytes.begin(), bytes.end());
    return argument;
  }

  std::span<const std::byte> bytes() const { return bytes_; }

private:
  Argument() = default;

  std::vector<std::byte> bytes_;
};

struct ParameterInfo {
  std::string name;
  std::string type; ///< Of one element, as in PTX but without the dot: "u64", or "b8" for a struct.
  uint32_t size = 0, alignment = 1, offset = 0;
};

struct KernelInfo {
  std::string name;
  std::vector<ParameterInfo> parameters;
  uint32_t sharedBytes = 0; ///< Static, for each block.
  uint32_t localBytes = 0;  ///< For each thread.
  uint32_t registers = 0;   ///< From the machine code if some came along, or else an estimate.
  std::optional<Dim3> maxBlock, requiredBlock, requiredCluster;
};

struct VariableInfo {
  std::string name;
  std::string space; ///< "global", "const" or "shared".
  std::string type;  ///< Of one element.
  uint64_t size = 0;
};

struct Progress {
  uint64_t finishedBlocks = 0, totalBlocks = 0;
  std::chrono::duration<double> elapsed{};
};

struct LaunchOptions {
  Dim3 grid, block;
  uint32_t sharedBytes = 0; ///< Dynamic, up to all that the device has.
  std::optional<Dim3> cluster;
  /// Called from another thread every 50 ms while the launch runs. Returning false stops the
  /// launch, which then throws ErrorKind::Stopped.
  std::function<bool(const Progress&)> watch;
};

class VGPU_API Kernel {
public:
  struct State;
  explicit Kernel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  const KernelInfo& info() const;

  /// Throws what `launch` would for this shape, without running anything.
  void check(const LaunchOptions& options) const;
  /// Runs the grid to its end. Any kernel may use a grid-wide barrier. After a fault the device
  /// is still usable.
  void launch(const LaunchOptions& options, const std::vector<Argument>& arguments = {}) const;

  const State& state() const { return *state_; }

private:
  std::shared_ptr<State> state_;
};

class VGPU_API Module {
public:
  struct State;
  explicit Module(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// In the order of the text.
  std::vector<std::string> kernelNames() const;
  std::vector<VariableInfo> variables() const;

  /// Compiles the kernel if this is its first use. `name` is as in the PTX, or the plain name of
  /// a C++ kernel if only one has it.
  Kernel kernel(std::string_view name) const;
  /// The memory of a `.global` or `.const` variable.
  Buffer variable(std::string_view name) const;

private:
  std::shared_ptr<State> state_;
};

struct VGPU_API DeviceOptions {
  /// The card whose limits apply, such as "h100" or "t4".
  std::string model = "h100";
  /// Host threads that run blocks. With 0, one for each CPU that the process may use.
  unsigned threads = 0;
  /// "portable", "avx2" or "avx512". If empty, the best that the processor has.
  std::string simd;
  /// How many warps issue together, up to 64. With 0 it is chosen for each kernel.
  unsigned dispatchWarps = 0;
  /// Receives what kernels print, one call at a time. If empty, the text goes to standard output.
  std::function<void(std::string_view)> output;
  AnalysisOptions analysis;

  /// The defaults, changed by VGPU_DEVICE, VGPU_THREADS, VGPU_CHECK and the other variables.
  static DeviceOptions fromEnvironment();
};

/// The values that DeviceOptions::model may have.
VGPU_API std::vector<std::string> deviceModels();

class VGPU_API Device {
public:
  struct State;
  explicit Device(const DeviceOptions& options = DeviceOptions::fromEnvironment());

  /// Diagnostics call the buffer by `name`. It may be empty, and `size` may be 0.
  Buffer allocate(size_t size, std::string_view name = {}) const;
  template <class T> Buffer upload(const std::vector<T>& values, std::string_view name = {}) const {
    Buffer buffer = allocate(values.size() * sizeof(T), name);
    buffer.write(std::as_bytes(std::span(values)));
    return buffer;
  }

  /// `image` is PTX text, a fatbin, or a cubin that carries its PTX. Diagnostics call it `name`.
  Module load(std::string_view image, std::string_view name = "<ptx>") const;
  /// A file whose name ends in ".cu" is CUDA source, which nvcc compiles with `flags`.
  Module loadFile(const std::string& path, const std::vector<std::string>& flags = {}) const;
  /// The same for CUDA source in memory. It may include files from the working folder.
  Module compile(std::string_view source, const std::vector<std::string>& flags = {},
                 std::string_view name = "source.cu") const;

  /// What the checker has found so far.
  std::vector<Finding> findings() const;
  /// The launches and findings so far, as JSON.
  std::string report() const;
  /// The number that the next launch will have in the report.
  uint64_t nextLaunchNumber() const;

  const State& state() const { return *state_; }

private:
  std::shared_ptr<State> state_;
};

} // namespace vgpu
