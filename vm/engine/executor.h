// Runs teams on one worker. These rules keep it right:
//
// 1. Of a bundle's ready paths the one at the lowest op runs, until it reaches or passes another.
//    Paths at the same op become one.
// 2. A handler may write idle lanes of its result, unless `mustMerge` says that a waiting thread
//    needs them.
// 3. A handler that can fault sets its results' descriptions first, and takes warps in rising
//    order, so the lower blocks of a gang can go on after it.
// 4. Every byte of memory is reached through a Window that `windowAt` has checked.
#pragma once

#include "vm/engine/team.h"
#include "vm/machine.h"

#include <exception>
#include <utility>

namespace vgpu::vm {

class Grid;
class Schedule;

struct WarpWindow {
  Window window;
  ptx::Space space = ptx::Space::Generic;
};

class Executor {
public:
  enum class Outcome : uint8_t {
    Finished,
    Stalled, ///< It waits for another block or for the host. Run it again later.
  };

  Executor(Grid& grid, unsigned worker);

  /// Runs the prologue. A team needs it once in each launch.
  void prepare(Team& team);
  /// Throws the Fault of the team's lowest block that has one.
  Outcome run(Team& team);

  // Registers

  Register& operator[](uint32_t place) const {
    return *reinterpret_cast<Register*>(reinterpret_cast<std::byte*>(registers_) + place);
  }
  Register& operator[](Value slot) const { return registers_[slot.id]; }
  Register& spare(Width width) const {
    return bundle->registers.end()[static_cast<int>(width) - 3];
  }
  Register& expanded(Register& held) const {
    if (!held.stream.lanes)
      kernels.expand(held, bundle->warps);
    return held;
  }
  bool mustMerge(const Op* op) const { return (op->keep & keep_) != 0; }
  /// Writes the current path's lanes alone.
  void merge(Register& result, Register& value) const;
  void write(const Op* op, Patterned value) const {
    if (mustMerge(op)) [[unlikely]]
      mergePatterned(op, value);
    else
      (*this)[op->result].set(value);
  }
  /// Lets a handler write the current path's lanes of a result one by one, in its own room.
  void open(const Op* op, Register& result) const {
    if (mustMerge(op))
      kernels.materialise(result, bundle->warps);
    else
      result.setOwn();
  }

  // Paths

  /// Takes the lanes for which the predicate has the value `when` out of the current path.
  Path split(const Register& predicate, bool when);
  void park(const Path& other);
  /// The current path stops before `next` until none of its lanes is blocked.
  const Op* wait(const Op* next);
  /// Ends the threads of a path that is no longer current or parked.
  void retire(const Path& ended);
  /// Every loop passes through here.
  const Op* loopBack(const Op* target) { return --budget_ > 0 ? target : tick(target); }
  void polled() {
    polled_ = true;
    budget_ = 0;
  }
  /// The next access could tell other blocks, or learn from them, in which order blocks run.
  void awaitTurn();

  // Memory

  /// The window that holds the bytes. Faults if none does, or if they are misaligned.
  [[gnu::noinline]] Window windowAt(const Op* op, unsigned warp, unsigned lane, ptx::Space space,
                                    uint64_t address, uint64_t size, uint64_t alignment,
                                    Access access);

  void observeRange(unsigned warp, unsigned lane, ptx::Space space, uint64_t address, uint64_t size,
                    Access access) const;
  void observeWarpStep(unsigned warp, LaneMask members) const;
  void observeOpening(unsigned block, const Barrier& barrier) const;

  // Faults

  [[noreturn, gnu::noinline]] void fault(const Op* op, unsigned warp, unsigned lane, FaultKind kind,
                                         const std::string& message,
                                         const std::vector<std::string>& notes = {},
                                         ptx::Space space = ptx::Space::Generic);

  Path path; ///< The current one. Its `op` is stale.
  Bundle* bundle = nullptr;
  Team* team = nullptr;
  Window* windows = nullptr;
  Derivation* derivations = nullptr;
  bool wrote = false;         ///< To shared or global memory, since the last poll.
  bool sawGlobal = false;     ///< Through a strong access, since the team last stalled.
  const Op* warpOp = nullptr; ///< The op that a Warp stands for.
  std::array<WarpWindow, 4> warpWindows;
  /// Room for a warp step's operands.
  std::vector<std::array<uint64_t, kWarpSize>> warpResults;
  std::vector<Stream> warpStreams;
  std::vector<const std::byte*> warpSourcePointers;
  std::vector<std::byte*> warpResultPointers;

  const RegisterKernels kernels;
  const Launch& launch;
  const Machine& machine;

private:
  friend class Stepper;

  void take(Team& next);
  /// For when no path of the team is ready. Gives nothing if some can go on now.
  std::optional<Outcome> rest();
  void enter(Bundle& next);
  void runBundle(Bundle& next);
  void countOp(const Op* op) const;
  const Op* runObserved(const Op* op);
  void failIfStuck(const Op* loop);
  const Op* reschedule(const Op* next);
  void wakePaths();
  void surveyPaths();
  const Op* tick(const Op* target);
  void mergePatterned(const Op* op, Patterned value) const;
  const Op* abandonFaultedBlocks(const Op* op);
  void checkInterruptions(const Op* op);
  const Region* regionAt(uint64_t address);
  [[noreturn]] void reportWhereThreadsAre(FaultKind kind, const std::string& message);

  Register* registers_ = nullptr;
  const Op* stop_ = nullptr; // The lowest ready path's op.
  uint64_t keep_ = 0;        // What the other paths need.
  int budget_ = 0;           // Trips round loops until the next tick.
  bool polled_ = false;
  unsigned impatience_ = 0;
  unsigned faultedBlock_ = 0;  // In the team.
  std::exception_ptr pending_; // Its fault, while the lower blocks of a gang go on.
  std::vector<Observer*> stepObservers_;
  Grid& grid_;
  Schedule* schedule_; // Null unless the launch has a seed.
  unsigned worker_;
  std::vector<Region> regions_; // Those found lately.
  uint64_t regionGeneration_ = 0;
};

/// Called when lanes have exited, since barriers and collectives no longer wait for them.
void recheckBarriers(Executor& x, unsigned warp);
void recheckCollectives(Executor& x, unsigned warp);

} // namespace vgpu::vm
