#include "runtime/profile/profiler.h"

#include "runtime/context.h"
#include "runtime/profile/advice.h"
#include "runtime/profile/host_clock.h"
#include "runtime/profile/presentation.h"
#include "vm/observer.h"
#include "vm/profile/caches.h"
#include "vm/profile/recorder.h"

#include <nlohmann/json.hpp>

#include <cstdio>

namespace vgpu::rt {
namespace {

// What a long run keeps. Later kernels still count in the timeline, and have their counters.
constexpr size_t kMostKernels = 256, kMostLaunchesWithMetrics = 512;

prof::Card cardOf(const Model& model) {
  return {.sms = model.multiprocessors,
          .hertz = model.clockKHz * 1e3,
          .dramBytesPerSecond = 2 * model.memoryClockKHz * 1e3 * model.busBits / 8,
          .fp64Slowdown = model.singleToDoubleRatio / 2.0};
}

bool isOnDevice(const TransferEvent::Side& side) {
  return side.allocation &&
         (side.allocation->onDevice() || side.allocation->kind == MemoryKind::Managed);
}

Activity activityOf(const TransferEvent& event) {
  if (!event.from)
    return Activity::Fill;
  const TransferEvent::Side &to = event.to, &from = *event.from;
  if (isOnDevice(to) && isOnDevice(from))
    return to.allocation->device == from.allocation->device ? Activity::WithinDevice
                                                            : Activity::BetweenDevices;
  if (isOnDevice(to))
    return from.allocation ? Activity::ToDevice : Activity::PageableToDevice;
  if (isOnDevice(from))
    return to.allocation ? Activity::ToHost : Activity::PageableToHost;
  return Activity::WithinHost;
}

Json jsonOf(const Advice& advice) {
  Json json = {{"kind", advice.kind},
               {"message", advice.message},
               {"saved_seconds", advice.savedSeconds},
               {"kernel", advice.kernel}};
  if (advice.ptxLine != 0)
    json["ptx_line"] = advice.ptxLine;
  if (advice.line != 0)
    json["source"] = {{"file", advice.file}, {"line", advice.line}};
  return json;
}

} // namespace

/// It is made with the profiler's lock held.
class Profiler::LaunchProbe final : public Probe {
public:
  LaunchProbe(Profiler& profiler, const LaunchEvent& event)
      : profiler_(profiler), event_(event), device_(profiler.devices_[event.device]),
        occupancy_(profiler.model_, event.launch),
        queued_(std::exchange(device_.afterKernel, true)) {
    if (!event.selected)
      return;
    takeCaches();
    prof::RecorderOptions options{
        .sms = occupancy_.sms,
        .sharedBytesPerSm = occupancy_.footprint.sharedBytes * occupancy_.residentBlocks,
        .listingOf = [this](const vm::Kernel& kernel) -> const prof::Listing& {
          kernel_ = profiler_.profileOf(kernel, event_.launch.shape.block);
          return kernel_->listing;
        }};
    if (!event.blocks.all())
      options.watches = [&blocks = event.blocks](uint64_t block) { return blocks.contains(block); };
    recorder_ = prof::makeRecorder(std::move(options), *caches_, counts_);
  }

  vm::Observer* observer() override { return recorder_.get(); }

  void finish(Json& entry) override {
    const std::lock_guard lock(profiler_.mutex_);
    --profiler_.running_;
    const bool watched = counts_ && counts_->blocks != 0;
    const double seconds = watched ? measure(entry) : prof::h100::kIdleLaunchSeconds;
    profiler_.timeline_.add(
        {.device = event_.device,
         .moment = event_.moment,
         .seconds = seconds,
         .name = plainName(event_.launch.kernel.name()),
         .share = std::min(1.0 * occupancy_.grid.count() / occupancy_.sms, 1.0)});
    if (caches_)
      device_.caches.push_back(std::move(caches_));
  }

private:
  void takeCaches() {
    if (device_.caches.empty()) {
      const auto usable = static_cast<uint64_t>(profiler_.model_.l2Bytes * prof::h100::kL2Usable);
      caches_ =
          std::make_unique<prof::Caches>(prof::L1Caches(occupancy_.sms), prof::L2Cache(usable));
      return;
    }
    caches_ = std::move(device_.caches.back());
    device_.caches.pop_back();
  }

  /// Brings in the managed pages that the kernel touched. Returns the bytes of the host's own.
  uint64_t followPages() {
    auto touched = caches_->l2.touched();
    prof::compact(touched);
    uint64_t faulted = 0, hostBytes = 0;
    for (const auto& [address, end] : touched) {
      counts_->footprintBytes += end - address;
      faulted += profiler_.residency_.move(address, end, static_cast<int>(event_.device));
      hostBytes += profiler_.residency_.hostBytesIn(address, end);
    }
    profiler_.addTransfer(Activity::FaultsToDevice, event_.device, faulted);
    return hostBytes;
  }

  double measure(Json& entry) {
    const prof::Circumstances circumstances{occupancy_.grid.count(), occupancy_.residentBlocks,
                                            queued_, followPages()};
    const prof::Totals totals = counts_->totals(kernel_->listing);
    const prof::Load seconds = secondsByResource(*counts_, totals, profiler_.card_, circumstances);
    const Measurement launch{std::move(*counts_), seconds, prof::combine(seconds), occupancy_};
    kernel_->add(launch);

    entry["counters"] = countersJson(totals);
    entry["estimated_seconds"] = launch.estimate;
    entry["bound"] = prof::kResourceNames[prof::slowest(seconds)];
    entry["profiled_blocks"] = launch.counts.blocks;
    if (profiler_.profiledLaunches_++ < kMostLaunchesWithMetrics)
      entry["metrics"] = metricsJson(launch, totals);
    return launch.estimate;
  }

  Profiler& profiler_;
  const LaunchEvent& event_;
  DeviceState& device_;
  const Occupancy occupancy_;
  const bool queued_;
  std::unique_ptr<prof::Caches> caches_;
  std::shared_ptr<KernelProfile> kernel_;
  std::optional<prof::Counts> counts_;
  std::unique_ptr<vm::Observer> recorder_;
};

Profiler::Profiler(const Model& model, bool prints)
    : model_(model), card_(cardOf(model)), prints_(prints) {}

Profiler::~Profiler() = default;

std::unique_ptr<Probe> Profiler::probe(const LaunchEvent& event) {
  const std::lock_guard lock(mutex_);
  noticeHostWrites(event.device);
  auto probe = std::make_unique<LaunchProbe>(*this, event);
  ++running_;
  return probe;
}

std::shared_ptr<KernelProfile> Profiler::profileOf(const vm::Kernel& kernel, Dim3 block) {
  const KernelKey key{kernel.program.get(), block.x, block.y, block.z};
  const std::lock_guard lock(mutex_);
  if (const auto known = byKey_.find(key); known != byKey_.end())
    return known->second;
  auto profile = std::make_shared<KernelProfile>(kernel, block);
  if (kernels_.size() < kMostKernels)
    kernels_.push_back(byKey_[key] = profile);
  return profile;
}

void Profiler::addTransfer(Activity activity, unsigned device, uint64_t bytes) {
  if (bytes != 0)
    timeline_.add({activity, device, MomentScope::current(),
                   secondsFor(activity, bytes, card_.dramBytesPerSecond), bytes});
}

void Profiler::noticeHostWrites(unsigned device) {
  if (running_ == 0 && std::exchange(hostMayHaveWritten_, false))
    addTransfer(Activity::FaultsToHost, device, residency_.findHostWrites());
}

void Profiler::allocated(const Allocation& allocation, const std::string&, bool) {
  const std::lock_guard lock(mutex_);
  residency_.add(allocation);
}

void Profiler::freed(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  residency_.remove(allocation);
}

void Profiler::transferred(const TransferEvent& event) {
  const auto& onDevice = isOnDevice(event.to) || !event.from ? event.to : *event.from;
  const unsigned device = onDevice.allocation ? onDevice.allocation->device : 0;
  const Box& box = event.box;
  const std::lock_guard lock(mutex_);
  devices_[device].afterKernel = false;
  addTransfer(activityOf(event), device, box.width * box.height * box.depth);
  // Managed memory has the same address on the host.
  const Rows& rows = event.to.rows;
  const auto first = reinterpret_cast<uint64_t>(rows.first);
  residency_.rewritten(first, first + (box.depth - 1) * rows.slicePitch +
                                  (box.height - 1) * rows.pitch + box.width);
}

void Profiler::prefetch(uint64_t address, uint64_t bytes, int processor) {
  const unsigned device = std::max(processor, 0);
  const std::lock_guard lock(mutex_);
  noticeHostWrites(device);
  addTransfer(Activity::Prefetch, device, residency_.move(address, address + bytes, processor));
}

void Profiler::mark(std::function<void(double)> stamp) {
  const std::lock_guard lock(mutex_);
  timeline_.add(
      {.activity = Activity::Event, .moment = MomentScope::current(), .placed = std::move(stamp)});
}

void Profiler::settle() {
  const std::lock_guard lock(mutex_);
  timeline_.settle();
}

void Profiler::hostWaited(const StreamClock& finished) {
  const std::lock_guard lock(mutex_);
  timeline_.settle();
  host_clock::waitUntil(timeline_.endOf(finished));
  hostMayHaveWritten_ = true;
  for (DeviceState& device : devices_)
    device.afterKernel = false;
}

Json Profiler::cardJson() const {
  const double smCycles = card_.sms * card_.hertz;
  return {{"name", model_.name},
          {"sms", card_.sms},
          {"warps_per_sm", model_.threadsPerSm / kWarpThreads},
          {"flops_per_second",
           {{"fp64", 128 * smCycles / card_.fp64Slowdown},
            {"fp32", 256 * smCycles},
            {"tensor", 4096 * smCycles}}},
          {"bytes_per_second",
           {{"L1", prof::kLineBytes * smCycles},
            {"L2", prof::kSectorBytes / prof::h100::kL2ReadSector * smCycles},
            {"DRAM", card_.dramBytesPerSecond * prof::h100::kDramEfficiency}}}};
}

void Profiler::describe(Json& report) const {
  const std::lock_guard lock(mutex_);
  timeline_.settle();
  std::vector<Advice> advice = adviceFor(timeline_);
  Json kernels = Json::array();
  for (const auto& kernel : kernels_) {
    if (kernel->launches == 0)
      continue;
    kernels.push_back(kernel->json());
    std::ranges::move(adviceFor(*kernel), std::back_inserter(advice));
  }
  std::ranges::stable_sort(advice, std::greater(), &Advice::savedSeconds);

  report["card"] = cardJson();
  report["advice"] = Json::array();
  for (const Advice& each : advice)
    report["advice"].push_back(jsonOf(each));
  report["kernels"] = std::move(kernels);
  timeline_.describe(report);
}

void Profiler::finish() {
  if (!prints_)
    return;
  Json report;
  describe(report);
  std::fflush(stdout);
  std::fputs(summaryOf(report).c_str(), stderr);
}

} // namespace vgpu::rt
