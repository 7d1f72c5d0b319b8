#include "runtime/profile/timeline.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace vgpu::rt {
namespace {

using enum Activity;

// What a long run keeps.
constexpr size_t kMostSpans = 4000, kMostPending = 4096, kMostEnds = 4096;

} // namespace

std::string_view nameOf(Activity activity) {
  static constexpr vm::profile::Table<Activity, std::string_view> kNames{
      {"kernel", "copy to device", "copy to host", "pageable copy to device",
       "pageable copy to host", "copy within device", "copy between devices", "copy within host",
       "fill", "page faults on device", "page faults on host", "prefetch", "event"}};
  return kNames[activity];
}

// The figures are the `copy`, `fill` and `managed` lines of tools/fit/timing/h100.txt.
double secondsFor(Activity activity, uint64_t bytes, double dramBytesPerSecond) {
  const auto at = [&](double fixed, double bytesPerSecond) {
    return fixed + static_cast<double>(bytes) / bytesPerSecond;
  };
  const double dram = dramBytesPerSecond * vm::profile::h100::kDramEfficiency;
  switch (activity) {
  case WithinDevice:
    return at(3e-6, dram / 2);
  case Fill:
    return at(1.2e-6, dram);
  case PageableToDevice:
  case PageableToHost:
  case WithinHost:
    return at(2e-6, 10e9);
  case FaultsToDevice:
    return at(190e-6, 7.4e9);
  case FaultsToHost:
    return at(20e-6, 3.1e9);
  case Prefetch:
    return at(40e-6, 45e9);
  default:
    return at(2e-6, 52e9);
  }
}

Timeline::Engine Timeline::engineOf(Activity activity) {
  switch (activity) {
  case Kernel:
  case Fill:
  case WithinDevice:
    return Engine::Compute;
  case ToDevice:
  case PageableToDevice:
  case BetweenDevices:
  case FaultsToDevice:
  case Prefetch:
    return Engine::Upload;
  case ToHost:
  case PageableToHost:
    return Engine::Download;
  default:
    return Engine::None;
  }
}

void Timeline::add(Work work) {
  pending_.push_back(std::move(work));
  if (pending_.size() >= kMostPending)
    settle();
}

void Timeline::settle() {
  std::ranges::stable_sort(pending_, {},
                           [](const Work& work) { return work.moment ? work.moment->number : 0; });
  for (Work& work : pending_)
    place(work);
  pending_.clear();
}

double Timeline::endOf(const StreamClock& clock) const {
  double end = 0;
  for (size_t track = 0; track < ends_.size(); ++track) {
    const auto later = std::ranges::upper_bound(ends_[track], clock[track], {},
                                                &std::pair<uint64_t, double>::first);
    if (later != ends_[track].begin())
      end = std::max(end, std::prev(later)->second);
  }
  return end;
}

void Timeline::place(Work& work) {
  const Moment* moment = work.moment.get();
  double start = moment ? std::max(moment->issued, endOf(moment->clock)) : end_;
  // These happened in the host's own code, some time before they were noticed.
  if (work.activity == FaultsToHost) {
    record(work, start - work.seconds);
    return;
  }
  if (const Engine engine = engineOf(work.activity); engine != Engine::None) {
    double& freeAt = freeAt_[work.device][engine];
    start = std::max(start, freeAt);
    freeAt = start + work.seconds * work.share;
  }
  const double end = start + work.seconds;
  if (moment) {
    ends_.resize(std::max(ends_.size(), moment->track + 1));
    auto& ends = ends_[moment->track];
    ends.emplace_back(moment->clock[moment->track], end);
    if (ends.size() > kMostEnds)
      ends.pop_front();
  }
  if (work.placed)
    work.placed(end);
  if (work.activity == Event)
    return;
  busy_ += std::max(end - std::max(start, end_), 0.0);
  end_ = std::max(end_, end);
  record(work, start);
}

void Timeline::record(Work& work, double start) {
  Sum& sum = sums_[work.activity];
  sum = {sum.count + 1, sum.bytes + work.bytes, sum.seconds + work.seconds};
  if (spans_.size() == kMostSpans) {
    ++omittedSpans_;
    return;
  }
  spans_.push_back({work.activity, work.device, work.moment ? work.moment->stream : 0, work.bytes,
                    start, work.seconds, std::move(work.name)});
}

double Timeline::missedOverlap() const {
  const std::array parts{sums_[Kernel].seconds, sums_[ToDevice].seconds, sums_[ToHost].seconds};
  return overlaps() ? 0 : parts[0] + parts[1] + parts[2] - std::ranges::max(parts);
}

bool Timeline::overlaps() const {
  double all = -sums_[FaultsToHost].seconds;
  for (const Sum& sum : sums_)
    all += sum.seconds;
  return busy_ < 0.95 * all;
}

void Timeline::describe(Json& report) const {
  Json& activities = report["activities"] = Json::array();
  for (const Activity activity : sums_.keys())
    if (const Sum& sum = sums_[activity]; sum.count != 0)
      activities.push_back({{"kind", nameOf(activity)},
                            {"count", sum.count},
                            {"bytes", sum.bytes},
                            {"seconds", sum.seconds}});
  report["device_busy_seconds"] = busy_;

  const double origin = spans_.empty() ? 0 : std::ranges::min(spans_, {}, &Span::start).start;
  Json& timeline = report["timeline"] = Json::array();
  for (const Span& span : spans_)
    timeline.push_back({{"kind", nameOf(span.activity)},
                        {"name", span.name.empty() ? nameOf(span.activity) : span.name},
                        {"device", span.device},
                        {"stream", span.stream},
                        {"start", span.start - origin},
                        {"seconds", span.seconds},
                        {"bytes", span.bytes}});
  report["omitted_spans"] = omittedSpans_;
}

} // namespace vgpu::rt
