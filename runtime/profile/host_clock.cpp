#include "runtime/profile/host_clock.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

namespace vgpu::rt::host_clock {
namespace {

// Together they come close to launch/{stream,events,synchronised} in tools/fit/timing/h100.txt.
constexpr double kIssueSeconds = 2e-6, kWakeSeconds = 3e-6;

using Shift = void(int64_t nanoseconds);

std::atomic<bool> modelled = false;
std::atomic<Shift*> shiftLibraryClocks = nullptr;

struct ThreadClock {
  bool inCall = false, issued = false;
  double stoppedAt = 0;
  double offset = 0; ///< From the C library's clock, if that cannot be moved.
};
constinit thread_local ThreadClock thisThread;

double running() {
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  return now.count() + thisThread.offset;
}

} // namespace

void startModelling() {
  shiftLibraryClocks = reinterpret_cast<Shift*>(dlsym(RTLD_DEFAULT, "vgpuShiftThreadClock"));
  modelled = true;
}

bool isModelled() { return modelled.load(std::memory_order_relaxed); }

Call::Call() : outermost_(isModelled() && !thisThread.inCall) {
  if (!outermost_)
    return;
  thisThread.stoppedAt = running();
  thisThread.inCall = true;
  thisThread.issued = false;
}

Call::~Call() {
  if (!outermost_)
    return;
  thisThread.inCall = false;
  const double change = thisThread.stoppedAt - running();
  if (Shift* shift = shiftLibraryClocks)
    shift(static_cast<int64_t>(change * 1e9));
  else
    thisThread.offset += change;
}

double issue() {
  if (!thisThread.inCall)
    return isModelled() ? running() : 0;
  if (!std::exchange(thisThread.issued, true))
    thisThread.stoppedAt += kIssueSeconds;
  return thisThread.stoppedAt;
}

void waitUntil(double seconds) {
  thisThread.stoppedAt = std::max(thisThread.stoppedAt, seconds + kWakeSeconds);
}

} // namespace vgpu::rt::host_clock
