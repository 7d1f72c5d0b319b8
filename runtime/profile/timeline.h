// When each launch and transfer would start and end on a card.
#pragma once

#include "runtime/instruments.h"
#include "vm/profile/resources.h"

#include <deque>
#include <functional>

namespace vgpu::rt {

// clang-format off
enum class Activity : uint8_t {
  Kernel, ToDevice, ToHost, PageableToDevice, PageableToHost, WithinDevice, BetweenDevices,
  WithinHost, Fill, FaultsToDevice, FaultsToHost, Prefetch, Event, kCount,
};
// clang-format on

/// Not safe to share between threads.
class Timeline {
public:
  struct Work {
    Activity activity = Activity::Kernel;
    unsigned device = 0;
    MomentPtr moment; ///< Without one, it follows all earlier work.
    double seconds = 0;
    uint64_t bytes = 0;
    std::string name;
    double share = 1; ///< Of the device that a kernel fills. Small kernels run side by side.
    std::function<void(double end)> placed;
  };
  struct Sum {
    uint64_t count = 0, bytes = 0;
    double seconds = 0;
  };

  /// Work is added when it has run, which is in no fixed order, and placed in the order of issue.
  void add(Work work);
  void settle();

  // These see what has been settled.
  double endOf(const StreamClock& clock) const;
  const Sum& sum(Activity activity) const { return sums_[activity]; }
  /// For how long a copy and a kernel could have run together, had nothing kept them apart.
  double missedOverlap() const;
  bool overlaps() const;
  void describe(Json& report) const;

private:
  struct Span {
    Activity activity;
    unsigned device;
    uint64_t stream, bytes;
    double start, seconds;
    std::string name;
  };
  enum class Engine : uint8_t { Compute, Upload, Download, None, kCount };

  static Engine engineOf(Activity activity);
  void place(Work& work);
  void record(Work& work, double start);

  std::vector<Work> pending_;
  std::vector<std::deque<std::pair<uint64_t, double>>> ends_; // By track: a count, and its end.
  std::array<vm::profile::Table<Engine, double>, kMaxDevices> freeAt_{};
  std::vector<Span> spans_;
  uint64_t omittedSpans_ = 0;
  vm::profile::Table<Activity, Sum> sums_{};
  double end_ = 0, busy_ = 0;
};

std::string_view nameOf(Activity activity);
/// What a transfer of that kind takes.
double secondsFor(Activity activity, uint64_t bytes, double dramBytesPerSecond);

} // namespace vgpu::rt
