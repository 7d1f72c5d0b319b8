// The observer that profiles one launch.
#pragma once

#include "vm/profile/counts.h"

#include <functional>

namespace vgpu::vm {
class Observer;
}

namespace vgpu::vm::profile {

struct Caches;

struct RecorderOptions {
  unsigned sms = 1;
  uint64_t sharedBytesPerSm = 0;
  /// Whether to watch the block of that number. If empty, all are watched.
  std::function<bool(uint64_t)> watches;
  /// Gives the listing of the kernel that will run, which must outlive the recorder.
  std::function<const Listing&(const Kernel&)> listingOf;
};

/// `counts` has its value once the launch has started, and is complete when it has ended.
std::unique_ptr<Observer> makeRecorder(RecorderOptions options, Caches& caches,
                                       std::optional<Counts>& counts);

} // namespace vgpu::vm::profile
