// A module on a device: its variables have addresses, and its kernels are compiled on first use.
#pragma once

#include "frontend/module.h"
#include "vm/warp.h"

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace vgpu::vm {

struct Program;

/// One thread's call of a function that the host supplies, such as `vprintf`. Such calls run one
/// at a time within a launch, in a fixed order.
struct HostCall {
  Warp& warp;
  unsigned lane;
  /// The bytes of each argument, as the module declared them. Check their number and sizes.
  std::span<const std::span<const std::byte>> arguments;
};

/// Returns the result's bits, if it has one.
using HostFunction = std::function<uint64_t(const HostCall&)>;
using HostFunctions = std::map<std::string, HostFunction, std::less<>>;

struct Parameter {
  const ptx::Variable* variable;
  uint32_t offset;
};

/// All builds of a kernel give the same results.
enum class Build : uint8_t {
  Fast,
  AsWritten,   ///< Every instruction runs, in its place and with a mark before it.
  Inspectable, ///< As written, and each register keeps its value when it is no longer needed.
};

/// A compiled kernel.
struct Kernel {
  const Image* image = nullptr;
  uint32_t index = 0; ///< Of its function.
  const ptx::Function* function = nullptr;
  std::vector<Parameter> parameters;
  uint32_t parameterBytes = 0;
  uint32_t staticSharedBytes = 0; ///< With that of the functions it calls.
  uint32_t localBytes = 0;        ///< For each thread, without recursion and `alloca`.
  uint32_t registers = 0;         ///< An estimate of the 32-bit registers that a thread needs.
  std::shared_ptr<Program> program;
};

class Image {
public:
  /// Gives a `.global` variable, or the whole bank of `.const` ones (then `variable` is null),
  /// zeroed memory in the AddressMap. The caller owns it, and frees it after the image.
  struct Placement {
    uint64_t address;
    std::byte* host;
  };
  using Allocator =
      std::function<Placement(const ptx::Variable* variable, uint64_t size, uint32_t alignment)>;

  /// Places and initialises the variables. Throws ptx::Error.
  Image(std::shared_ptr<const ptx::Module> module, const Allocator& allocate,
        HostFunctions hostFunctions);
  ~Image();

  const ptx::Module& module() const { return *module_; }
  /// The device address of a `.global` or `.const` variable, by its index in the module.
  uint64_t addressOf(uint32_t variable) const { return addresses_.at(variable); }
  /// By the index of its function. Throws ptx::Error. Safe to call from any thread.
  const Kernel& kernel(uint32_t function, Build build = Build::Fast) const;
  static uint64_t addressOfFunction(uint32_t function);
  /// The index of the function that a pointer leads to.
  std::optional<uint32_t> functionAt(uint64_t address) const;

  const HostFunctions& hostFunctions() const { return hostFunctions_; }
  const Placement& constants() const { return constants_; }
  uint64_t constantBytes() const { return constantBytes_; }

private:
  void initialise(const ptx::Variable& variable, std::byte* host) const;

  std::shared_ptr<const ptx::Module> module_;
  HostFunctions hostFunctions_;
  std::vector<uint64_t> addresses_;
  Placement constants_{};
  uint64_t constantBytes_ = 0;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<uint32_t, Build>, Kernel> kernels_;
};

} // namespace vgpu::vm
