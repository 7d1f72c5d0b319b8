#include "vm/profile/recorder.h"

#include "vm/engine/executor.h"
#include "vm/profile/memory_meter.h"

#include <algorithm>

namespace vgpu::vm::profile {
namespace {

/// So many blocks, spread over the grid, are searched for the warp that diverges most.
constexpr uint64_t kTracedTeams = 32;
constexpr size_t kLongestHistory = 240;

struct TeamState : Progress {
  bool watched = false;
  double issue = 0;
  /// Warps leave a barrier when its last one has come. Some may reach the next barrier before
  /// others have left, so two times are kept.
  std::array<uint64_t, 2> releases{};
  struct Seat {
    bool odd = false, waits = false;
  };
  std::vector<Seat> seats;
  std::vector<MaskHistory> histories; ///< By warp, if the team is traced.
};

class Recorder final : public Observer {
public:
  Recorder(RecorderOptions options, Caches& caches, std::optional<Counts>& counts)
      : options_(std::move(options)), caches_(caches), result_(counts) {}

  void launchStarted(const Launch& launch) override {
    launch_ = &launch;
    listing_ = &options_.listingOf(*launch.kernel);
    steps_ = launch.kernel->program->steps.data();
    for (const uint32_t site : listing_->siteOfStep)
      counted_.push_back(site != kNone &&
                         (listing_->sites[site].leads || listing_->sites[site].guarded));
    counts_ = &result_.emplace(*listing_);
    caches_.l1.startLaunch(options_.sharedBytesPerSm);
    meter_.emplace(*listing_, caches_, *counts_);
  }

  void launchEnded(const Launch& launch, const Fault*) override {
    meter_->finish();
    for (AccessCounts& access : counts_->accesses)
      for (Example& example : access.examples)
        if (example.cost.units != 0)
          nameVariable(example, *launch.kernel->program);
  }

  void teamStarted(const Team& team) override {
    // A team that is set up afresh drops its patterns if it had too many.
    if (std::exchange(patternsFilledUp_, false) || states_.size() > 1)
      meter_->forgetPatterns();
    std::unique_ptr<TeamState>& slot = states_[&team];
    if (!slot)
      slot = std::make_unique<TeamState>();
    TeamState& state = *slot;
    const auto [x, y, z] = team.origin;
    const ptx::Extent& grid = launch_->grid;
    state.watched =
        !options_.watches || options_.watches(x + grid[0] * (y + uint64_t{grid[1]} * z));
    enter(team);
    if (!state.watched)
      return;
    const size_t warps = team.blocks.size() * team.blockWarps;
    state.sm = watchedTeams_++ % options_.sms;
    state.block = team.origin;
    state.clocks.assign(warps, 0);
    state.seats.assign(warps, {});
    state.releases = {};
    state.issue = 0;
    const uint64_t interval = volumeOf(grid) / team.blocks.size() / kTracedTeams + 1;
    state.histories.assign((watchedTeams_ - 1) % interval == 0 ? warps : 0, {});
    counts_->blocks += team.blocks.size();
  }

  void teamEnded(const Team& team) override {
    enter(team);
    for (const auto& bundle : team.bundles)
      patternsFilledUp_ = patternsFilledUp_ || bundle->patterns.full();
    if (!state_->watched)
      return;
    const auto blocks = static_cast<double>(team.blocks.size());
    const double latency = std::ranges::max(state_->clocks) + h100::kBlockInterval;
    counts_->blockLatencies += latency * blocks;
    counts_->longestBlock = std::max(counts_->longestBlock, latency);
    counts_->busiestBlock = std::max(counts_->busiestBlock, state_->issue / blocks);
    for (unsigned warp = 0; warp < state_->histories.size(); ++warp) {
      MaskHistory& history = state_->histories[warp];
      if (!counts_->masks.steps.empty() && history.changes <= counts_->masks.changes)
        continue;
      history.block = team.indexOf(team.blocks[warp / team.blockWarps]);
      history.warp = warp % team.blockWarps;
      counts_->masks = std::move(history);
    }
  }

  void instruction(const Dispatch& dispatch) override {
    meter_->flush();
    if (counted_[&dispatch.step() - steps_])
      count(dispatch);
  }

  void memory(const MemoryEvent& event) override {
    addresses_ = &event.dispatch.executor().machine.memory();
    if (const Site* site = siteOf(event.dispatch); site && site->access != kNone)
      meter_->add(*site, event);
  }

  void range(const RangeEvent& event) override {
    if (const Site* site = siteOf(event.dispatch); site && site->access != kNone)
      meter_->add(*site, event);
  }

  void barrier(const Dispatch& dispatch) override {
    const BarrierKind kind = dispatch.step().barrier;
    if (!siteOf(dispatch) || kind == BarrierKind::Arrive || kind == BarrierKind::ClusterArrive)
      return;
    const Executor& x = dispatch.executor();
    const unsigned cost = h100::kBarrierLatency + h100::kBarrierLatencyPerWarp * team_->blockWarps;
    for (const unsigned inBundle : Warps{x.path.warps}) {
      const unsigned warp = x.bundle->first + inBundle;
      TeamState::Seat& seat = state_->seats[warp];
      seat.odd ^= !std::exchange(seat.waits, true);
      uint64_t& release = state_->releases[seat.odd];
      release = std::max(release, state_->clocks[warp] + cost);
    }
  }

private:
  void enter(const Team& team) {
    team_ = &team;
    state_ = states_[&team].get();
    meter_->enter(*state_);
  }

  /// Null unless the step is an instruction's, in a block that is watched.
  const Site* siteOf(const Dispatch& dispatch) {
    if (const Team* team = dispatch.executor().team; team != team_) [[unlikely]]
      enter(*team);
    const uint32_t site = listing_->siteOfStep[&dispatch.step() - steps_];
    return state_->watched && site != kNone ? &listing_->sites[site] : nullptr;
  }

  [[gnu::noinline]] void count(const Dispatch& dispatch) {
    const Site* site = siteOf(dispatch);
    if (!site)
      return;
    if (site->leads)
      startStretch(site->stretch, dispatch.executor());
    if (site->guarded)
      countGuard(*site, dispatch);
  }

  void startStretch(uint32_t index, const Executor& x) {
    const Stretch& stretch = listing_->stretches[index];
    TeamState& state = *state_;
    unsigned warps = 0, threads = 0;
    for (const unsigned inBundle : Warps{x.path.warps}) {
      const unsigned warp = x.bundle->first + inBundle;
      ++warps;
      const LaneMask lanes = x.path.lanes[inBundle];
      threads += lanes == kAllLanes ? kWarpSize : countBits(lanes);
      uint64_t& clock = state.clocks[warp];
      if (TeamState::Seat& seat = state.seats[warp]; std::exchange(seat.waits, false))
        clock = std::max(clock, state.releases[seat.odd]);
      clock += stretch.latency;
      if (!state.histories.empty())
        trace(state.histories[warp], index, lanes);
    }
    counts_->stretches[index].warps += warps;
    counts_->stretches[index].threads += threads;
    state.issue += static_cast<double>(warps) * stretch.issue;
  }

  static void trace(MaskHistory& history, uint32_t stretch, LaneMask lanes) {
    if (history.steps.size() == kLongestHistory)
      return;
    history.changes += !history.steps.empty() && history.steps.back().second != lanes;
    history.steps.emplace_back(stretch, lanes);
  }

  void countGuard(const Site& site, const Dispatch& dispatch) {
    const Path& path = dispatch.executor().path;
    const Register& guard = dispatch.executor()[dispatch.step().sources[0]];
    const LaneMask flip = dispatch.step().guardNegated ? 0 : kAllLanes;
    // A branch that all lanes agree on has nothing to count.
    if (site.branches && guard.uniform())
      return;
    GuardCounts& counts = counts_->guards[&site - listing_->sites.data()];
    for (const unsigned warp : Warps{path.warps}) {
      const LaneMask off = path.lanes[warp] & (guard.bits(warp) ^ flip);
      counts.threadsOff += site.branches ? 0 : countBits(off);
      counts.splitWarps += off != 0 && off != path.lanes[warp];
    }
  }

  void nameVariable(Example& example, const Program& program) const {
    const uint64_t address = example.request.addresses[std::countr_zero(example.request.lanes)];
    if (isShared(example.kind)) {
      example.variableStart = kSharedBase + program.staticSharedBytes;
      for (const SharedArray& array : program.sharedArrays) {
        if (address - kSharedBase - array.offset >= array.size)
          continue;
        example.variable = array.name;
        example.variableStart = kSharedBase + array.offset;
      }
    } else if (!isGlobal(example.kind)) {
      example.variableStart = 0;
    } else if (const auto region = addresses_ ? addresses_->find(address) : std::nullopt) {
      example.variable = region->name;
      example.variableStart = region->address;
    }
  }

  const RecorderOptions options_;
  Caches& caches_;
  std::optional<Counts>& result_;
  const Launch* launch_ = nullptr;
  const Listing* listing_ = nullptr;
  const Step* steps_ = nullptr;
  /// By step. The other instructions run as often as the first of their stretch.
  std::vector<uint8_t> counted_;
  const AddressMap* addresses_ = nullptr;
  Counts* counts_ = nullptr;
  std::optional<MemoryMeter> meter_;

  llvm::DenseMap<const Team*, std::unique_ptr<TeamState>> states_;
  const Team* team_ = nullptr;
  TeamState* state_ = nullptr;
  uint64_t watchedTeams_ = 0;
  bool patternsFilledUp_ = false;
};

} // namespace

std::unique_ptr<Observer> makeRecorder(RecorderOptions options, Caches& caches,
                                       std::optional<Counts>& counts) {
  return std::make_unique<Recorder>(std::move(options), caches, counts);
}

} // namespace vgpu::vm::profile
