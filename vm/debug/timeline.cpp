#include "vm/debug/timeline.h"

#include "vm/numerics/host_rounding.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

using namespace std::chrono_literals;

/// A step back runs about twice this much again.
constexpr auto kSnapshotPeriod = 8ms;
/// Where they are costly, snapshots take at most one part in this many of the time.
constexpr unsigned kSnapshotShare = 8;
constexpr unsigned kStepsBetweenClocks = 64;
/// A gap between snapshots may be this many times shorter than its distance from now. So their
/// number grows with the logarithm of the run's length.
constexpr unsigned kGapRatio = 3;

std::vector<Observer*> joined(std::vector<Observer*> first, std::span<Observer* const> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Launch inspectable(Launch launch, std::span<Observer* const> observers) {
  launch.kernel = &launch.kernel->image->kernel(launch.kernel->index, Build::Inspectable);
  launch.observers = observers;
  return launch;
}

} // namespace

Timeline::Timeline(const Machine& machine, const Launch& launch, Observer& listener)
    : machine_(machine), journal_(machine.memory()), standing_{&journal_, &tape_, &listener},
      all_(joined(standing_, launch.observers)), launch_(inspectable(launch, all_)),
      stepper_(machine, launch_, tape_) {
  for (Observer* observer : all_)
    observer->launchStarted(launch_);
  try {
    stepper_.start();
  } catch (const Fault&) {
    fail();
  }
  takeSnapshot();
}

std::optional<unsigned> Timeline::switchNow(const Bundle* preferred) {
  if (nextSwitch_ == switches_.size() && now_ == latest_ && preferred)
    if (const std::optional<unsigned> bundle = stepper_.offer(*preferred))
      switches_.push_back({now_, *bundle});
  if (nextSwitch_ == switches_.size() || switches_[nextSwitch_].time != now_)
    return std::nullopt;
  return switches_[nextSwitch_++].bundle;
}

bool Timeline::advance(const Bundle* preferred) {
  if (const bool past = now_ < latest_; std::exchange(repeating_, past) != past)
    stepper_.setObservers(past ? standing_ : all_);
  const std::optional<unsigned> bundle = switchNow(preferred);
  try {
    if (bundle)
      stepper_.switchTo(*bundle);
    else
      stepper_.advance();
  } catch (const Fault&) {
    fail();
    return false;
  } catch (...) {
    fail();
    throw;
  }
  ++now_;
  // A race with the host can make a second run end sooner.
  latest_ = stepper_.next() ? std::max(latest_, now_) : now_;
  if (tape_.takeFreed()) {
    snapshots_.clear();
    takeSnapshot();
  } else if (now_ % kStepsBetweenClocks == 0 && Clock::now() >= snapshotDue_) {
    takeSnapshot();
  }
  return !bundle;
}

/// For the exception that is being handled.
void Timeline::fail() {
  failure_ = std::current_exception();
  try {
    throw;
  } catch (const Fault& fault) {
    fault_ = fault;
  } catch (...) {
    fault_.reset();
  }
  if (tape_.takeFreed())
    snapshots_.clear();
  // These two leave every thread between instructions. Any other leaves one half done.
  const bool tidy =
      fault_ && (fault_->kind == FaultKind::Deadlock || fault_->kind == FaultKind::Stopped);
  if (tidy || snapshots_.empty()) {
    latest_ = ++now_;
    return;
  }
  latest_ = now_;
  rewindTo(latest_);
  travelTo(latest_);
}

void Timeline::takeSnapshot() {
  if (!stepper_.next())
    return;
  const Clock::time_point start = Clock::now();
  if (!stepper_.hasQueuedCopies())
    journal_.dropPromises();
  UndoLog undo = journal_.turnPage(journal_.promises());
  if (!snapshots_.empty())
    snapshots_.back().undo = std::move(undo);
  snapshots_.push_back({now_, stepper_.save(), journal_.promises()});
  const Clock::duration cost = Clock::now() - start;
  thinSnapshots();
  snapshotDue_ = Clock::now() + std::max<Clock::duration>(kSnapshotPeriod, cost * kSnapshotShare);
}

void Timeline::thinSnapshots() {
  for (size_t after = snapshots_.size() - 1; after >= 2; --after) {
    Snapshot& before = snapshots_[after - 2];
    if ((snapshots_[after].time - before.time) * kGapRatio > now_ - snapshots_[after].time)
      continue;
    before.undo.extend(std::move(snapshots_[after - 1].undo));
    snapshots_.erase(snapshots_.begin() + static_cast<ptrdiff_t>(after) - 1);
  }
}

void Timeline::rewindTo(Time time) {
  if (snapshots_.empty())
    return;
  journal_.turnPage({}).undo(machine_.memory());
  while (snapshots_.size() > 1 && snapshots_.back().time > time) {
    snapshots_.pop_back();
    std::exchange(snapshots_.back().undo, {}).undo(machine_.memory());
  }
  const Snapshot& snapshot = snapshots_.back();
  journal_.turnPage(snapshot.promises);
  stepper_.restore(snapshot.state);
  now_ = snapshot.time;
  nextSwitch_ = std::ranges::lower_bound(switches_, now_, {}, &Switch::time) - switches_.begin();
  snapshotDue_ = Clock::now() + kSnapshotPeriod;
}

void Timeline::travelTo(Time time) {
  const HostRounding rounding(Rounding::Nearest);
  if (time < now_)
    rewindTo(time);
  while (now_ < time && !over())
    advance();
}

void Timeline::announceEnd(const Fault* fault) {
  for (Observer* observer : all_)
    observer->launchEnded(launch_, fault);
}

void Timeline::finish() {
  travelTo(UINT64_MAX);
  if (fault_ || !failure_)
    announceEnd(fault());
  if (failure_)
    std::rethrow_exception(failure_);
}

void Timeline::abandon() {
  const Fault stopped(FaultKind::Stopped, "the launch was abandoned");
  announceEnd(&stopped);
  std::rethrow_exception(std::make_exception_ptr(stopped));
}

} // namespace vgpu::vm
