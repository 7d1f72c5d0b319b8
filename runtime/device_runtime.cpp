#include "runtime/device_runtime.h"

#include "runtime/status.h"
#include "runtime/transfer.h"
#include "vm/machine.h"

#include <cstring>

namespace vgpu::rt {
namespace {

using vm::HostCall;

// Values from the runtime API's headers, which this part of vgpu does without.
constexpr uint64_t kTailLaunchStream = 3;
constexpr auto kInvalidConfiguration = Status{9}, kInvalidDeviceFunction = Status{98},
               kTooManyPendingLaunches = Status{69};
constexpr uint32_t kRuntimeVersion = 13000;

/// Keeps a runaway kernel from filling the host's memory with launches.
constexpr size_t kMostPendingItems = size_t{1} << 20;

DeviceWork& workOf(const HostCall& call) {
  return *static_cast<DeviceWork*>(call.warp.launch().host);
}

Context& contextOf(const HostCall& call) { return workOf(call).parent.module().context(); }

auto callerOf(const HostCall& call) {
  return std::pair(call.warp.blockIndex(), call.warp.threadIndex(call.lane));
}

Dim3 sizeArgument(const HostCall& call, unsigned position) {
  if (position >= call.arguments.size() || call.arguments[position].size() != sizeof(Dim3))
    call.warp.fault(call.lane, vm::FaultKind::BadCall, "this function needs a 'dim3' here");
  std::array<uint32_t, 3> extent{};
  std::memcpy(extent.data(), call.arguments[position].data(), sizeof extent);
  return toDim3(extent);
}

/// Writes a result where the first argument points.
template <class T> void answer(const HostCall& call, T value) {
  call.warp.write(call.lane, ptx::Space::Generic, argumentOf(call, 0),
                  std::as_bytes(std::span(&value, 1)));
}

Kernel kernelArgument(const HostCall& call, unsigned position) {
  const Module& module = workOf(call).parent.module();
  const std::optional<uint32_t> function = module.image().functionAt(argumentOf(call, position));
  if (!function || !module.code().ptx->functions()[*function].kernel)
    throw Failure(kInvalidDeviceFunction, "");
  try {
    return {module.shared_from_this(), *function};
  } catch (const Failure& failure) {
    call.warp.fault(call.lane, vm::FaultKind::Unsupported,
                    text("the kernel that this call names cannot run:\n", failure.what()));
  }
}

void add(const HostCall& call, uint64_t stream, DeviceWork::Item item) {
  DeviceWork& work = workOf(call);
  auto& items = stream == kTailLaunchStream ? work.tailItems : work.items;
  if (items.size() >= kMostPendingItems)
    throw Failure(kTooManyPendingLaunches, "");
  items.push_back(std::move(item));
}

uint64_t prepare(const HostCall& call, DeviceWork::Prepared prepared, uint64_t bytes) {
  Context& context = contextOf(call);
  prepared.arguments = context.hardware().memory().allocate(
      {.size = bytes, .device = context.device(), .name = "a launch's arguments", .zeroed = true});
  const uint64_t address = prepared.arguments->address;
  workOf(call).prepared.emplace(address, std::move(prepared));
  return address;
}

DeviceWork::Prepared takePrepared(const HostCall& call, uint64_t address) {
  auto node = workOf(call).prepared.extract(address);
  return node ? std::move(node.mapped()) : DeviceWork::Prepared{};
}

void launch(const HostCall& call, const DeviceWork::Prepared& prepared, uint64_t stream) {
  if (!prepared.kernel)
    throw Failure(Status::InvalidValue, "");
  const Kernel& kernel = *prepared.kernel;
  Launch child{kernel, {}, std::vector<std::byte>(kernel.compiled().parameterBytes)};
  try {
    child.shape = kernel.checked(prepared.shape, kernel.widestSettings());
  } catch (const Failure&) {
    throw Failure(kInvalidConfiguration, "");
  }
  if (const Lease& given = prepared.arguments) {
    std::copy_n(given->host, std::min<size_t>(given->size, child.parameters.size()),
                child.parameters.begin());
  }
  add(call, stream, {std::move(child)});
}

Shape shapeArguments(const HostCall& call, unsigned first) {
  return {sizeArgument(call, first), sizeArgument(call, first + 1), argumentOf(call, first + 2)};
}

Rows rowsArgument(const HostCall& call, unsigned position, uint64_t pitch, const Box& box,
                  vm::Access access) {
  if (box.empty())
    return {};
  uint64_t bytes = 0;
  if (box.width > pitch || __builtin_mul_overflow(pitch, box.height, &bytes))
    throw Failure(Status::InvalidValue, "");
  const uint64_t address = argumentOf(call, position);
  bytes -= pitch - box.width;
  return {call.warp.access(call.lane, ptx::Space::Global, address, bytes, 1, access), pitch};
}

void addCopy(const HostCall& call, const Rows& to, const Rows& from, const Box& box) {
  add(call, argumentOf(call, call.arguments.size() - 1), {{}, [=] { copy(to, from, box); }});
}

void addFill(const HostCall& call, uint64_t pitch, uint32_t value, const Box& box) {
  const Rows to = rowsArgument(call, 0, pitch, box, vm::Access::Write);
  add(call, argumentOf(call, call.arguments.size() - 1), {{}, [=] { fill(to, box, value, 1); }});
}

uint64_t stringResult(const HostCall& call, const std::string& string) {
  Lease& kept = workOf(call).strings[string];
  if (!kept) {
    kept = contextOf(call).hardware().memory().allocate(
        {.size = string.size() + 1, .device = contextOf(call).device()});
    std::memcpy(kept->host, string.c_str(), kept->size);
  }
  return kept->address;
}

/// Registers functions under the names that nvcc calls.
class Registry {
public:
  explicit Registry(vm::HostFunctions& functions) : functions_(functions) {}

  /// One that returns a value. If it throws, that is 0 and the thread has a last error.
  void value(const char* name, uint64_t (*function)(const HostCall&)) {
    insert(name, [function](const HostCall& call) -> uint64_t {
      try {
        return function(call);
      } catch (const Failure& failure) {
        remember(call, failure);
        return 0;
      }
    });
  }

  /// One that returns a cudaError_t.
  void status(const char* name, void (*function)(const HostCall&)) {
    insert(name, [function](const HostCall& call) -> uint64_t {
      try {
        function(call);
        return 0;
      } catch (const Failure& failure) {
        return remember(call, failure);
      }
    });
  }

private:
  static uint32_t remember(const HostCall& call, const Failure& failure) {
    return workOf(call).lastErrors[callerOf(call)] = static_cast<uint32_t>(failure.status);
  }

  void insert(const char* name, const vm::HostFunction& function) {
    functions_[text("__cudaCDP2", name)] = function;
    functions_[text("__cudaCDP2", name, "_ptsz")] = function;
  }

  vm::HostFunctions& functions_;
};

void addLaunches(Registry& registry) {
  registry.value("GetParameterBufferV2", [](const HostCall& call) {
    const Kernel kernel = kernelArgument(call, 0);
    return prepare(call, {kernel, shapeArguments(call, 1)}, kernel.compiled().parameterBytes);
  });
  registry.status("LaunchDeviceV2", [](const HostCall& call) {
    launch(call, takePrepared(call, argumentOf(call, 0)), argumentOf(call, 1));
  });
  registry.value("GetParameterBuffer",
                 [](const HostCall& call) { return prepare(call, {}, argumentOf(call, 1)); });
  registry.status("LaunchDevice", [](const HostCall& call) {
    const Lease arguments = takePrepared(call, argumentOf(call, 1)).arguments;
    launch(call, {kernelArgument(call, 0), shapeArguments(call, 2), arguments},
           argumentOf(call, 5));
  });
  for (const char* name : {"OccupancyMaxActiveBlocksPerMultiprocessor",
                           "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags"}) {
    registry.status(name, [](const HostCall& call) {
      const Kernel kernel = kernelArgument(call, 1);
      const auto threads = static_cast<uint32_t>(argumentOf(call, 2));
      if (threads == 0)
        throw Failure(Status::InvalidValue, "");
      answer(call, kernel.residentBlocks({}, threads, argumentOf(call, 3)));
    });
  }
}

void addMemory(Registry& registry) {
  registry.status("Malloc", [](const HostCall& call) {
    const uint64_t address = contextOf(call).heap().allocate(argumentOf(call, 1));
    answer(call, address);
    if (address == 0)
      throw Failure(Status::OutOfMemory, "");
  });
  registry.status("Free", [](const HostCall& call) {
    if (argumentOf(call, 0) != 0 && !contextOf(call).heap().free(argumentOf(call, 0)))
      throw Failure(Status::InvalidValue, "");
  });
  registry.status("MemcpyAsync", [](const HostCall& call) {
    const Box box{argumentOf(call, 2)};
    addCopy(call, rowsArgument(call, 0, box.width, box, vm::Access::Write),
            rowsArgument(call, 1, box.width, box, vm::Access::Read), box);
  });
  registry.status("Memcpy2DAsync", [](const HostCall& call) {
    const Box box{argumentOf(call, 4), argumentOf(call, 5)};
    addCopy(call, rowsArgument(call, 0, argumentOf(call, 1), box, vm::Access::Write),
            rowsArgument(call, 2, argumentOf(call, 3), box, vm::Access::Read), box);
  });
  registry.status("MemsetAsync", [](const HostCall& call) {
    addFill(call, argumentOf(call, 2), argumentOf(call, 1), {argumentOf(call, 2)});
  });
  registry.status("Memset2DAsync", [](const HostCall& call) {
    addFill(call, argumentOf(call, 1), argumentOf(call, 2),
            {argumentOf(call, 3), argumentOf(call, 4)});
  });
}

/// The order in which work runs satisfies them all, so a handle need not tell them apart.
void addStreamsAndEvents(Registry& registry) {
  for (const char* name : {"StreamCreateWithFlags", "EventCreateWithFlags"})
    registry.status(name, [](const HostCall& call) { answer(call, uint64_t{0x100}); });
  for (const char* name :
       {"StreamDestroy", "StreamWaitEvent", "EventRecord", "EventRecordWithFlags", "EventDestroy"})
    registry.status(name, [](const HostCall&) {});
}

void addQueries(Registry& registry) {
  registry.value("GetLastError", [](const HostCall& call) -> uint64_t {
    const auto node = workOf(call).lastErrors.extract(callerOf(call));
    return node ? node.mapped() : 0;
  });
  registry.value("PeekAtLastError", [](const HostCall& call) -> uint64_t {
    const auto found = workOf(call).lastErrors.find(callerOf(call));
    return found == workOf(call).lastErrors.end() ? 0 : found->second;
  });
  registry.value("GetErrorString", [](const HostCall& call) {
    const char* words = describe(static_cast<Status>(argumentOf(call, 0)));
    return stringResult(call, words ? words : "unrecognized error code");
  });
  registry.status("GetDevice",
                  [](const HostCall& call) { answer(call, contextOf(call).device()); });
  registry.status("GetDeviceCount",
                  [](const HostCall& call) { answer(call, contextOf(call).hardware().devices()); });
  registry.status("RuntimeGetVersion", [](const HostCall& call) { answer(call, kRuntimeVersion); });
}

} // namespace

void DeviceWork::moveInReverseTo(std::vector<Item>& stack) {
  std::move(tailItems.rbegin(), tailItems.rend(), std::back_inserter(stack));
  std::move(items.rbegin(), items.rend(), std::back_inserter(stack));
}

void addDeviceRuntime(vm::HostFunctions& functions) {
  Registry registry(functions);
  addLaunches(registry);
  addMemory(registry);
  addStreamsAndEvents(registry);
  addQueries(registry);
  // The handle of a graph's condition is the address of its value.
  functions["cudaGraphSetConditional"] = [](const HostCall& call) {
    answer(call, static_cast<uint32_t>(argumentOf(call, 1)));
    return uint64_t{0};
  };
}

} // namespace vgpu::rt
