// Runs a launch an instruction at a time, in the order that Grid and Executor would on one worker.
// Nothing is on the C++ stack in between, so its whole state can be saved and put back.
#pragma once

#include "vm/debug/inspection.h"
#include "vm/debug/tape.h"
#include "vm/debug/team_state.h"
#include "vm/engine/grid.h"

namespace vgpu::vm {

class Stepper {
public:
  /// All but global memory.
  struct State {
    std::vector<TeamState> teams;
    uint64_t startedTeams;
    const Op* next;
    unsigned bundle;
    WarpMask warps;
    WarpLanes lanes;
    size_t tape;
    int budget;
    unsigned impatience;
    bool wrote, sawGlobal, polled;
  };

  /// The launch's kernel is a Build::Inspectable, and the tape is among its observers.
  Stepper(const Machine& machine, const Launch& launch, Tape& tape);

  /// These three move to the start of an instruction, or to the launch's end, or throw a Fault.
  void start();
  /// Runs the current path's instruction.
  void advance();
  /// Makes another bundle of the current team run.
  void switchTo(unsigned bundle);
  /// The bundle's number for `switchTo`, if it is not running but could.
  std::optional<unsigned> offer(const Bundle& bundle) const;

  void setObservers(std::span<Observer* const> observers);
  /// There must be a next instruction.
  State save() const;
  void restore(const State& state);

  /// The mark that the current path is at. Null at the end, and after a fault.
  const Op* next() const { return next_; }
  const Executor& executor() const { return executor_; }
  const Launch& launch() const { return launch_; }
  const TeamShape& shape() const { return grid_.shape_; }
  /// Those under way, with the current ones first.
  std::vector<ptx::Extent> blocks() const;
  uint64_t finishedBlocks() const { return (startedTeams_ - teams_.size()) * shape().blocks(); }
  /// Whether any of them may have asynchronous copies that are still to happen.
  bool hasQueuedCopies() const;
  /// The block must be in the grid, and the warp in a block.
  bool hasStarted(const ptx::Extent& block) const { return teamOf(block) < startedTeams_; }
  std::optional<WarpView> find(const ptx::Extent& block, unsigned warp) const;

private:
  uint64_t teamOf(const ptx::Extent& block) const;
  const Op* perform(const Op* op);
  void seek(const Op* op);
  bool chooseBundle();
  bool chooseTeam();
  Team& idleTeam();
  void enter(unsigned bundle);

  Launch launch_;
  WorkerPool noWorkers_{0};
  TeamCache cache_;
  Grid grid_;
  Executor executor_;
  Tape& tape_;
  std::vector<uint8_t> taped_; // For each step.

  std::vector<std::unique_ptr<Team>> allTeams_;
  std::deque<Team*> teams_; // Those under way, with the current one first.
  uint64_t startedTeams_ = 0;
  unsigned bundle_ = 0;
  const Op* next_ = nullptr;
};

} // namespace vgpu::vm
