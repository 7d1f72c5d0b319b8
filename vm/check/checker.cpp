// Hands each event of a launch to the parts of the checker.
#include "vm/check/checker.h"

#include "vm/check/accesses.h"
#include "vm/check/copies.h"
#include "vm/check/taints.h"
#include "vm/check/waits.h"
#include "vm/engine/executor.h"

#include <algorithm>

namespace vgpu::vm::check {
namespace {

using ptx::Space;

struct BlockState {
  BlockOrder order;
  BlockTaints taints;
  Barriers barriers;
  CopyGroups groups;
};

/// The shadow of a team's shared memory, which the next team takes over.
struct SharedShadow {
  std::vector<Area> areas;
  std::vector<ByteTaints> taints;
};

struct TeamState {
  SharedShadow shared;
  Channels channels;
  std::vector<BlockState> blocks;
  std::map<uint64_t, Phases> mbarriers;
  View arriving, arrived; ///< At the cluster's barrier.

  /// What its threads last polled, to say what a deadlock waits for.
  struct Poll {
    std::shared_ptr<Area> buffer;
    const Area* area = nullptr;
    uint64_t offset = 0;
    const Site* site = nullptr;
  } poll;
  std::map<std::pair<const Site*, unsigned>, uint64_t> lastPolled; ///< By instruction and thread.
};

Party partyOf(const Dispatch& dispatch, unsigned seat, LaneMask lanes) {
  return {dispatch.warpInBlock(seat), lanes, ~dispatch.liveLanes(seat)};
}

/// The lanes whose compare-and-swap will fail, and so only read.
LaneMask failingLanes(const Touch& touch) {
  const Register& expected = touch.dispatch.value(touch.site.step->sources[1]);
  LaneMask failing = 0;
  std::optional<uint64_t> taken;
  for (const unsigned lane : Lanes{touch.lanes}) {
    const uint64_t value = expected.at(touch.seat, lane);
    if (taken == touch.offset(lane) ||
        std::memcmp(&value, touch.area.host + touch.offset(lane), touch.size) != 0)
      failing |= 1U << lane;
    else
      taken = touch.offset(lane);
  }
  return failing;
}

class LaunchChecker final : public Observer {
public:
  LaunchChecker(DeviceState& device, CheckOptions options)
      : device_(device), options_(std::move(options)) {}

  Needs needs() const override { return {.steps = true}; }
  void launchStarted(const Launch& launch) override;
  void teamStarted(const Team& team) override;
  void teamEnded(const Team& team) override;
  void instruction(const Dispatch& dispatch) override;
  void beforeStep(const Dispatch& dispatch) override;
  void afterStep(const Dispatch& dispatch) override;
  void warpStep(const WarpEvent& event) override;
  void range(const RangeEvent& event) override;
  void barrierOpened(const BarrierEvent& event) override;
  void clusterBarrierOpened(const Team& team) override;
  bool isStuck(const Executor& executor, const Op* loop) override {
    return spins_->isStuck(executor, loop);
  }
  void deadlocked(const Team& team, std::span<const ThreadGroup> groups) override;
  void faulting(const FaultEvent& event) override;
  void launchEnded(const Launch&, const Fault*) override;

private:
  bool selects(const Team& team) const;
  SharedShadow shadowFor(const Team& team);
  TeamState* stateOf(const Team& team);
  /// Makes the dispatch's block the running one. False if it is not checked.
  bool enter(const Dispatch& dispatch);

  void atBarrier(const Dispatch& dispatch);
  void access(const Touch& touch, Recording recording = Recording::Done);
  void accessStrongly(const Touch& touch);
  void notePoll(const Touch& touch);
  void noteUse(const Touch& touch);
  void touchRange(const Touch& touch);
  Phases& touchMbarrier(const Touch& touch);
  void copySignalling(const Touch& touch);
  void passMbarrier(const Dispatch& dispatch);

  DeviceState& device_;
  const CheckOptions options_;
  std::unique_ptr<Scene> scene_;
  std::unique_ptr<Accesses> accesses_;
  std::unique_ptr<SpinDetector> spins_;
  Sources sources_;
  Channels channels_;
  std::unordered_map<const Team*, TeamState> teams_;
  std::vector<SharedShadow> spareShadows_;
  std::map<std::tuple<const Site*, const Buffer*, bool>, BufferUse> uses_;

  const Bundle* bundle_ = nullptr; // These three are the running ones.
  TeamState* team_ = nullptr;
  BlockState* block_ = nullptr;
  Phases* signalled_ = nullptr; // A copy names its mbarrier just before each destination.
};

void LaunchChecker::launchStarted(const Launch& launch) {
  scene_ = std::make_unique<Scene>(launch, device_, options_.sink);
  accesses_ = std::make_unique<Accesses>(*scene_);
  spins_ = std::make_unique<SpinDetector>(*scene_, options_.patience);
}

bool LaunchChecker::selects(const Team& team) const {
  // Any block may be a link in the chain that orders two others.
  if (!options_.selectsBlock || scene_->sites.communicates())
    return true;
  return std::ranges::any_of(team.blocks, [&](const Block& block) {
    return options_.selectsBlock(scene_->numberOf(team.indexOf(block)));
  });
}

SharedShadow LaunchChecker::shadowFor(const Team& team) {
  const uint64_t bytes = team.shape.sharedBytes;
  SharedShadow shadow;
  if (!spareShadows_.empty()) {
    shadow = std::move(spareShadows_.back());
    spareShadows_.pop_back();
  }
  shadow.areas.resize(team.blocks.size());
  shadow.taints.resize(team.blocks.size());
  for (const Block& block : team.blocks) {
    Area& area = shadow.areas[block.rank];
    ByteTaints& taints = shadow.taints[block.rank];
    if (!area.cells)
      area = {.space = Space::Shared,
              .address = kSharedBase,
              .size = bytes,
              .cells = std::make_unique<Cells>(bytes, scene_->sites.cellShift(Space::Shared)),
              .taints = &taints,
              .rank = block.rank};
    area.host = block.shared + kSharedBase;
    area.cells->latest = scene_->timeline.tick();
    taints.clear();
    taints.grow(bytes);
  }
  return shadow;
}

void LaunchChecker::teamStarted(const Team& team) {
  bundle_ = nullptr;
  spins_->teamStarted();
  if (!selects(team))
    return;
  TeamState& state = teams_[&team];
  state.shared = shadowFor(team);
  state.blocks.reserve(team.blocks.size());
  for (const Block& block : team.blocks)
    state.blocks.push_back({{scene_->timeline, scene_->numberOf(team.indexOf(block)),
                             team.blockWarps, state.channels, channels_},
                            {*scene_, sources_, team.blockWarps}});
}

void LaunchChecker::teamEnded(const Team& team) {
  spins_->teamEnded();
  bundle_ = nullptr;
  block_ = nullptr;
  TeamState* state = stateOf(team);
  if (!state)
    return;
  for (BlockState& block : state->blocks)
    block.groups.landAll(scene_->timeline.now());
  for (auto& [address, phases] : state->mbarriers)
    phases.landAll(scene_->timeline.now());
  spareShadows_.push_back(std::move(state->shared));
  teams_.erase(&team);
}

TeamState* LaunchChecker::stateOf(const Team& team) {
  const auto found = teams_.find(&team);
  return found == teams_.end() ? nullptr : &found->second;
}

bool LaunchChecker::enter(const Dispatch& dispatch) {
  const Executor& x = dispatch.executor();
  if (x.bundle == bundle_) [[likely]]
    return team_ != nullptr;
  bundle_ = x.bundle;
  team_ = stateOf(*x.team);
  if (!team_)
    return false;
  accesses_->enter(team_->shared.areas);
  BlockState* const block = &team_->blocks[dispatch.blockRank()];
  if (std::exchange(block_, block) != block)
    scene_->timeline.switchTo(block->order.number());
  return true;
}

void LaunchChecker::instruction(const Dispatch& dispatch) {
  if (!scene_->sites.communicates() || !enter(dispatch))
    return;
  const Step& step = dispatch.step();
  const Site& site = scene_->sites[step];
  if (site.role != Role::Fence)
    return;
  for (const unsigned seat : Warps{dispatch.warps()}) {
    LaneMask lanes = dispatch.lanes(seat);
    if (!step.sources.empty())
      lanes &= dispatch.value(step.sources[0]).bits(seat) ^ (step.guardNegated ? kAllLanes : 0);
    block_->order.fence(partyOf(dispatch, seat, lanes), site);
  }
}

void LaunchChecker::beforeStep(const Dispatch& dispatch) {
  if (!enter(dispatch)) {
    spins_->noteProgress();
    return;
  }
  const Step& step = dispatch.step();
  spins_->noteStep();
  if (step.kind == StepKind::Warps) {
    spins_->noteWait();
    if (step.warps->collective)
      checkMasks(*scene_, dispatch);
    return;
  }
  if (block_->taints.active())
    block_->taints.step(dispatch, scene_->sites[step]);
  if (step.accessesMemory())
    accesses_->forEachTouch(dispatch, scene_->sites[step], [&](const Touch& touch) {
      touch.site.strong ? accessStrongly(touch) : access(touch);
    });
  else if (step.kind == StepKind::Barrier)
    atBarrier(dispatch);
}

void LaunchChecker::afterStep(const Dispatch& dispatch) {
  const Step& step = dispatch.step();
  if (step.kind == StepKind::Store || step.kind == StepKind::Atomic) {
    if (dispatch.executor().wrote)
      spins_->noteProgress();
  } else if (step.kind == StepKind::Warps && team_ &&
             scene_->sites[step].role == Role::MbarrierWait) {
    passMbarrier(dispatch);
  }
}

void LaunchChecker::access(const Touch& touch, Recording recording) {
  if (touch.area.cells)
    checkRaces(*scene_, block_->order, touch, recording);
  block_->taints.access(touch);
  if (!touch.area.buffer)
    return;
  if (touch.area.buffer->facts.hostVisible)
    spins_->noteProgress();
  if (options_.takeUses)
    noteUse(touch);
}

void LaunchChecker::accessStrongly(const Touch& touch) {
  const Site& site = touch.site;
  const Area& area = touch.area;
  spins_->noteWait();
  if (site.observes && area.host)
    notePoll(touch);
  if (area.buffer && scene_->sites.hasFlags() && touch.access != Access::Update)
    for (const unsigned lane : Lanes{touch.lanes})
      touch.access == Access::Read ? block_->order.loadFlag(area.keyOf(touch.offset(lane)))
                                   : block_->order.storeFlag(area.keyOf(touch.offset(lane)));
  const bool swaps = site.compares && site.step->accessesMemory() && area.host;
  const LaneMask reading = touch.access == Access::Read ? touch.lanes
                           : swaps                      ? failingLanes(touch)
                                                        : 0;
  const bool orders = scene_->sites.communicates() && area.host;
  const Scope widest = area.buffer ? Scope::Device : Scope::Cluster;
  if (orders && touch.access != Access::Write)
    for (const unsigned lane : Lanes{touch.lanes})
      block_->order.readStrongly(touch.thread(lane), site, area.keyOf(touch.offset(lane)), widest);

  if (const LaneMask writing = touch.lanes & ~reading) {
    access(touch.only(writing));
    for (const unsigned lane : Lanes{orders ? writing : 0})
      block_->order.writeStrongly(touch.thread(lane), site, area.keyOf(touch.offset(lane)), widest);
  }
  if (reading != 0) {
    Touch read = touch.only(reading);
    read.access = Access::Read;
    access(read);
  }
}

void LaunchChecker::notePoll(const Touch& touch) {
  const unsigned lane = *Lanes{touch.lanes};
  const Area& area = touch.area;
  team_->poll = {area.buffer ? touch.site.lastBuffer : nullptr, &area, touch.offset(lane),
                 &touch.site};
  const uint64_t place = area.keyOf(touch.offset(lane));
  if (std::exchange(team_->lastPolled[{&touch.site, touch.thread(lane)}], place) == place)
    spins_->notePoll(touch.site);
  else
    spins_->noteProgress();
}

void LaunchChecker::noteUse(const Touch& touch) {
  const bool writes = touch.access != Access::Read;
  BufferUse& use = uses_[{&touch.site, touch.area.buffer.get(), writes}];
  if (!use.buffer)
    use = {touch.area.buffer,
           {touch.site.instruction(), describeAccess(touch.site, Space::Global, touch.access)},
           writes,
           touch.site.strong};
  touch.forEachRun([&](uint64_t offset, uint64_t size) { use.bytes.add(offset, size); });
}

void LaunchChecker::atBarrier(const Dispatch& dispatch) {
  spins_->noteWait();
  const BarrierKind kind = dispatch.step().barrier;
  if (kind < BarrierKind::ClusterArrive) {
    block_->barriers.arrive(*scene_, block_->order, dispatch);
    return;
  }
  for (const unsigned seat : Warps{dispatch.warps()}) {
    Party party = partyOf(dispatch, seat, dispatch.lanes(seat));
    if (kind == BarrierKind::ClusterArrive) {
      team_->arriving.join(block_->order.release(party));
      continue;
    }
    party.lanes &= ~bundle_->inClusterBarrier[seat];
    block_->order.acquire(party, team_->arrived);
  }
}

void LaunchChecker::barrierOpened(const BarrierEvent& event) {
  if (TeamState* state = stateOf(event.team))
    state->blocks[event.block].barriers.open(state->blocks[event.block].order, event);
}

void LaunchChecker::clusterBarrierOpened(const Team& team) {
  TeamState* state = stateOf(team);
  if (!state)
    return;
  const auto forEachWarp = [&](auto use) {
    for (const auto& bundle : team.bundles)
      for (unsigned seat = 0; seat < bundle->warps; ++seat)
        use(state->blocks[team.blockNumber(*bundle, seat)].order,
            Party{team.warpInBlock(*bundle, seat), bundle->awaitingCluster[seat],
                  ~bundle->live[seat]});
  };
  // A thread that has exited counts as having arrived.
  forEachWarp([&](BlockOrder& order, const Party& party) {
    if (party.exited != 0)
      state->arriving.join(order.release({party.warp, party.exited}));
  });
  state->arrived = std::exchange(state->arriving, {});
  forEachWarp([&](BlockOrder& order, const Party& party) { order.acquire(party, state->arrived); });
}

void LaunchChecker::warpStep(const WarpEvent& event) {
  const Dispatch& dispatch = event.dispatch;
  if (!enter(dispatch))
    return;
  const Site& site = scene_->sites[dispatch.step()];
  const Party party = partyOf(dispatch, event.warp, event.members);
  block_->taints.warpStep(event, site);
  if (site.role == Role::WarpBarrier || site.role == Role::Tile ||
      site.role == Role::GroupProduct) {
    block_->order.meet(party);
  } else if (dispatch.step().warps->collective) {
    block_->order.noteExchange(party);
  } else if (site.role == Role::Sleep) {
    spins_->noteSleep();
  } else if (site.role == Role::Commit) {
    block_->groups.commit(site.bulk, party);
  } else if (site.role == Role::WaitForGroups) {
    const auto& operands = site.instruction()->operands;
    if (operands.empty())
      block_->groups.commit(site.bulk, party);
    block_->groups.wait(site.bulk, party, operands.empty() ? 0 : operands[0].value,
                        scene_->timeline.now());
  }
}

void LaunchChecker::range(const RangeEvent& event) {
  if (!enter(event.dispatch))
    return;
  Site& site = scene_->sites[event.dispatch.step()];
  if (site.role == Role::Texture)
    return;
  if (event.access != Access::Read && site.role != Role::MbarrierWait)
    spins_->noteProgress();
  accesses_->forEachTouch(event, site, [&](const Touch& touch) { touchRange(touch); });
}

Flight flightOf(const Touch& touch) {
  return {touch.area.cells.get(), touch.start, touch.size, touch.site.number,
          touch.thread(*Lanes{touch.lanes})};
}

void LaunchChecker::touchRange(const Touch& touch) {
  const Site& site = touch.site;
  const Party thread{touch.warp, touch.lanes};
  const Time now = scene_->timeline.now();
  switch (site.role) {
  case Role::GroupedCopy:
    if (touch.area.space != Space::Shared)
      return access(touch);
    access(touch, Recording::InFlight);
    return block_->groups.add(site.bulk, flightOf(touch), now);
  case Role::SignallingCopy:
    return copySignalling(touch);
  case Role::ArriveAfterCopies: {
    Phases& phases = touchMbarrier(touch);
    for (const Flight& flight : block_->groups.handOver(touch.thread(*Lanes{touch.lanes})))
      phases.attach(flight, now);
    return;
  }
  case Role::MbarrierArrive:
    return touchMbarrier(touch).arrive(block_->order.release(thread));
  case Role::MbarrierWait:
    touchMbarrier(touch);
    return notePoll(touch);
  case Role::MbarrierSetUp:
    touchMbarrier(touch).landAll(now);
    team_->mbarriers.erase(touch.area.keyOf(touch.start));
    return access(touch);
  // One thread of a warpgroup speaks for all of its warps, which this does not model.
  case Role::GroupProduct:
  case Role::HostCall:
    return access(touch, Recording::None);
  case Role::Tile:
    access(touch);
    // The lanes moved each other's rows, so the whole warp knows of them.
    return block_->order.meet({touch.warp, kAllLanes});
  default:
    return site.strong ? accessStrongly(touch) : access(touch);
  }
}

Phases& LaunchChecker::touchMbarrier(const Touch& touch) {
  if (touch.site.role != Role::MbarrierSetUp) {
    // Its only conflict is with a set-up that it does not follow.
    Touch read = touch;
    read.access = Access::Read;
    checkRaces(*scene_, block_->order, read, Recording::None);
  }
  Phases& phases = team_->mbarriers[touch.area.keyOf(touch.start)];
  phases.update(touch.area.host + touch.start);
  return phases;
}

void LaunchChecker::copySignalling(const Touch& touch) {
  if (touch.access == Access::Read)
    return access(touch);
  if (!signalled_) {
    signalled_ = &touchMbarrier(touch);
    return;
  }
  access(touch, Recording::InFlight);
  signalled_->attach(flightOf(touch), scene_->timeline.now());
  std::exchange(signalled_, nullptr)->arrive(block_->order.release({touch.warp, touch.lanes}));
}

void LaunchChecker::passMbarrier(const Dispatch& dispatch) {
  const Step& step = dispatch.step();
  const Register& addresses = dispatch.value(step.sources[0]);
  const Area& area = team_->shared.areas[dispatch.blockRank()];
  for (const unsigned seat : Warps{dispatch.warps()})
    for (LaneMask rest = dispatch.lanes(seat) & dispatch.value(step.results[0]).bits(seat);
         rest != 0;) {
      const uint64_t address = addresses.at(seat, *Lanes{rest});
      LaneMask lanes = 0;
      for (const unsigned lane : Lanes{rest})
        lanes |= LaneMask{addresses.at(seat, lane) == address} << lane;
      const uint64_t offset = (address & kSharedOffsetMask) - area.address;
      Phases& phases = team_->mbarriers[area.keyOf(offset)];
      phases.update(area.host + offset);
      phases.pass(block_->order, partyOf(dispatch, seat, lanes), scene_->timeline);
      rest &= ~lanes;
    }
}

void LaunchChecker::deadlocked(const Team& team, std::span<const ThreadGroup> groups) {
  Problem problem = describeDeadlock(team, groups);
  const TeamState* state = stateOf(team);
  if (state && state->poll.site && !std::ranges::all_of(groups, &ThreadGroup::waiting)) {
    const auto& [buffer, area, offset, site] = state->poll;
    problem.spot = scene_->spotOf(*site, *area, offset);
    problem.witnesses.push_back({site->instruction(), "the poll"});
    if (std::optional<Witness> writer = lastWriter(*scene_, *area, offset)) {
      writer->description = "the last write to it";
      problem.witnesses.push_back(*writer);
    }
  }
  if (!problem.witnesses.empty())
    scene_->report(problem);
}

void LaunchChecker::faulting(const FaultEvent& event) {
  const Fault& fault = event.fault;
  if ((fault.kind != FaultKind::OutOfBounds && fault.kind != FaultKind::Misaligned) ||
      !event.instruction)
    return;
  Problem problem{nameOf(fault.kind),
                  event.message,
                  {{event.instruction, "access", ThreadName{fault.block, fault.thread}}},
                  {fault.space},
                  "",
                  event.notes,
                  true};
  if (event.instruction->opcode() == "call" && fault.space == Space::Generic) {
    problem.kind = "double-free";
    problem.witnesses[0].description = "call";
  } else {
    accesses_->explain(problem);
  }
  scene_->report(problem);
}

void LaunchChecker::launchEnded(const Launch&, const Fault*) {
  if (!options_.takeUses)
    return;
  std::vector<BufferUse> uses;
  for (auto& [key, use] : uses_) {
    use.bytes.close();
    uses.push_back(std::move(use));
  }
  options_.takeUses(std::move(uses), scene_->sites.communicates());
}

} // namespace

std::unique_ptr<Observer> makeChecker(DeviceState& device, CheckOptions options) {
  return std::make_unique<LaunchChecker>(device, std::move(options));
}

} // namespace vgpu::vm::check
