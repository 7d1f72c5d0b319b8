// The dispatch loop, and the scheduling of paths and bundles within a team.
#include "vm/engine/executor.h"

#include "vm/engine/grid.h"
#include "vm/engine/schedule.h"
#include "vm/engine/spin_watch.h"
#include "vm/observer.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

constexpr int kFirstBudget = 16;
constexpr int kBudget = 256;

// A loop that only polls gives way after a few trips. One that also writes is probably at work.
constexpr unsigned kPatience = 256;
constexpr unsigned kIdleTrip = 64;

// %clock counts ops, and leaps when a block waits so that a timed wait ends in about its real time.
constexpr uint64_t kCyclesPerOp = 4;
constexpr uint64_t kCyclesPerStall = 1000;

void absorb(Path& into, const Path& other) {
  for (const unsigned warp : Warps{other.warps})
    into.lanes[warp] = other.lanes[warp] | ((into.warps >> warp & 1) != 0 ? into.lanes[warp] : 0);
  into.warps |= other.warps;
}

/// Takes the lanes that `chosen` gives for each warp out of a path.
template <class Chooser> Path divide(Bundle& bundle, Path& path, Chooser chosen) {
  Path part{.op = path.op, .lanes = bundle.newLanes()};
  WarpMask rest = 0;
  LaneMask* const lanes = path.lanes;
  for (const unsigned warp : Warps{path.warps}) {
    const LaneMask taken = lanes[warp] & chosen(warp);
    const LaneMask left = lanes[warp] ^ taken;
    part.lanes[warp] = taken;
    lanes[warp] = left;
    part.warps |= WarpMask{taken != 0} << warp;
    rest |= WarpMask{left != 0} << warp;
  }
  path.warps = rest;
  return part;
}

/// The same for a predicate's words, eight warps at a time. Returns the warps of both parts.
std::pair<WarpMask, WarpMask> divideByWords(LaneMask* lanes, LaneMask* taken, const LaneMask* words,
                                            LaneMask flip, WarpMask warps) {
  constexpr unsigned kGroup = 8;
  WarpMask part = 0;
  WarpMask rest = 0;
  for (size_t first = 0; first < static_cast<size_t>(std::bit_width(warps)); first += kGroup) {
    uint32_t both = 0;
    VGPU_INDEPENDENT_LANES
    for (size_t index = 0; index < kGroup; ++index) {
      const size_t warp = first + index;
      const LaneMask chosen = lanes[warp] & (words[warp] ^ flip);
      const LaneMask left = lanes[warp] ^ chosen;
      taken[warp] = chosen;
      lanes[warp] = left;
      both |= (detail::kLaneBits[index] & -LaneMask{chosen != 0}) |
              (detail::kLaneBits[kGroup + index] & -LaneMask{left != 0});
    }
    part |= WarpMask{both & 0xFF} << first;
    rest |= WarpMask{both >> kGroup} << first;
  }
  return {part & warps, rest & warps};
}

bool hasPath(const Bundle& bundle, Path::State state) {
  return std::ranges::count(bundle.paths, state, &Path::state) > 0;
}

} // namespace

Executor::Executor(Grid& grid, unsigned worker)
    : kernels(grid.machine().options().target), launch(grid.launch()), machine(grid.machine()),
      budget_(kFirstBudget), grid_(grid), schedule_(grid.schedule()), worker_(worker) {
  for (Observer* observer : launch.observers)
    if (observer->needs().steps)
      stepObservers_.push_back(observer);
}

void Executor::merge(Register& result, Register& value) const {
  if (result.pattern && result.pattern == value.pattern && result.base == value.base)
    return;
  const Stream fresh = expanded(value).stream;
  kernels.materialise(result, bundle->warps);
  kernels.blend(result, fresh, path.warps, path.lanes);
}

void Executor::mergePatterned(const Op* op, Patterned value) const {
  Register& result = (*this)[op->result];
  Register& held = spare(result.width);
  held.set(value);
  merge(result, held);
}

Path Executor::split(const Register& predicate, bool when) {
  const LaneMask flip = when ? 0 : kAllLanes;
  if (predicate.periodic())
    return divide(*bundle, path, [taken = predicate.bits(0) ^ flip](unsigned) { return taken; });
  LaneMask* const taken = bundle->newLanes();
  const auto [part, rest] = compiledFor<divideByWords>(machine.options().target)(
      path.lanes, taken, predicate.lanes<LaneMask>(0), flip, path.warps);
  path.warps = rest;
  return {nullptr, part, taken};
}

void Executor::park(const Path& other) {
  keep_ |= other.op->step->live;
  if (other.state == Path::State::Ready)
    stop_ = std::min(stop_, other.op);
  for (Path& parked : bundle->paths)
    if (parked.op == other.op && parked.state == other.state) {
      absorb(parked, other);
      bundle->release(other.lanes);
      return;
    }
  bundle->paths.emplace_back(other.op, other.warps, other.lanes, other.state);
}

const Op* Executor::wait(const Op* next) {
  park({next, path.warps, path.lanes, Path::State::Waiting});
  bundle->woken = true;
  return suspended();
}

void Executor::retire(const Path& ended) {
  team->blocksChanged = true;
  for (const unsigned warp : Warps{ended.warps}) {
    bundle->live[warp] &= ~ended.lanes[warp];
    if (bundle->live[warp] == 0)
      ++team->blockOf(*bundle, warp).exitedWarps;
    if (team->synchronising) {
      recheckCollectives(*this, warp);
      recheckBarriers(*this, warp);
    }
  }
  bundle->release(ended.lanes);
}

void Executor::wakePaths() {
  bundle->woken = false;
  std::vector<Path>& paths = bundle->paths;
  // Parking adds to the list, but only paths that are ready.
  for (size_t index = paths.size(); index-- > 0;) {
    if (paths[index].state != Path::State::Waiting)
      continue;
    const Path freed =
        divide(*bundle, paths[index], [&](unsigned warp) { return ~bundle->blocked[warp]; });
    if (paths[index].warps == 0) {
      bundle->release(paths[index].lanes);
      paths[index] = paths.back();
      paths.pop_back();
    }
    if (freed.warps != 0)
      park(freed);
    else
      bundle->release(freed.lanes);
  }
}

void Executor::surveyPaths() {
  stop_ = suspended();
  keep_ = 0;
  for (const Path& parked : bundle->paths) {
    keep_ |= parked.op->step->live;
    if (parked.state == Path::State::Ready)
      stop_ = std::min(stop_, parked.op);
  }
}

/// The current path has reached or passed `stop_`, or is suspended. Returns null if none is ready.
const Op* Executor::reschedule(const Op* next) {
  if (next != suspended() && next != stop_) {
    park({next, path.warps, path.lanes});
    next = suspended();
  }
  if (next == suspended() && bundle->woken)
    wakePaths();
  if (stop_ == suspended())
    return nullptr;

  const Op* const lowest = stop_;
  std::vector<Path>& paths = bundle->paths;
  Path& chosen = *std::ranges::find_if(paths, [&](const Path& parked) {
    return parked.op == lowest && parked.state == Path::State::Ready;
  });
  if (next == lowest) {
    absorb(chosen, path);
    bundle->release(path.lanes);
  }
  // Field by field, since some were just written so.
  path.warps = chosen.warps;
  path.lanes = chosen.lanes;
  if (&chosen != &paths.back())
    chosen = paths.back();
  paths.pop_back();
  surveyPaths();
  return lowest;
}

void Executor::checkInterruptions(const Op* op) {
  grid_.heartbeat(*team, worker_);
  if (launch.monitor && launch.monitor->stop.load(std::memory_order_relaxed)) {
    if (op)
      park({op, path.warps, path.lanes});
    reportWhereThreadsAre(FaultKind::Stopped, "the kernel was stopped");
  }
  // Memory that was freed must be looked up again.
  if (const uint64_t generation = machine.memory().generation();
      std::exchange(team->memoryGeneration, generation) != generation)
    for (const auto& each : team->bundles)
      std::ranges::fill(each->windows, Window{});
}

const Op* Executor::tick(const Op* target) {
  checkInterruptions(target);
  budget_ = kBudget;
  if (!std::exchange(polled_, false)) {
    if (!launch.observers.empty())
      failIfStuck(target);
    return target;
  }
  impatience_ += std::exchange(wrote, false) ? 1 : kIdleTrip;
  // A schedule may pause the team before its patience can run out.
  if (impatience_ < kPatience && !schedule_)
    return target;
  impatience_ = 0;
  park({target, path.warps, path.lanes, Path::State::Yielded});
  return suspended();
}

void Executor::awaitTurn() { grid_.awaitTurn(*team, worker_); }

void Executor::enter(Bundle& next) {
  bundle = &next;
  registers_ = next.registers.data();
  windows = next.windows.data();
  derivations = next.derivations.data();
  surveyPaths();
}

/// Returns where the current path's lanes in the gang's lower blocks go on.
const Op* Executor::abandonFaultedBlocks(const Op* op) {
  for (Path& parked : bundle->paths)
    team->keepFirst(faultedBlock_, parked);
  std::erase_if(bundle->paths, [](const Path& parked) { return parked.warps == 0; });
  surveyPaths();
  team->keepFirst(faultedBlock_, path);
  if (path.warps == 0)
    return suspended();
  if (op->step->kind == StepKind::Warps && op->step->warps->collective)
    return wait(op + 1);
  // Lower blocks have lanes in later warps too, and a plain access may be done twice.
  if (team->shape.abreast > 1)
    return op;
  // The other ops fault before they do anything.
  return op->step->accessesMemory() || op->step->kind == StepKind::Warps ? op + 1 : op;
}

void Executor::countOp(const Op* op) const {
  team->clock += op->step->kind == StepKind::Mark ? 0 : kCyclesPerOp;
}

void Executor::runBundle(Bundle& next) {
  enter(next);
  // The prologue is no part of the program as written.
  const bool observed = !launch.observers.empty() && team->present > 0;
  const bool countsOps = team->shape.program->readsClock;
  for (const Op* op = reschedule(suspended()); op; op = reschedule(op)) {
    while (op < stop_) {
      try {
        if (countsOps || observed) [[unlikely]] {
          if (schedule_ && observed && schedule_->interrupts(next, *op))
            return park({op, path.warps, path.lanes});
          countOp(op);
          op = observed ? runObserved(op) : op->run(op, *this);
          continue;
        }
        do
          op = op->run(op, *this);
        while (op < stop_);
      } catch (const Fault& fault) {
        if (team->shape.gang == 1 || faultedBlock_ == 0 || fault.kind == FaultKind::Stopped)
          throw;
        pending_ = std::current_exception();
        op = abandonFaultedBlocks(op);
      }
    }
  }
}

void Executor::prepare(Team& next) {
  team = &next;
  next.memoryGeneration = machine.memory().generation();
  next.origin = {};
  next.present = 0;
  for (const auto& each : next.bundles) {
    each->reset(next.shape);
    each->start(next.code.ops.data());
    runBundle(*each);
  }
}

void Executor::take(Team& next) {
  team = &next;
  polled_ = wrote = sawGlobal = false;
  impatience_ = 0;
  checkInterruptions(nullptr);
}

std::optional<Executor::Outcome> Executor::rest() {
  team->settleExtensions();
  bool unfinished = false;
  bool yielded = false;
  for (const auto& each : team->bundles)
    for (Path& parked : each->paths) {
      unfinished = true;
      if (parked.state == Path::State::Yielded) {
        // As a waiting path with no blocked lane, it joins any others at its op when it wakes.
        parked.state = Path::State::Waiting;
        yielded = each->woken = true;
      }
    }
  if (!unfinished) {
    if (pending_)
      std::rethrow_exception(std::exchange(pending_, nullptr));
    for (Observer* observer : launch.observers)
      observer->teamEnded(*team);
    return Outcome::Finished;
  }
  if (!yielded)
    reportWhereThreadsAre(FaultKind::Deadlock, "threads wait for others that can never arrive");
  failIfStuck(nullptr);
  team->clock += kCyclesPerStall;
  return sawGlobal && !pending_ ? std::optional(Outcome::Stalled) : std::nullopt;
}

Executor::Outcome Executor::run(Team& next) {
  take(next);
  SpinWatch watch;
  while (true) {
    bool ran = false;
    bool unfinished = false;
    for (const auto& each : next.bundles) {
      if (each->woken || hasPath(*each, Path::State::Ready)) {
        if (!schedule_ || schedule_->admits())
          runBundle(*each);
        ran = true;
      }
      unfinished = unfinished || !each->paths.empty();
    }
    if (ran && unfinished && schedule_ && schedule_->setsAside(grid_.teamsAside()))
      return Outcome::Stalled;
    if (ran && unfinished)
      continue;
    if (const std::optional<Outcome> outcome = rest())
      return *outcome;
    if (watch.isStuck(next))
      reportWhereThreadsAre(FaultKind::Deadlock, "threads spin in a loop that nothing can end");
  }
}

} // namespace vgpu::vm
