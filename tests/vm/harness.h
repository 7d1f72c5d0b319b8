// Runs PTX on the VM for tests.
#pragma once

#include "vm/machine.h"

#include <cstring>
#include <deque>
#include <map>
#include <string>
#include <vector>

namespace vgpu::test {

struct Shape {
  ptx::Extent grid{1, 1, 1}, block{32, 1, 1}, cluster{1, 1, 1};
  uint32_t sharedBytes = 0;
};

/// A machine with its memory. Launches throw ptx::Error and vm::Fault.
class Rig {
public:
  explicit Rig(const vm::MachineOptions& options = {}) : machine_(memory_, options) {}

  /// Both return the address of a new buffer.
  uint64_t allocate(size_t bytes, const std::string& name = "");
  template <class T> uint64_t upload(const std::vector<T>& values, const std::string& name = "") {
    const uint64_t address = allocate(values.size() * sizeof(T), name);
    std::memcpy(bytesAt(address).data(), values.data(), values.size() * sizeof(T));
    return address;
  }
  /// The whole buffer that starts at the address.
  template <class T = uint32_t> std::vector<T> download(uint64_t address) const {
    const auto bytes = bytesAt(address);
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
    return values;
  }

  /// Runs the module's first kernel. Each argument is cut to its parameter's size. A module that
  /// names no version is taken as PTX 9.0 for sm_90a.
  void run(const std::string& module, const Shape& shape, const std::vector<uint64_t>& arguments);

  vm::HostFunctions hostFunctions;
  /// Its other fields are set by `run`.
  vm::Launch launch;

private:
  std::span<std::byte> bytesAt(uint64_t address) const;

  vm::AddressMap memory_;
  vm::Machine machine_;
  std::deque<std::vector<std::byte>> buffers_;
};

/// Each register's value in each thread, after a fragment has run.
class LaneValues {
public:
  explicit LaneValues(std::map<std::string, std::vector<uint64_t>> values)
      : values_(std::move(values)) {}

  /// Zero-extended. A predicate is 0 or 1.
  const std::vector<uint64_t>& u64(const std::string& name) const { return values_.at(name); }
  std::vector<uint32_t> u32(const std::string& name) const {
    return {u64(name).begin(), u64(name).end()};
  }
  bool operator==(const LaneValues&) const = default;

private:
  std::map<std::string, std::vector<uint64_t>> values_;
};

using LaneInputs = std::map<std::string, std::vector<uint64_t>>;

/// Wraps a fragment, which starts with its `.reg` declarations, in a kernel with one thread for
/// each input value (32 without inputs; over 1,024, a multiple of 256). The inputs are registers'
/// bits.
LaneValues runLanes(const std::string& fragment, const LaneInputs& inputs = {},
                    const vm::MachineOptions& options = {});

/// Every SIMD target of this processor, each with other widths of dispatch and numbers of threads.
std::vector<vm::MachineOptions> everyMachine();

} // namespace vgpu::test
