// One launch under a debugger: the ways to move it, and the reasons why it stops.
#pragma once

#include "runtime/debug/memory_watcher.h"
#include "vgpu/paused.h"
#include "vm/debug/timeline.h"

namespace vgpu::rt {
class Report;
}

namespace vgpu::debug {

/// The threads that a step follows.
struct Followed {
  WarpId warp;
  vm::LaneMask lanes = vm::kAllLanes;
};

struct Stride {
  enum class Unit : uint8_t { Instruction, Line };
  enum class Calls : uint8_t { Into, Over, Out };

  Unit unit = Unit::Instruction;
  Calls calls = Calls::Into;
};

class Session {
public:
  struct Surroundings {
    Breakpoints& breakpoints;
    const rt::Report& report; ///< Where the checker's findings appear.
    std::vector<NamedMemory> buffers;
    /// Asked every 50 ms while the launch moves. False interrupts that. May be null.
    std::function<bool(const Progress&)> watch;
  };

  /// Stops before the first instruction.
  Session(const vm::Machine& machine, const vm::Launch& launch, Surroundings surroundings);

  const Stop& stop() const { return stop_; }
  const Symbols& symbols() const { return symbols_; }
  const vm::Stepper& stepper() const { return timeline_.stepper(); }
  vm::Timeline& timeline() { return timeline_; }

  /// Throws Error unless the launch has such a thread.
  void check(const Thread& thread) const;
  /// Throws Error unless its block is under way.
  vm::WarpView view(const WarpId& warp) const;
  /// The place that `written` names for a thread, or for the kernel if the thread is not running.
  CodePlace placeNamed(std::string_view written, const Thread& thread, unsigned frame = 0) const;

  /// With the first thread that runs next.
  Stop stopInCurrent(StopReason reason) const;

  const Stop& resume();
  const Stop& resumeBack();
  /// Other threads pass breakpoints meanwhile.
  const Stop& step(const Followed& followed, Stride stride);
  /// The same, until they are at one of the goals.
  const Stop& advance(const Followed& followed, std::span<const ptx::Instruction* const> goals);
  const Stop& stepBack(const Followed& followed, Stride stride);
  /// Goes forwards or backwards to the start of the thread's block, past all breakpoints.
  const Stop& visit(const Thread& thread);
  const Stop& restart();

private:
  using Time = vm::Timeline::Time;
  using Clock = std::chrono::steady_clock;

  /// Where a thread is, as far as a stride can tell.
  struct Spot {
    ptx::SourceLine line;
    uint64_t depth = 0;
    bool hasLines = false, inPrologue = false;

    bool sameLine(const Spot& other) const {
      return line.line == other.line.line && line.file == other.line.file && depth == other.depth;
    }
  };
  struct Event {
    Time time;
    Stop stop;
  };

  void arm();
  template <class Goal> const Stop& forwards(const Followed* followed, bool breaks, Goal goal);
  /// Moves the threads on until `arrived` accepts their warp and their first lane.
  const Stop& follow(const Followed& followed,
                     const std::function<bool(const vm::WarpView&, unsigned)>& arrived);
  /// Calls `scan` for ever earlier stretches of the past, until it returns false.
  template <class Scan> bool backwards(Scan scan);

  Stop stopAt(StopReason reason, const Thread& thread, std::string message = {}) const;
  Stop endingStop() const;
  Spot spotOf(const vm::WarpView& warp, unsigned lane, const ptx::Instruction& instruction) const;
  std::optional<Spot> spotOf(const Followed& followed) const;
  bool endsStride(const Spot& origin, const Spot& spot, Stride stride) const;

  std::optional<Stop> breakpointHere(const Followed* only, bool counting);
  std::optional<Stop> watchpointHit(bool counting);
  std::optional<Stop> hit(Breakpoint& breakpoint, const Thread& thread, bool counting);
  std::optional<Stop> findingHere() const;
  bool noteFindings(Time time);
  bool interrupted();

  Surroundings around_;
  MemoryWatcher watcher_;
  vm::Timeline timeline_;
  Symbols symbols_;
  Stop stop_;

  std::map<uint32_t, std::vector<const ptx::Instruction*>> resolved_; // By breakpoint.
  std::vector<std::vector<Breakpoint*>> breakpointsAt_;               // By step.
  std::map<Time, Finding> findings_;
  size_t knownFindings_;
  Clock::time_point moveStarted_, watchDue_;
  unsigned sinceClock_ = 0;
};

} // namespace vgpu::debug
