// The CUDA calls that kernels make themselves: dynamic parallelism, and cudaGraphSetConditional.
//
// What a grid launches runs after that grid has ended, one item at a time in the order of the
// calls, and tail launches last. CUDA promises no more overlap, and that order satisfies every
// stream and event that a kernel can make.
#pragma once

#include "runtime/context.h"

namespace vgpu::rt {

/// What one grid has asked for. vm::Launch::host points to it.
class DeviceWork {
public:
  struct Item {
    std::optional<Launch> launch;
    std::function<void()> transfer; ///< Otherwise a copy or a fill.
  };
  /// A launch whose thread is still writing the arguments.
  struct Prepared {
    std::optional<Kernel> kernel;
    Shape shape;
    Lease arguments;
  };

  explicit DeviceWork(const Kernel& parent) : parent(parent) {}

  void moveInReverseTo(std::vector<Item>& stack);

  const Kernel& parent;
  std::vector<Item> items, tailItems;
  std::map<uint64_t, Prepared> prepared;
  /// By block and thread.
  std::map<std::pair<ptx::Extent, ptx::Extent>, uint32_t> lastErrors;
  std::map<std::string, Lease> strings;
};

void addDeviceRuntime(vm::HostFunctions& functions);

} // namespace vgpu::rt
