// The instrument that profiles launches, and keeps the time that a card would.
#pragma once

#include "runtime/profile/kernel_profile.h"
#include "runtime/profile/residency.h"
#include "runtime/profile/timeline.h"

namespace vgpu::vm::profile {
struct Caches;
}

namespace vgpu::rt {

class Profiler final : public Instrument {
public:
  /// If `prints`, it writes its summary to standard error at the end.
  Profiler(const Model& model, bool prints);
  ~Profiler() override;

  std::unique_ptr<Probe> probe(const LaunchEvent& event) override;
  void allocated(const Allocation& allocation, const std::string& name, bool zeroed) override;
  void freed(const Allocation& allocation) override;
  void transferred(const TransferEvent& event) override;
  void hostWaited(const StreamClock& finished) override;
  void describe(Json& report) const override;
  void finish() override;

  // These two are operations of a stream.
  /// `processor` is a device, or Residency::kHost.
  void prefetch(uint64_t address, uint64_t bytes, int processor);
  /// `stamp` gets the modelled time of this point in the stream, in `settle` or sooner.
  void mark(std::function<void(double)> stamp);
  void settle();

private:
  class LaunchProbe;
  struct DeviceState {
    /// Launches that run side by side each take a set.
    std::vector<std::unique_ptr<prof::Caches>> caches;
    bool afterKernel = false;
  };
  using KernelKey = std::tuple<const void*, uint32_t, uint32_t, uint32_t>;

  std::shared_ptr<KernelProfile> profileOf(const vm::Kernel& kernel, Dim3 block);
  void addTransfer(Activity activity, unsigned device, uint64_t bytes);
  void noticeHostWrites(unsigned device);
  Json cardJson() const;

  const Model& model_;
  const prof::Card card_;
  const bool prints_;

  mutable std::mutex mutex_;
  mutable Timeline timeline_; // Reading it settles it.
  Residency residency_;
  std::array<DeviceState, kMaxDevices> devices_;
  std::map<KernelKey, std::shared_ptr<KernelProfile>> byKey_;
  std::vector<std::shared_ptr<KernelProfile>> kernels_;
  unsigned running_ = 0;
  bool hostMayHaveWritten_ = false;
  uint64_t profiledLaunches_ = 0;
};

} // namespace vgpu::rt
