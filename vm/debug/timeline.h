// A launch that can go back to any earlier instruction, by restoring a snapshot and running again.
//
// The past is fixed: it repeats as it first ran, unseen by the launch's own observers.
#pragma once

#include "vm/debug/journal.h"
#include "vm/debug/stepper.h"

namespace vgpu::vm {

class Timeline {
public:
  /// It counts the instructions that bundles run, and the switches between them that were asked
  /// for.
  using Time = uint64_t;

  /// `listener` also hears what runs again.
  Timeline(const Machine& machine, const Launch& launch, Observer& listener);

  const Stepper& stepper() const { return stepper_; }
  Time now() const { return now_; }
  /// Later than the start if the kernel has freed memory.
  Time earliest() const { return snapshots_.empty() ? now_ : snapshots_.front().time; }
  /// The furthest that it has been.
  Time latest() const { return latest_; }
  /// At the launch's end, in a deadlock, or before an instruction that faults.
  bool over() const { return now_ == latest_ && (failure_ || !stepper_.next()); }
  /// Only when it is over.
  const Fault* fault() const { return over() && fault_ ? &*fault_ : nullptr; }

  /// Takes one step of time unless that faults, and says whether it ran an instruction. Outside the
  /// past it first switches to `preferred` if that can run. What an observer throws passes through,
  /// and ends the launch.
  bool advance(const Bundle* preferred = nullptr);
  void travelTo(Time time);
  /// Goes to the last snapshot that is not after `time`.
  void rewindTo(Time time);

  /// One of these two ends the launch, and throws what it failed with.
  void finish();
  [[noreturn]] void abandon();

private:
  using Clock = std::chrono::steady_clock;

  struct Snapshot {
    Time time;
    Stepper::State state;
    Journal::Promises promises;
    UndoLog undo; ///< From here to the next. The journal has that of the last.
  };
  struct Switch {
    Time time;
    unsigned bundle;
  };

  std::optional<unsigned> switchNow(const Bundle* preferred);
  void fail();
  void takeSnapshot();
  void thinSnapshots();
  void announceEnd(const Fault* fault);

  const Machine& machine_;
  Journal journal_;
  Tape tape_;
  std::vector<Observer*> standing_, all_;
  Launch launch_;
  Stepper stepper_;

  Time now_ = 0, latest_ = 0;
  std::vector<Snapshot> snapshots_;
  Clock::time_point snapshotDue_;
  std::vector<Switch> switches_;
  size_t nextSwitch_ = 0;
  bool repeating_ = false;
  std::exception_ptr failure_;
  std::optional<Fault> fault_;
};

} // namespace vgpu::vm
