// What the modules of one program share on a device, and the running of their launches.
#pragma once

#include "runtime/birth.h"
#include "runtime/hardware.h"
#include "runtime/host_functions.h"
#include "runtime/module.h"
#include "runtime/ticker.h"
#include "vm/textures/texture.h"

#include <atomic>
#include <condition_variable>

namespace vgpu::rt {

class DeviceWork;

/// Its shape has been checked, and it has as many bytes of parameters as the kernel.
struct Launch {
  Kernel kernel;
  Shape shape;
  std::vector<std::byte> parameters;
  Conductor* conductor = nullptr;
};

/// What Kernel::launch runs.
Launch prepareLaunch(const vgpu::Kernel& kernel, const LaunchOptions& options,
                     const std::vector<Argument>& arguments);

struct RunningLaunch {
  uint64_t id = 0;
  std::string kernel;
  Progress progress;
};

/// Safe to share between threads.
class Context {
public:
  using Watch = std::function<bool(const Progress&)>;

  /// `output` receives what kernels print, one call at a time.
  Context(std::shared_ptr<Hardware> hardware, unsigned device, TextSink output);

  Hardware& hardware() const { return *hardware_; }
  unsigned device() const { return device_; }
  DeviceHeap& heap() { return heap_; }
  vm::TextureTable& textures() { return textures_; }
  /// The functions that PTX may call without defining them.
  const vm::HostFunctions& hostFunctions() const { return hostFunctions_; }

  const Birth& birth() const { return birth_; }

  /// Runs the launch, and those that it starts, on the calling thread and the device's workers.
  /// `watch` is as in LaunchOptions.
  void run(const Launch& launch, const Watch& watch = {});
  std::vector<RunningLaunch> running() const;
  /// Stops the launches that run now, and all later ones.
  void halt();
  void waitUntilNoneRuns() const;

  void setStackBytes(uint32_t bytes) { stackBytes_ = bytes; }

private:
  class Run;

  void runWithChildren(const Launch& launch, Run& run);
  void runGrid(const Launch& launch, Run& run, DeviceWork& children);

  Birth birth_;
  std::shared_ptr<Hardware> hardware_;
  unsigned device_;
  DeviceHeap heap_;
  vm::TextureTable textures_;
  std::mutex outputMutex_;
  vm::HostFunctions hostFunctions_;
  std::atomic<uint32_t> stackBytes_ = 0;
  std::atomic<uint64_t> grids_ = 0;
  Tickers tickers_;

  mutable std::mutex mutex_;
  mutable std::condition_variable runEnded_;
  std::vector<Run*> runs_;
  uint64_t lastRun_ = 0;
  bool halted_ = false;
};

} // namespace vgpu::rt
