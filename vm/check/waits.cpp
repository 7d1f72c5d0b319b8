#include "vm/check/waits.h"

#include "vm/engine/executor.h"
#include "vm/engine/spin_watch.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace vgpu::vm::check {
namespace {

constexpr std::string_view kBadMask = "bad-mask", kDivergence = "barrier-divergence";

/// Looking at the registers is costly, so it starts only after so many trips or stalls in vain.
constexpr uint64_t kFirstLook = 64;
constexpr uint64_t kLongestCycle = 8;
constexpr unsigned kRepeatsWhenStuck = 3;
constexpr uint64_t kStepsOfTightLoop = 10;
constexpr std::chrono::seconds kLongestPoll{10};

std::string maskText(LaneMask mask) { return "0x" + llvm::utohexstr(mask, /*LowerCase=*/true); }

void explainBarriers(const Team& team, Problem& problem) {
  for (const Block& block : team.blocks)
    for (const unsigned number : Lanes{block.usedBarriers}) {
      const Barrier& barrier = (*block.barriers)[number];
      const unsigned expected =
          barrier.expected != 0 ? barrier.expected : team.blockWarps - block.exitedWarps;
      if (std::ranges::none_of(barrier.waiting, std::identity()))
        continue;
      problem.notes.push_back("barrier " + std::to_string(number) + " waits for " +
                              std::to_string(expected) + " whole warps, and has " +
                              std::to_string(barrier.arrivals));
    }
}

void explainCollectives(const Team& team, Problem& problem) {
  for (const auto& bundle : team.bundles)
    for (unsigned warp = 0; warp < bundle->warps; ++warp) {
      const Rendezvous* meeting = bundle->rendezvous[warp].get();
      if (!meeting || meeting->waiting == 0)
        continue;
      const LaneMask members = meeting->members[*Lanes{meeting->waiting}];
      problem.notes.push_back("in warp " + std::to_string(team.warpInBlock(*bundle, warp)) +
                              ", lanes " + maskText(meeting->waiting) + " wait with the mask " +
                              maskText(members) + " for lanes that are elsewhere");
      problem.advice = "a mask must name only lanes that reach the instruction: take it from "
                       "__ballot_sync before the branch";
      return;
    }
}

} // namespace

void checkMasks(Scene& scene, const Dispatch& dispatch) {
  const Register& masks = dispatch.value(dispatch.step().sources.back());
  if (masks.uniform() && static_cast<LaneMask>(masks.base) == kAllLanes)
    return;
  for (const unsigned seat : Warps{dispatch.warps()}) {
    const auto maskOf = [&](unsigned lane) { return static_cast<LaneMask>(masks.at(seat, lane)); };
    const auto witness = [&](unsigned lane) {
      return Scene::witness(dispatch, seat, lane, "call with the mask " + maskText(maskOf(lane)));
    };
    for (LaneMask rest = dispatch.lanes(seat); rest != 0;) {
      const unsigned lane = *Lanes{rest};
      const LaneMask named = maskOf(lane) & dispatch.lanes(seat);
      if ((named >> lane & 1) == 0 && scene.isNews(kBadMask, dispatch.instruction()))
        scene.report({.kind = kBadMask,
                      .message = "lane " + std::to_string(lane) + " is not in its own mask",
                      .witnesses = {witness(lane)},
                      .advice = "a mask must name every lane that makes the call"});
      for (const unsigned other : Lanes{named})
        if (maskOf(other) != maskOf(lane) && scene.isNews(kBadMask, dispatch.instruction()))
          scene.report({.kind = kBadMask,
                        .message = "a mask names a lane that gives another mask",
                        .witnesses = {witness(lane), witness(other)},
                        .advice = "all the lanes in a mask must give that same mask"});
      rest &= ~named & (rest - 1);
    }
  }
}

void Barriers::arrive(Scene& scene, BlockOrder& order, const Dispatch& dispatch) {
  const Step& step = dispatch.step();
  const ptx::Instruction* instruction = step.origin;
  const auto sources = std::span(step.sources).subspan(step.barrier > BarrierKind::Arrive ? 1 : 0);
  const bool forAll =
      sources.size() == 1 && (instruction->opcode() == "bar" || instruction->has("aligned"));
  for (const unsigned seat : Warps{dispatch.warps()}) {
    const unsigned warp = dispatch.warpInBlock(seat), lane = *Lanes{dispatch.lanes(seat)};
    const unsigned number = dispatch.value(sources[0]).at(seat, lane) % kBarriers;
    if (step.barrier == BarrierKind::Arrive)
      left_[{number, warp}].join(
          order.release({warp, dispatch.lanes(seat), ~dispatch.liveLanes(seat)}));
    if (!forAll)
      continue;
    Waiter& first = first_[number];
    if (!first.instruction)
      first = {instruction, warp * kWarpSize + lane};
    if (first.instruction != instruction &&
        scene.isNews(kDivergence, instruction, first.instruction))
      scene.report(
          {.kind = kDivergence,
           .message = "threads of one block wait at different barriers",
           .witnesses = {Scene::witness(dispatch, seat, lane, "barrier"),
                         {first.instruction, "barrier",
                          scene.nameOf(order.number(), first.thread)}},
           .advice = "every thread must reach the same __syncthreads(): move it out of the branch, "
                     "or give the loop the same length for the whole block"});
  }
}

void Barriers::open(BlockOrder& order, const BarrierEvent& event) {
  first_[event.number] = {};
  if (event.wholeBlock) {
    order.meetAll();
    return;
  }
  View view;
  for (const unsigned warp : Lanes{event.counted}) {
    if (const auto left = left_.extract({event.number, warp}))
      view.join(left.mapped());
    else
      view.join(order.release({warp, kAllLanes}));
  }
  for (const unsigned warp : Lanes{event.waiting}) {
    order.meet({warp, kAllLanes});
    order.acquire({warp, kAllLanes}, view);
  }
}

void SpinDetector::teamEnded() {
  --teams_;
  noteProgress();
}

void SpinDetector::notePoll(const Site& site) {
  // A long search may look at a flag now and then, to learn that another thread has succeeded.
  const bool tight = std::exchange(stepsSincePoll_, 0) <= kStepsOfTightLoop;
  polled_ = tight || slept_ || site.compares || site.exchanges || site.role == Role::MbarrierWait;
  if (!polled_)
    quietSince_.reset();
}

void SpinDetector::forgetSpinners() {
  spinners_.clear();
  stuckTeams_ = 0;
  if (std::exchange(stuckSince_, std::nullopt))
    --scene_.device.spinning;
}

/// The loop neither writes nor gives way, so if its state comes round again it never ends.
bool SpinDetector::loopsForEver(const Executor& executor, const Op* loop) {
  ++trips_;
  const uint64_t sinceLook = trips_ - std::bit_floor(trips_);
  if (trips_ < kFirstLook || sinceLook > kLongestCycle)
    return false;
  const uint64_t state = stateOf(*executor.bundle, executor.path, loop);
  if (sinceLook == 0)
    loopState_ = state;
  return sinceLook != 0 && state == loopState_;
}

bool SpinDetector::nobodyCanHelp() {
  DeviceState& device = scene_.device;
  const auto now = std::chrono::steady_clock::now();
  if (!stuckSince_)
    ++device.spinning;
  const uint64_t activity = device.activity;
  if (!stuckSince_ || device.running > device.spinning || activity != activity_)
    stuckSince_ = now;
  activity_ = activity;
  return now - *stuckSince_ > patience_;
}

/// For loops whose state never repeats, since they count their tries or back off by the clock.
bool SpinDetector::pollsTooLong() {
  const auto now = std::chrono::steady_clock::now();
  const uint64_t activity = scene_.device.activity;
  if (!quietSince_ || !polled_ || scene_.device.running > 1 || activity != quietActivity_)
    quietSince_ = now;
  quietActivity_ = activity;
  return now - *quietSince_ > kLongestPoll;
}

bool SpinDetector::isStuck(const Executor& executor, const Op* loop) {
  const bool readsClock = scene_.launch.kernel->program->readsClock;
  if (loop) {
    quietSince_.reset();
    return !readsClock && loopsForEver(executor, loop);
  }
  sawGlobal_ |= executor.sawGlobal;
  if (pollsTooLong())
    return true;
  if (readsClock || ++stalls_ < kFirstLook * teams_)
    return false;
  Spinner& spinner = spinners_[executor.team];
  const uint64_t state = stateOf(*executor.team);
  if (spinner.repeats > 0 && state != spinner.state) {
    stalls_ = 0;
    forgetSpinners();
    return false;
  }
  spinner.state = state;
  stuckTeams_ += ++spinner.repeats == kRepeatsWhenStuck;
  if (!sawGlobal_)
    return spinner.repeats >= kRepeatsWhenStuck;
  // A team runs a second time only when no more can start.
  return stuckTeams_ == teams_ && nobodyCanHelp();
}

Problem describeDeadlock(const Team& team, std::span<const ThreadGroup> groups) {
  Problem problem{.kind = "deadlock",
                  .message = "threads wait for others that can never arrive",
                  .advice = "a barrier's count must be the number of threads that reach it",
                  .fatal = true};
  std::vector<ThreadGroup> spinnersFirst(groups.begin(), groups.end());
  std::ranges::stable_sort(spinnersFirst, {}, &ThreadGroup::waiting);
  for (const ThreadGroup& group : spinnersFirst) {
    const char* verb = group.waiting ? " waiting" : " spinning";
    problem.witnesses.push_back(
        {group.instruction,
         (group.threads == 1 ? "1 thread" : std::to_string(group.threads) + " threads") + verb,
         ThreadName{group.block, group.thread}});
  }
  explainBarriers(team, problem);
  explainCollectives(team, problem);
  if (!spinnersFirst.empty() && !spinnersFirst[0].waiting) {
    problem.message = "threads spin in a loop that nothing can end";
    problem.advice = "release a lock on every path, read a flag as volatile or atomically, give an "
                     "mbarrier all its arrivals and bytes, and wait only for blocks that can run";
  }
  return problem;
}

} // namespace vgpu::vm::check
