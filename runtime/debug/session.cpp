#include "runtime/debug/session.h"

#include "runtime/launch_file/input.h"
#include "runtime/report.h"
#include "runtime/status.h"
#include "vm/numerics/host_rounding.h"

#include <algorithm>

namespace vgpu::debug {
namespace {

using namespace std::chrono_literals;
using launch::badInput;
using vm::Lanes;

constexpr auto kWatchPeriod = 50ms;
constexpr unsigned kStepsBetweenClocks = 256;

vm::Launch unshuffled(const vm::Launch& launch) {
  for (const vm::Observer* observer : launch.observers)
    if (observer->needs().seed)
      throw Error(ErrorKind::Unsupported, "a launch with a seeded schedule cannot be paused");
  return launch;
}

} // namespace

Session::Session(const vm::Machine& machine, const vm::Launch& launch, Surroundings surroundings)
    : around_(std::move(surroundings)), timeline_(machine, unshuffled(launch), watcher_),
      symbols_(timeline_.stepper(), std::move(around_.buffers)),
      knownFindings_(around_.report.findingCount()) {
  stop_ = timeline_.over() ? endingStop() : stopInCurrent(StopReason::Start);
}

void Session::check(const Thread& thread) const {
  const vm::Launch& launch = symbols_.launch();
  if (!std::ranges::equal(thread.warp.block, launch.grid, std::less()))
    throw badInput("there is no block {0} in a grid of {1}", textOf(thread.warp.block),
                   textOf(launch.grid));
  const vm::TeamShape& shape = stepper().shape();
  if (thread.warp.warp >= shape.blockWarps())
    throw badInput("there is no warp {0} in a block of {1}", thread.warp.warp,
                   launch::counted(shape.blockWarps(), "warp"));
  if (thread.lane >= vm::kWarpSize || thread.number() >= shape.blockThreads())
    throw badInput("warp {0} has no lane {1}", thread.warp.warp, thread.lane);
}

vm::WarpView Session::view(const WarpId& warp) const {
  check({warp});
  if (const std::optional<vm::WarpView> found = stepper().find(warp.block, warp.warp))
    return *found;
  throw badInput("block {0} has {1}", textOf(warp.block),
                 stepper().hasStarted(warp.block) ? "ended" : "not started");
}

CodePlace Session::placeNamed(std::string_view written, const Thread& thread,
                              unsigned frame) const {
  const Scope scope(symbols_, thread, frame);
  const std::vector<ptx::Instruction>& body = symbols_.launch().kernel->function->body;
  if (scope.frame())
    return {written, symbols_.locate(*scope.frame()->instruction)};
  return {written, body.empty() ? Location() : symbols_.locate(body.front())};
}

// Why it stops

Stop Session::stopAt(StopReason reason, const Thread& thread, std::string message) const {
  return {
      .reason = reason, .warp = thread.warp, .lane = thread.lane, .message = std::move(message)};
}

Stop Session::stopInCurrent(StopReason reason) const {
  // At the end there is no current path, but the bundle that ran last is still known.
  const vm::Executor& executor = stepper().executor();
  const bool running = stepper().next() != nullptr;
  const unsigned warp = running ? *vm::Warps{executor.path.warps} : 0;
  const vm::WarpView view(executor, warp);
  return stopAt(
      reason, {{view.blockIndex(), view.index()}, running ? *Lanes{executor.path.lanes[warp]} : 0});
}

Stop Session::endingStop() const {
  const vm::Fault* fault = timeline_.fault();
  if (!fault)
    return stopInCurrent(StopReason::End);
  return stopAt(StopReason::Fault, threadAt(fault->block, fault->thread, symbols_.launch().block),
                fault->what());
}

std::optional<Stop> Session::hit(Breakpoint& breakpoint, const Thread& thread, bool counting) {
  Stop stop = stopAt(breakpoint.code ? StopReason::Breakpoint : StopReason::Watchpoint, thread);
  stop.number = breakpoint.number;
  try {
    const Scope scope(symbols_, thread);
    if (breakpoint.condition && !isTrue(scope, breakpoint.condition(scope)))
      return std::nullopt;
  } catch (const Error& error) {
    stop.message = rt::text("its condition cannot be tested: ", error.what());
  }
  breakpoint.hits += counting ? 1 : 0;
  return stop;
}

std::optional<Stop> Session::breakpointHere(const Followed* only, bool counting) {
  const vm::Op* next = stepper().next();
  if (!next)
    return std::nullopt;
  const vm::Executor& executor = stepper().executor();
  for (Breakpoint* breakpoint : breakpointsAt_[next - executor.team->code.ops.data()]) {
    std::optional<Stop> stop;
    for (const unsigned warp : vm::Warps{executor.path.warps}) {
      const vm::WarpView view(executor, warp);
      const WarpId id{view.blockIndex(), view.index()};
      const vm::LaneMask wanted = !only ? vm::kAllLanes : id == only->warp ? only->lanes : 0;
      for (const unsigned lane : Lanes{executor.path.lanes[warp] & wanted})
        stop = stop ? stop : hit(*breakpoint, {id, lane}, counting);
    }
    if (stop && counting && breakpoint->ignored > 0)
      --breakpoint->ignored;
    else if (stop)
      return stop;
  }
  return std::nullopt;
}

std::optional<Stop> Session::watchpointHit(bool counting) {
  if (watcher_.idle())
    return std::nullopt;
  for (const auto& [watchpoint, thread, message] : watcher_.takeHits()) {
    std::optional<Stop> stop =
        hit(*watchpoint, thread.value_or(watchpoint->memory->owner), counting);
    if (stop && counting && watchpoint->ignored > 0) {
      --watchpoint->ignored;
    } else if (stop) {
      stop->message = stop->message.empty() ? message : message + "\n" + stop->message;
      return stop;
    }
  }
  return std::nullopt;
}

/// Says whether the instruction at `time`, which has just run, brought any.
bool Session::noteFindings(Time time) {
  if (around_.report.findingCount() == knownFindings_)
    return false;
  const std::vector<Finding> all = around_.report.findings();
  findings_[std::max(time, timeline_.earliest())] = all[std::exchange(knownFindings_, all.size())];
  return true;
}

std::optional<Stop> Session::findingHere() const {
  const auto found = findings_.find(timeline_.now());
  if (found == findings_.end())
    return std::nullopt;
  const Finding& finding = found->second;
  const FindingSite& site = finding.site;
  Stop stop =
      site.hasThread && stepper().find(site.block, 0)
          ? stopAt(StopReason::Finding, threadAt(site.block, site.thread, symbols_.launch().block))
          : stopInCurrent(StopReason::Finding);
  stop.message = finding.text;
  return stop;
}

bool Session::interrupted() {
  if (!around_.watch || ++sinceClock_ % kStepsBetweenClocks != 0 || Clock::now() < watchDue_)
    return false;
  watchDue_ = Clock::now() + kWatchPeriod;
  return !around_.watch({stepper().finishedBlocks(), vm::volumeOf(symbols_.launch().grid),
                         Clock::now() - moveStarted_});
}

/// Gets ready to move, with the breakpoints as they are now.
void Session::arm() {
  std::multimap<const ptx::Instruction*, Breakpoint*> wanted;
  for (auto& [number, breakpoint] : around_.breakpoints.all) {
    if (!breakpoint.code || !breakpoint.enabled)
      continue;
    if (!resolved_.contains(number))
      resolved_[number] = breakpoint.code->resolve(symbols_);
    for (const ptx::Instruction* instruction : resolved_[number])
      wanted.emplace(instruction, &breakpoint);
  }
  const std::vector<vm::Step>& steps = symbols_.program().steps;
  breakpointsAt_.assign(steps.size(), {});
  for (size_t index = 0; !wanted.empty() && index < steps.size(); ++index)
    for (const auto& [instruction, breakpoint] :
         llvm::make_range(wanted.equal_range(steps[index].origin)))
      breakpointsAt_[index].push_back(breakpoint);
  watcher_.reset(symbols_, around_.breakpoints);
  moveStarted_ = Clock::now();
  watchDue_ = moveStarted_ + kWatchPeriod;
}

// Forwards

/// `goal` is asked after each step of time, with whether that ran an instruction.
template <class Goal>
const Stop& Session::forwards(const Followed* followed, bool breaks, Goal goal) {
  const vm::HostRounding rounding(vm::Rounding::Nearest);
  while (!timeline_.over()) {
    const Time before = timeline_.now();
    const std::optional<vm::WarpView> warp =
        followed ? stepper().find(followed->warp.block, followed->warp.warp) : std::nullopt;
    const bool wasCurrent = warp && (warp->current() & followed->lanes) != 0;
    const bool ran = timeline_.advance(warp ? &warp->bundle() : nullptr);
    if (noteFindings(before) && !timeline_.fault())
      timeline_.travelTo(before);
    if (timeline_.fault())
      break;
    std::optional<Stop> stop = findings_.empty() ? std::nullopt : findingHere();
    if (!stop && breaks)
      stop = watchpointHit(true);
    if (!stop)
      stop = goal(ran && wasCurrent);
    if (stop)
      return stop_ = std::move(*stop);
    if (interrupted())
      return stop_ = stopInCurrent(StopReason::Interrupted);
  }
  return stop_ = endingStop();
}

const Stop& Session::resume() {
  arm();
  if (stop_.reason == StopReason::Start && timeline_.now() == timeline_.earliest())
    if (std::optional<Stop> stop = breakpointHere(nullptr, true))
      return stop_ = std::move(*stop);
  return forwards(nullptr, true, [&](bool) { return breakpointHere(nullptr, true); });
}

Session::Spot Session::spotOf(const vm::WarpView& warp, unsigned lane,
                              const ptx::Instruction& instruction) const {
  const ptx::Function& function = functionOf(symbols_.program(), instruction);
  const Symbols::Lines& lines = symbols_.linesOf(function);
  return {instruction.source, function.kernel ? 0 : warp.frameBase(function, lane), lines.known,
          &instruction < &function.body[lines.bodyStart]};
}

/// Nothing if the threads have not started, or have exited.
std::optional<Session::Spot> Session::spotOf(const Followed& followed) const {
  if (const auto warp = stepper().find(followed.warp.block, followed.warp.warp))
    for (const vm::Position& position : warp->positions())
      if (const vm::LaneMask lanes = position.lanes & followed.lanes; lanes != 0)
        return spotOf(*warp, *Lanes{lanes}, *position.instruction);
  return std::nullopt;
}

/// Whether a stride from `origin` may end at `spot`, if that is on another line.
bool Session::endsStride(const Spot& origin, const Spot& spot, Stride stride) const {
  if (stride.calls == Stride::Calls::Out)
    return spot.depth < origin.depth;
  // As in gdb, a step by lines does not enter a function that has none.
  const bool opaque = stride.unit == Stride::Unit::Line && origin.hasLines && !spot.hasLines;
  if ((stride.calls == Stride::Calls::Over || opaque) && spot.depth > origin.depth)
    return false;
  return stride.unit == Stride::Unit::Instruction || !spot.hasLines ||
         (spot.line.line != 0 && !spot.inPrologue);
}

const Stop& Session::follow(const Followed& followed,
                            const std::function<bool(const vm::WarpView&, unsigned)>& arrived) {
  const Thread thread{followed.warp, *Lanes{followed.lanes}};
  const auto find = [&] { return stepper().find(followed.warp.block, followed.warp.warp); };
  const auto exited = [&](const std::optional<vm::WarpView>& warp) {
    return warp ? (warp->live() & followed.lanes) == 0 : stepper().hasStarted(followed.warp.block);
  };
  check(thread);
  if (timeline_.over())
    return stop_ = endingStop();
  if (exited(find()))
    return stop_ = stopAt(StopReason::WarpExited, thread);

  arm();
  // Threads that wait have run their instruction already.
  bool moved = find() && (find()->live() & followed.lanes & ~find()->blocked()) == 0;
  return forwards(&followed, true, [&](bool ran) -> std::optional<Stop> {
    moved = moved || ran;
    const std::optional<vm::WarpView> warp = find();
    if (exited(warp))
      return timeline_.over() ? endingStop() : stopAt(StopReason::WarpExited, thread);
    const vm::LaneMask lanes = warp ? warp->current() & followed.lanes : 0;
    if (!moved || lanes == 0)
      return std::nullopt;
    if (std::optional<Stop> stop = breakpointHere(&followed, true))
      return stop;
    if (!arrived(*warp, *Lanes{lanes}))
      return std::nullopt;
    return stopAt(StopReason::Step, {followed.warp, *Lanes{lanes}});
  });
}

const Stop& Session::step(const Followed& followed, Stride stride) {
  check({followed.warp});
  const Spot origin = spotOf(followed).value_or(Spot());
  return follow(followed, [&](const vm::WarpView& warp, unsigned lane) {
    const Spot spot = spotOf(warp, lane, *stepper().next()->step->origin);
    const bool byLine = stride.unit == Stride::Unit::Line && spot.hasLines;
    return endsStride(origin, spot, stride) && !(byLine && spot.sameLine(origin));
  });
}

const Stop& Session::advance(const Followed& followed,
                             std::span<const ptx::Instruction* const> goals) {
  return follow(followed, [&](const vm::WarpView&, unsigned) {
    return llvm::is_contained(goals, stepper().next()->step->origin);
  });
}

const Stop& Session::visit(const Thread& thread) {
  check(thread);
  const ptx::Extent& block = thread.warp.block;
  const auto underWay = [&] { return stepper().find(block, 0).has_value(); };
  const Time origin = timeline_.now();
  arm();
  while (stepper().hasStarted(block) && timeline_.now() > timeline_.earliest())
    timeline_.rewindTo(timeline_.now() - 1);
  if (underWay())
    return stop_ = stopAt(StopReason::Step, thread);
  if (stepper().hasStarted(block)) {
    timeline_.travelTo(origin);
    throw badInput("block {0} ran before a call of 'free', which cannot be undone", textOf(block));
  }
  // The findings on the way back to where it was have been seen.
  while (timeline_.now() < origin && !timeline_.over() && !underWay())
    timeline_.travelTo(timeline_.now() + 1);
  const auto arrived = [&](bool) {
    return underWay() ? std::optional(stopAt(StopReason::Step, thread)) : std::nullopt;
  };
  return underWay() ? stop_ = *arrived(true) : forwards(nullptr, false, arrived);
}

// Backwards

const Stop& Session::restart() {
  timeline_.travelTo(timeline_.earliest());
  return stop_ = stopInCurrent(StopReason::Start);
}

template <class Scan> bool Session::backwards(Scan scan) {
  const vm::HostRounding rounding(vm::Rounding::Nearest);
  arm();
  for (Time end = timeline_.now(); end > timeline_.earliest();) {
    timeline_.rewindTo(end - 1);
    const Time begin = timeline_.now();
    if (!scan(std::exchange(end, begin)))
      break;
    sinceClock_ = kStepsBetweenClocks - 1;
    if (interrupted()) {
      stop_ = stopInCurrent(StopReason::Interrupted);
      return false;
    }
  }
  return true;
}

const Stop& Session::resumeBack() {
  std::optional<Event> last;
  const auto consider = [&](Time time, std::optional<Stop> stop) {
    if (stop)
      last = {time, std::move(*stop)};
  };
  const bool completed = backwards([&](Time end) {
    watcher_.reset(symbols_, around_.breakpoints);
    while (timeline_.now() < end && !timeline_.over()) {
      const Time time = timeline_.now();
      consider(time, breakpointHere(nullptr, false));
      consider(time, findingHere());
      timeline_.advance();
      consider(time, watchpointHit(false));
    }
    return !last;
  });
  if (!completed)
    return stop_;
  if (!last)
    return restart();
  timeline_.travelTo(last->time);
  return stop_ = std::move(last->stop);
}

const Stop& Session::stepBack(const Followed& followed, Stride stride) {
  const Thread thread{followed.warp, *Lanes{followed.lanes}};
  check(thread);
  const Time from = timeline_.now();
  const Spot origin = spotOf(followed).value_or(Spot());
  /// Instructions of one line that the threads ran with no other between them.
  struct Run {
    Time start;
    Spot spot;
    unsigned lane;
    bool whole; ///< Its start is known to be no earlier.
  };
  std::optional<Run> best;
  const bool completed = backwards([&](Time end) {
    const bool fromBlockStart = !stepper().hasStarted(followed.warp.block);
    if (!fromBlockStart && !stepper().find(followed.warp.block, 0))
      return true;
    std::optional<Run> last;
    while (timeline_.now() < end && !timeline_.over()) {
      const auto warp = stepper().find(followed.warp.block, followed.warp.warp);
      const vm::LaneMask lanes = warp ? warp->current() & followed.lanes : 0;
      if (lanes == 0) {
        timeline_.advance();
        continue;
      }
      const Spot spot = spotOf(*warp, *Lanes{lanes}, *stepper().next()->step->origin);
      const bool byLine = stride.unit == Stride::Unit::Line && spot.hasLines;
      const Run run{timeline_.now(), spot, *Lanes{lanes}, !byLine || last.has_value()};
      if (timeline_.advance() && endsStride(origin, spot, stride) &&
          !(byLine && last && last->spot.sameLine(spot)))
        last = run;
    }
    if (last && best && !last->spot.sameLine(best->spot))
      return false;
    best = last ? last : best;
    return !fromBlockStart && !(best && best->whole);
  });
  if (!completed)
    return stop_;
  timeline_.travelTo(best ? best->start : from);
  return stop_ = best ? stopAt(StopReason::Step, {followed.warp, best->lane})
                      : stopAt(StopReason::Start, thread);
}

} // namespace vgpu::debug
