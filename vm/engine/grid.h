// One launch: hands its teams to workers, in such a way that results do not depend on their number.
//
// Teams are numbered in the order of their blocks, and run side by side until one is about to do
// something whose order could show. It then waits for its turn, which comes when every lower team
// has finished or has been set aside. A team is set aside when, in its turn, it stalls waiting for
// another. Those set aside take turns once no more fit on the GPU, or when none is left to start.
#pragma once

#include "vm/engine/team_cache.h"
#include "vm/engine/worker_pool.h"

#include <chrono>
#include <deque>

namespace vgpu::vm {

class Executor;
class Schedule;

class Grid {
public:
  Grid(const Machine& machine, const Launch& launch, WorkerPool& pool, TeamCache& cache);
  ~Grid();

  void run();

  const Machine& machine() const { return machine_; }
  const Launch& launch() const { return launch_; }
  Schedule* schedule() const { return schedule_.get(); }
  size_t teamsAside() const { return asideTeams_.size(); }

  /// Both unwind out of a team that no longer matters, because a lower one has faulted.
  void awaitTurn(const Team& team, unsigned worker);
  void heartbeat(const Team& team, unsigned worker);

private:
  friend class Stepper;

  using Clock = std::chrono::steady_clock;
  static constexpr uint64_t kNone = UINT64_MAX;

  struct alignas(64) Worker {
    /// No team that it has yet to finish is lower than this.
    std::atomic<uint64_t> lowest = kNone;
    bool hasTurn = false;
    Clock::duration waited{};
  };

  void work(unsigned worker) noexcept;
  void runTeams(Executor& executor, unsigned worker);
  void start(Team& team, uint64_t number) const;
  /// How many fit on the GPU at once.
  size_t residentTeams() const;
  void setAside(Executor& executor, unsigned worker, std::unique_ptr<Team> team);
  void resumeUntil(Executor& executor, size_t remaining);
  void record(uint64_t team, std::exception_ptr failure);
  void countFinished(uint64_t blocks) const;
  bool failed() const { return lowestFailure_.load(std::memory_order_relaxed) != kNone; }

  const Machine& machine_;
  const Launch& launch_;
  WorkerPool& pool_;
  TeamCache& cache_;
  const TeamShape shape_;
  ptx::Extent teams_{}; // How many along each axis.
  uint64_t teamCount_;
  std::vector<Worker> workers_;
  std::unique_ptr<Schedule> schedule_;
  WorkerPool::Job job_;
  bool alone_ = true;
  Clock::time_point started_;

  std::deque<std::unique_ptr<Team>> asideTeams_; // Only whoever has the turn touches these.
  std::mutex failureMutex_;
  std::exception_ptr failure_;
  std::atomic<uint64_t> lowestFailure_ = kNone;
  alignas(64) std::atomic<uint64_t> next_ = 0;
};

} // namespace vgpu::vm
