// The virtual SMs: they run launches on a pool of host threads.
#pragma once

#include "vm/address_map.h"
#include "vm/fault.h"
#include "vm/image.h"
#include "vm/target.h"

#include <atomic>
#include <memory>
#include <span>

namespace vgpu::vm {

class TextureTable;
class Observer;
class TeamCache;
class WorkerPool;

/// Lets another thread watch a launch and stop it.
struct Monitor {
  std::atomic<uint64_t> finishedBlocks = 0;
  std::atomic<bool> stop = false; ///< The launch then ends with FaultKind::Stopped.
};

/// The caller has checked the shape and the sizes against the device's limits.
struct Launch {
  const Kernel* kernel = nullptr;
  ptx::Extent grid{1, 1, 1}, block{1, 1, 1};
  ptx::Extent cluster{1, 1, 1};
  bool explicitCluster = false;
  uint32_t dynamicSharedBytes = 0;
  std::span<const std::byte> parameters; ///< Kernel::parameterBytes of them.
  uint64_t id = 0;                       ///< %gridid
  uint64_t gridBarrier = 0;              ///< %envreg1 and %envreg2, for a cooperative launch.
  uint32_t stackBytes = 64 * 1024;       ///< What recursion and `alloca` may add, for each thread.
  Monitor* monitor = nullptr;
  std::span<Observer* const> observers;
  const TextureTable* textures = nullptr;
  void* host = nullptr; ///< For the host's functions; the VM does not touch it.
};

struct MachineOptions {
  unsigned threads = 1;
  Target target = supportedTargets().back();
  /// How many warps issue together, from 1 to 64. With 0 the machine chooses for each kernel.
  unsigned dispatchWarps = 0;
  unsigned multiprocessors = 132;
};

class Machine {
public:
  /// Several machines may share one map, as devices with peer access do. It must outlive them.
  Machine(AddressMap& memory, const MachineOptions& options);
  ~Machine();

  /// Runs the launch to its end, or throws the Fault of the lowest block that has one. The calling
  /// thread is one of the workers. Calls from several threads run side by side, so kernels that
  /// wait for each other or for the host all make progress.
  void run(const Launch& launch);

  AddressMap& memory() const { return memory_; }
  const MachineOptions& options() const { return options_; }

private:
  AddressMap& memory_;
  MachineOptions options_;
  std::unique_ptr<WorkerPool> pool_;
  std::unique_ptr<TeamCache> teams_;
};

} // namespace vgpu::vm
