// Observers watch a launch without changing it. The profiler, the checker and the debugger are
// such.
//
// An observed launch runs the program as it was written, a block at a time, on one worker.
#pragma once

#include "vm/engine/bundle.h"
#include "vm/machine.h"

namespace vgpu::vm {

struct Team;

/// The threads that run one step together. They are all of one block, and `warp` numbers the warps
/// of their bundle. It is valid during the call that it is passed to.
class Dispatch {
public:
  Dispatch(const Executor& executor, const Op& op) : executor_(executor), op_(op) {}

  const Step& step() const { return *op_.step; }
  /// Null for the steps that enter and leave a function.
  const ptx::Instruction* instruction() const { return step().origin; }
  const Program& program() const;
  uint32_t stepIndex() const;

  WarpMask warps() const;
  LaneMask lanes(unsigned warp) const;
  /// Those that have not exited, wherever they are.
  LaneMask liveLanes(unsigned warp) const;
  unsigned warpInBlock(unsigned warp) const;
  ptx::Extent threadIndex(unsigned warp, unsigned lane) const;
  ptx::Extent blockIndex() const;
  unsigned blockRank() const;

  /// One of the step's sources or results.
  const Register& value(Value slot) const;

  const Executor& executor() const { return executor_; }

private:
  const Executor& executor_;
  const Op& op_;
};

/// An address within its own space: a generic one has been resolved, and a function's parameters
/// are local. A shared one has its block's rank, unless the instruction named `.shared::cta`.
struct Place {
  ptx::Space space;
  uint64_t address;
};
Place placeOf(ptx::Space named, uint64_t address);

/// A load, store or atomic that has been done. Its values are the step's sources and results, and
/// its ordering and scope are the instruction's modifiers.
struct MemoryEvent {
  const Dispatch& dispatch;
  ptx::Space space; ///< As named.
  Access access;
  unsigned size; ///< For each lane.
  /// Each lane's address is this plus `offset`. It keeps its pattern, if it has one.
  const Register& base;
  int64_t offset;

  Place place(unsigned warp, unsigned lane) const {
    return placeOf(space, base.at(warp, lane) + static_cast<uint64_t>(offset));
  }
};

/// A range that one lane of a warp step, such as `ldmatrix` or `cp.async`, is about to use.
struct RangeEvent {
  const Dispatch& dispatch;
  unsigned warp, lane;
  Place place;
  uint64_t size;
  Access access;
};

/// One warp is about to run a warp step. For a collective, its lanes have all come.
struct WarpEvent {
  const Dispatch& dispatch; ///< Its own lanes may be others: those that completed the collective.
  unsigned warp;
  LaneMask members;
  LaneMask lanes; ///< The members that came by this instruction.

  /// One lane of a 32-bit source.
  uint32_t word(unsigned source, unsigned lane) const;
};

/// One of a block's barriers has all its threads, and lets those that wait go on.
struct BarrierEvent {
  const Team& team;
  unsigned block; ///< In the team.
  unsigned number;
  bool wholeBlock;                   ///< Every thread that lives was waiting.
  uint32_t counted = 0, waiting = 0; ///< Otherwise, a bit for each warp.
};

/// The threads of one block that are at one instruction, and the first of them.
struct ThreadGroup {
  const ptx::Instruction* instruction;
  ptx::Extent block, thread;
  unsigned threads;
  bool waiting;
};

/// A fault that is about to be thrown, with the parts of its text.
struct FaultEvent {
  const Fault& fault;
  const ptx::Instruction* instruction; ///< May be null.
  const std::string& message;
  const std::vector<std::string>& notes;
};

class Observer {
public:
  virtual ~Observer() = default;

  /// Asked once, before the launch starts.
  struct Needs {
    bool steps = false;          ///< beforeStep and afterStep are called only if so.
    bool registers = false;      ///< Every PTX register keeps its value, in Program::registerSlots.
    bool oneWarpAtATime = false; ///< Unless the order of warps can show in the results.
    std::optional<uint64_t> seed; ///< Warps and blocks run in the random order that it gives.
  };
  virtual Needs needs() const { return {}; }

  /// The launch's kernel is the form that will run.
  virtual void launchStarted(const Launch&) {}
  /// `fault` is null if the launch ran to its end.
  virtual void launchEnded(const Launch&, const Fault* /*fault*/) {}
  /// For a block, or for a whole cluster. Several may be under way, if they wait for each other.
  virtual void teamStarted(const Team&) {}
  virtual void teamEnded(const Team&) {}

  /// Before each instruction. If it has a guard, that is the step's source, and the step's
  /// `guardNegated` says how to read it; for a `bra` it tells which lanes will jump.
  virtual void instruction(const Dispatch&) {}
  virtual void beforeStep(const Dispatch&) {}
  /// Not called for steps after which the threads may wait, branch or end.
  virtual void afterStep(const Dispatch&) {}
  virtual void memory(const MemoryEvent&) {}
  virtual void range(const RangeEvent&) {}
  /// The threads arrive at the barrier that the step describes.
  virtual void barrier(const Dispatch&) {}
  virtual void warpStep(const WarpEvent&) {}
  virtual void barrierOpened(const BarrierEvent&) {}
  /// The bundles still say which lanes wait.
  virtual void clusterBarrierOpened(const Team&) {}

  /// Asked now and then while the current path goes round a loop, which starts at `loop`, and with
  /// null whenever all of the team's threads wait or have polled in vain. True ends the launch with
  /// a deadlock.
  virtual bool isStuck(const Executor&, const Op* /*loop*/) { return false; }
  virtual void deadlocked(const Team&, std::span<const ThreadGroup>) {}
  virtual void faulting(const FaultEvent&) {}
};

} // namespace vgpu::vm
