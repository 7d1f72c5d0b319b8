#include "runtime/context.h"

#include "runtime/device_runtime.h"
#include "runtime/status.h"
#include "vm/machine.h"

#include <cstdio>

namespace vgpu::rt {
namespace {

using Clock = std::chrono::steady_clock;

ptx::Extent toExtent(Dim3 size) { return {size.x, size.y, size.z}; }

void writeToStandardError(std::string_view message) {
  std::fwrite(message.data(), 1, message.size(), stderr);
}

} // namespace

/// A launch from the host with all that it starts, listed in its context while it lasts.
class Context::Run {
public:
  Run(Context& context, const Launch& launch) : context_(context), launch_(launch) {
    const std::lock_guard lock(context_.mutex_);
    id = ++context_.lastRun_;
    monitor.stop = context_.halted_;
    context_.runs_.push_back(this);
  }
  Run(const Run&) = delete;

  ~Run() {
    const std::lock_guard lock(context_.mutex_);
    std::erase(context_.runs_, this);
    context_.runEnded_.notify_all();
  }

  const std::string& kernel() const { return launch_.kernel.name(); }
  Progress progress() const {
    const uint64_t finished = monitor.finishedBlocks;
    return {finished, std::max(finished, totalBlocks.load()), Clock::now() - start_};
  }

  uint64_t id = 0;
  vm::Monitor monitor;
  std::atomic<uint64_t> totalBlocks = 0;

private:
  Context& context_;
  const Launch& launch_;
  Clock::time_point start_ = Clock::now();
};

Context::Context(std::shared_ptr<Hardware> hardware, unsigned device, TextSink output)
    : hardware_(std::move(hardware)), device_(device), heap_(hardware_->memory(), device) {
  const auto inTurn = [this, output = std::move(output)](std::string_view printed) {
    const std::lock_guard lock(outputMutex_);
    output(printed);
  };
  hostFunctions_ = standardHostFunctions(inTurn, writeToStandardError, heap_);
  addDeviceRuntime(hostFunctions_);
}

void Context::runGrid(const Launch& launch, Run& run, DeviceWork& children) {
  const Shape& shape = launch.shape;
  // Cooperative groups keep a count of arrivals in two words that the launch provides.
  Lease barrier;
  if (shape.cooperative) {
    barrier = hardware_->memory().allocate(
        {.size = 8, .device = device_, .name = "the grid's barrier", .zeroed = true});
  }
  vm::Launch grid{.kernel = &launch.kernel.compiled(),
                  .grid = toExtent(shape.grid),
                  .block = toExtent(shape.block),
                  .cluster = toExtent(shape.cluster.value_or(Dim3{})),
                  .explicitCluster = shape.cluster.has_value(),
                  .dynamicSharedBytes = static_cast<uint32_t>(shape.sharedBytes),
                  .parameters = launch.parameters,
                  .id = ++grids_,
                  .gridBarrier = barrier ? barrier->address : 0,
                  .monitor = &run.monitor,
                  .textures = &textures_,
                  .host = &children};
  grid.stackBytes = std::max(grid.stackBytes, stackBytes_.load());
  run.totalBlocks += shape.grid.count();
  try {
    hardware_->instruments().run(launch, device_, grid);
  } catch (const vm::Fault& fault) {
    throw Failure(fault);
  } catch (const ptx::Error& error) {
    throw Failure(error);
  }
}

void Context::run(const Launch& launch, const Watch& watch) {
  Run run(*this, launch);
  if (!watch) {
    runWithChildren(launch, run);
    return;
  }
  const auto tick = [&] {
    if (!watch(run.progress()))
      run.monitor.stop = true;
  };
  tickers_.during([&] { runWithChildren(launch, run); }, tick);
}

void Context::runWithChildren(const Launch& launch, Run& run) {
  // Depth first, so that a tail launch follows all that its grid's other children start.
  std::vector<DeviceWork::Item> pending;
  const auto runOne = [&](const Launch& next) {
    DeviceWork children(next.kernel);
    runGrid(next, run, children);
    children.moveInReverseTo(pending);
  };
  runOne(launch);
  while (!pending.empty()) {
    const DeviceWork::Item item = std::move(pending.back());
    pending.pop_back();
    if (item.launch)
      runOne(*item.launch);
    else
      item.transfer();
  }
}

std::vector<RunningLaunch> Context::running() const {
  const std::lock_guard lock(mutex_);
  std::vector<RunningLaunch> launches;
  launches.reserve(runs_.size());
  for (const Run* run : runs_)
    launches.push_back({run->id, run->kernel(), run->progress()});
  return launches;
}

void Context::halt() {
  const std::lock_guard lock(mutex_);
  halted_ = true;
  for (Run* run : runs_)
    run->monitor.stop = true;
}

void Context::waitUntilNoneRuns() const {
  std::unique_lock lock(mutex_);
  runEnded_.wait(lock, [this] { return runs_.empty(); });
}

} // namespace vgpu::rt
