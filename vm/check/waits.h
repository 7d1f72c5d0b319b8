// Threads that wait wrongly: at different barriers, with wrong masks, or for ever.
#pragma once

#include "vm/check/touch.h"
#include "vm/engine/team.h"

#include <chrono>

namespace vgpu::vm::check {

/// Before a collective: each lane must be in its own mask, and those that it names must agree.
void checkMasks(Scene& scene, const Dispatch& dispatch);

/// What the checker keeps of one block's sixteen barriers.
class Barriers {
public:
  void arrive(Scene& scene, BlockOrder& order, const Dispatch& dispatch);
  void open(BlockOrder& order, const BarrierEvent& event);

private:
  /// For each barrier, the first thread that waits at an aligned one for the whole block.
  struct Waiter {
    const ptx::Instruction* instruction = nullptr;
    unsigned thread = 0;
  };
  std::array<Waiter, kBarriers> first_;
  /// What warps that did not wait have left, by barrier and warp.
  std::map<std::pair<unsigned, unsigned>, View> left_;
};

/// Tells when threads go round a loop that nothing can end.
class SpinDetector {
public:
  /// `patience` is how long the host or another kernel gets to end a wait on global memory.
  SpinDetector(Scene& scene, std::chrono::duration<double> patience)
      : scene_(scene), patience_(patience) {}
  SpinDetector(const SpinDetector&) = delete;
  ~SpinDetector() { noteProgress(); }

  void teamStarted() { ++teams_; }
  void teamEnded();
  /// Memory has changed, or the host may change what the threads read.
  void noteProgress() {
    trips_ = stalls_ = 0;
    polled_ = slept_ = sawGlobal_ = false;
    quietSince_.reset();
    if (!spinners_.empty())
      forgetSpinners();
  }
  /// The threads may have given way to others.
  void noteWait() { trips_ = 0; }
  /// A thread has looked again at the place that it last looked at.
  void notePoll(const Site& site);
  void noteStep() { ++stepsSincePoll_; }
  void noteSleep() { slept_ = true; }

  /// As Observer::isStuck.
  bool isStuck(const Executor& executor, const Op* loop);

private:
  struct Spinner {
    uint64_t state = 0;
    unsigned repeats = 0;
  };

  bool loopsForEver(const Executor& executor, const Op* loop);
  bool nobodyCanHelp();
  bool pollsTooLong();
  void forgetSpinners();

  Scene& scene_;
  std::chrono::duration<double> patience_;
  size_t teams_ = 0;
  uint64_t trips_ = 0, stalls_ = 0, loopState_ = 0;
  std::map<const Team*, Spinner> spinners_;
  size_t stuckTeams_ = 0;
  std::optional<std::chrono::steady_clock::time_point> stuckSince_, quietSince_;
  uint64_t stepsSincePoll_ = 0;
  bool polled_ = false, slept_ = false, sawGlobal_ = false;
  uint64_t activity_ = 0, quietActivity_ = 0;
};

/// Says who waits for whom.
Problem describeDeadlock(const Team& team, std::span<const ThreadGroup> groups);

} // namespace vgpu::vm::check
