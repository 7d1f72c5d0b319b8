#include "vm/engine/grid.h"

#include "vm/engine/executor.h"
#include "vm/engine/schedule.h"
#include "vm/numerics/host_rounding.h"
#include "vm/observer.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

using namespace std::chrono_literals;

/// Waking helpers takes about this long, so a shorter launch is better off without them.
constexpr auto kTimeAlone = 30us;
constexpr uint64_t kLargestChunk = 64;

// An H100's limits, which say how many blocks can wait for each other.
constexpr unsigned kBlocksPerMultiprocessor = 32;
constexpr unsigned kWarpsPerMultiprocessor = 64;

struct Abandoned {};

/// Spins at first, since a turn is usually near.
void pause(unsigned attempt) {
  if (attempt > 2000)
    std::this_thread::sleep_for(50us);
  else if (attempt > 1000)
    std::this_thread::yield();
}

} // namespace

Grid::Grid(const Machine& machine, const Launch& launch, WorkerPool& pool, TeamCache& cache)
    : machine_(machine), launch_(launch), pool_(pool), cache_(cache),
      shape_(shapeFor(launch, machine.options())),
      teams_{(launch.grid[0] / launch.cluster[0] + shape_.gang - 1) / shape_.gang,
             launch.grid[1] / launch.cluster[1], launch.grid[2] / launch.cluster[2]},
      teamCount_(volumeOf(teams_)),
      workers_(std::clamp<uint64_t>(
          teamCount_, 1, launch.observers.empty() ? std::max(machine.options().threads, 1U) : 1)) {
  for (const Observer* observer : launch.observers)
    if (const std::optional<uint64_t> seed = observer->needs().seed)
      schedule_ = std::make_unique<Schedule>(*seed, teamCount_, residentTeams());
}

Grid::~Grid() = default;

void Grid::run() {
  if (workers_.size() > 1)
    started_ = Clock::now();
  work(0);
  if (!alone_)
    pool_.withdraw(job_);
  if (!asideTeams_.empty() && !failure_) {
    const HostRounding rounding(Rounding::Nearest);
    Executor executor(*this, 0);
    workers_[0].hasTurn = true;
    resumeUntil(executor, 0);
  }
  if (failure_)
    std::rethrow_exception(failure_);
}

void Grid::work(unsigned worker) noexcept {
  const HostRounding rounding(Rounding::Nearest);
  Worker& self = workers_[worker];
  try {
    Executor executor(*this, worker);
    runTeams(executor, worker);
  } catch (const Abandoned&) { // NOLINT(bugprone-empty-catch): a lower team's failure is recorded.
  } catch (...) {
    record(std::min(self.lowest.load(), teamCount_), std::current_exception());
  }
  self.lowest = kNone;
}

void Grid::runTeams(Executor& executor, unsigned worker) {
  Worker& self = workers_[worker];
  const Clock::time_point joined = worker == 0 ? Clock::time_point() : Clock::now();
  std::unique_ptr<Team> team;
  self.lowest = next_.load();
  for (uint64_t chunk = 1;;) {
    const uint64_t first = next_.fetch_add(chunk);
    const uint64_t end = std::min(first + chunk, teamCount_);
    if (first >= end)
      break;
    uint64_t finished = 0;
    self.hasTurn = false;
    for (uint64_t number = first; number < end; ++number) {
      self.lowest.store(number, std::memory_order_release);
      if (!team) {
        team = cache_.take(shape_);
        team->number = number;
        executor.prepare(*team);
      }
      start(*team, schedule_ ? schedule_->teamFor(number) : number);
      team->number = number; // Turns go by the order of starting, also under a schedule.
      if (executor.run(*team) == Executor::Outcome::Finished)
        finished += team->present;
      else
        setAside(executor, worker, std::exchange(team, nullptr));
    }
    countFinished(finished);

    // Teams that take turns overlap only if workers take them one at a time.
    const uint64_t fairShare = (teamCount_ - end) / (4 * workers_.size());
    chunk =
        self.hasTurn ? 1 : std::clamp<uint64_t>(fairShare, 1, std::min(2 * chunk, kLargestChunk));
    // A helper that mostly waits only holds the others up.
    if (worker != 0 && self.waited > 2ms && self.waited * 5 > (Clock::now() - joined) * 2)
      break;
  }
  if (team)
    cache_.give(std::move(team));
}

void Grid::start(Team& team, uint64_t number) const {
  const uint64_t row = number / teams_[0];
  const ptx::Extent& cluster = launch_.cluster;
  const ptx::Extent first{static_cast<uint32_t>(number % teams_[0] * shape_.gang * cluster[0]),
                          static_cast<uint32_t>(row % teams_[1] * cluster[1]),
                          static_cast<uint32_t>(row / teams_[1] * cluster[2])};
  team.number = number;
  team.start(first,
             shape_.gang > 1 ? std::min(shape_.gang, launch_.grid[0] - first[0]) : shape_.blocks());
  for (Observer* observer : launch_.observers)
    observer->teamStarted(team);
}

size_t Grid::residentTeams() const {
  const unsigned blocks =
      machine_.options().multiprocessors *
      std::min(kBlocksPerMultiprocessor, kWarpsPerMultiprocessor / shape_.blockWarps());
  return std::max(blocks / shape_.blocks(), 1U);
}

void Grid::setAside(Executor& executor, unsigned worker, std::unique_ptr<Team> team) {
  awaitTurn(*team, worker);
  asideTeams_.push_back(std::move(team));
  resumeUntil(executor, residentTeams() - 1);
}

void Grid::resumeUntil(Executor& executor, size_t remaining) {
  for (unsigned fruitless = 0; asideTeams_.size() > remaining;) {
    // What they wait for may never come from a block that has faulted.
    if (failed())
      throw Abandoned();
    std::unique_ptr<Team> team = std::move(asideTeams_.front());
    asideTeams_.pop_front();
    if (executor.run(*team) == Executor::Outcome::Finished) {
      countFinished(team->present);
      cache_.give(std::move(team));
      fruitless = 0;
      continue;
    }
    asideTeams_.push_back(std::move(team));
    // They may all be waiting for the host, or for another kernel, which needs a core.
    if (++fruitless % std::max<size_t>(asideTeams_.size(), 16) == 0)
      std::this_thread::yield();
  }
}

void Grid::awaitTurn(const Team& team, unsigned worker) {
  Worker& self = workers_[worker];
  if (self.hasTurn)
    return;
  const auto isLower = [&](const Worker& other) { return other.lowest.load() < team.number; };
  if (std::ranges::any_of(workers_, isLower)) {
    const Clock::time_point since = Clock::now();
    for (unsigned attempt = 0; std::ranges::any_of(workers_, isLower); ++attempt)
      pause(attempt);
    self.waited += Clock::now() - since;
  }
  heartbeat(team, worker);
  self.hasTurn = true;
}

void Grid::heartbeat(const Team& team, unsigned worker) {
  if (team.number > lowestFailure_.load(std::memory_order_relaxed))
    throw Abandoned();
  if (worker != 0 || !alone_ || workers_.size() == 1 || next_.load() >= teamCount_ ||
      Clock::now() - started_ < kTimeAlone)
    return;
  job_.work = [this](unsigned helper) { work(helper); };
  job_.wanted = workers_.size() - 1;
  pool_.offer(job_);
  alone_ = false;
}

void Grid::record(uint64_t team, std::exception_ptr failure) {
  const std::scoped_lock lock(failureMutex_);
  if (team >= lowestFailure_)
    return;
  failure_ = std::move(failure);
  lowestFailure_ = team;
}

void Grid::countFinished(uint64_t blocks) const {
  if (launch_.monitor)
    launch_.monitor->finishedBlocks.fetch_add(blocks, std::memory_order_relaxed);
}

} // namespace vgpu::vm
