// Code that is loaded on a device, and its kernels.
#pragma once

#include "frontend/names.h"
#include "runtime/code.h"
#include "runtime/memory.h"
#include "runtime/model.h"

#include <map>
#include <memory>
#include <optional>

namespace vgpu::vm {
class Image;
struct Kernel;
} // namespace vgpu::vm

namespace vgpu::rt {

class Context;
class Module;

struct Shape {
  Dim3 grid, block;
  uint64_t sharedBytes = 0; ///< Dynamic.
  std::optional<Dim3> cluster;
  bool cooperative = false;
};

/// What a program may change about a kernel.
struct KernelSettings {
  std::optional<uint32_t> maxDynamicSharedBytes;
  int carveout = -1;
  std::optional<Dim3> cluster;
  bool nonPortableClusters = false;
};

/// A compiled kernel, which keeps its module loaded.
class Kernel {
public:
  Kernel(std::shared_ptr<const Module> module, uint32_t function);

  const Module& module() const { return *module_; }
  const vm::Kernel& compiled() const { return *compiled_; }
  const std::string& name() const;
  uint32_t registers() const { return registers_; }
  uint32_t localBytes() const;
  uint32_t maxThreads() const;
  uint32_t maxDynamicSharedBytes(const KernelSettings& settings) const;
  std::optional<Dim3> requiredCluster(const KernelSettings& settings) const;
  /// Settings that allow all that the device can do.
  KernelSettings widestSettings() const;
  /// How many blocks one multiprocessor holds at a time.
  uint32_t residentBlocks(const KernelSettings& settings, uint32_t threads,
                          uint64_t dynamicSharedBytes) const;

  /// Throws if a card would refuse the shape. Adds the cluster size that the kernel requires.
  Shape checked(Shape shape, const KernelSettings& settings) const;

private:
  const Model& model() const;
  void checkBlock(const Shape& shape, const KernelSettings& settings) const;
  void checkCluster(Shape& shape, const KernelSettings& settings) const;

  std::shared_ptr<const Module> module_;
  const vm::Kernel* compiled_;
  uint32_t registers_;
};

/// Managed variables by name. Several loads of one Code may share them.
using ManagedVariables = std::map<std::string, Lease>;

class Module : public std::enable_shared_from_this<Module> {
public:
  Module(std::shared_ptr<Context> context, Code code, ManagedVariables& managed);
  ~Module();

  Context& context() const { return *context_; }
  const Code& code() const { return code_; }
  const vm::Image& image() const { return *image_; }
  /// The memory of a `.global` or `.const` variable.
  std::optional<Allocation> variable(std::string_view name) const;

private:
  std::shared_ptr<Context> context_;
  Code code_;
  std::vector<Lease> memory_;
  std::unique_ptr<vm::Image> image_;
};

using ptx::plainName;

inline Dim3 toDim3(const std::array<uint32_t, 3>& extent) {
  return {extent[0], extent[1], extent[2]};
}

} // namespace vgpu::rt
