#include "vm/check/ordering.h"

#include <algorithm>

namespace vgpu::vm::check {
namespace {

/// Addresses share channels beyond this many. That can hide a race, but bounds the memory.
constexpr uint64_t kChannels = 262139;

uint32_t channelOf(uint64_t address) { return address / 4 % kChannels; }

size_t indexOf(Scope scope) { return static_cast<size_t>(scope); }

std::span<const Scope> scopesUpTo(Scope widest) {
  return std::span(kScopes).first(indexOf(widest) + 1);
}

} // namespace

uint64_t Timeline::blockAt(Time time) const {
  if (time >= lastSwitch())
    return turns_.back().second;
  return std::prev(std::ranges::upper_bound(turns_, time, {}, &std::pair<Time, uint64_t>::first))
      ->second;
}

void View::join(const View& other) {
  known.join(other.known);
  for (size_t scope = 0; scope < kScopes.size(); ++scope) {
    fenced[scope].join(other.fenced[scope]);
    seen[scope].join(other.seen[scope]);
  }
}

BlockOrder::BlockOrder(Timeline& timeline, uint64_t number, unsigned warps, Channels& ofCluster,
                       Channels& ofDevice)
    : timeline_(timeline), number_(number), started_(timeline.tick()), warps_(warps),
      ofCluster_(ofCluster), ofDevice_(ofDevice) {}

View& BlockOrder::viewOf(unsigned thread) {
  auto& lanes = warps_[thread / kWarpSize].lanes;
  if (!lanes)
    lanes = std::make_unique<std::array<View, kWarpSize>>();
  warpsKnowMore_ = true;
  return (*lanes)[thread % kWarpSize];
}

std::array<const View*, 3> BlockOrder::viewsOf(unsigned thread) const {
  const WarpOrder& warp = warps_[thread / kWarpSize];
  return {&view_, &warp.view, warp.lanes ? &(*warp.lanes)[thread % kWarpSize] : nullptr};
}

bool BlockOrder::follows(unsigned thread, uint64_t block, Stamp earlier) const {
  const Time time = earlier.time();
  if (time == Stamp::kInFlight)
    return false;
  const unsigned warp = thread / kWarpSize;
  if (block == number_ && (time < met_ || earlier.thread() == thread ||
                           (earlier.thread() / kWarpSize == warp && time < warps_[warp].met)))
    return true;
  return std::ranges::any_of(viewsOf(thread), [&](const View* view) {
    return view && view->known.covers(keyOf(block, earlier.thread()), time);
  });
}

bool BlockOrder::hasSeen(unsigned thread, uint64_t block, Stamp earlier) const {
  return std::ranges::any_of(viewsOf(thread), [&](const View* view) {
    return view && std::ranges::any_of(view->seen, [&](const Clock& seen) {
             return seen.covers(keyOf(block, earlier.thread()), earlier.time());
           });
  });
}

bool BlockOrder::exchangedSince(unsigned thread, Stamp earlier) const {
  const auto& exchanged = warps_[thread / kWarpSize].exchanged;
  return earlier.thread() / kWarpSize == thread / kWarpSize &&
         earlier.time() <
             std::min(exchanged[thread % kWarpSize], exchanged[earlier.thread() % kWarpSize]);
}

void BlockOrder::meetAll() {
  met_ = timeline_.tick();
  if (!std::exchange(warpsKnowMore_, false))
    return;
  for (WarpOrder& warp : warps_) {
    view_.join(std::exchange(warp.view, {}));
    if (const auto lanes = std::move(warp.lanes))
      for (const View& lane : *lanes)
        view_.join(lane);
  }
}

void BlockOrder::meet(const Party& party) {
  if (!party.wholeWarp()) {
    acquire(party, release(party));
    return;
  }
  WarpOrder& warp = warps_[party.warp];
  warp.met = timeline_.tick();
  if (const auto lanes = std::move(warp.lanes))
    for (const View& lane : *lanes)
      warp.view.join(lane);
}

void BlockOrder::noteExchange(const Party& party) {
  const Time time = timeline_.tick();
  for (const unsigned lane : Lanes{party.lanes})
    warps_[party.warp].exchanged[lane] = time;
}

Clock BlockOrder::knownToWarp(unsigned warp) const {
  Clock known(keyOf(number_, 0), kBlockLevel, met_);
  known.join(Clock(keyOf(number_, warp * kWarpSize), kWarpLevel, warps_[warp].met));
  known.join(view_.known);
  known.join(warps_[warp].view.known);
  return known;
}

View BlockOrder::release(const Party& party) {
  const WarpOrder& warp = warps_[party.warp];
  const uint64_t first = keyOf(number_, party.warp * kWarpSize);
  const Time time = timeline_.tick();
  const LaneMask lanes = party.wholeWarp() ? kAllLanes : party.lanes;
  View view;
  if (lanes == kAllLanes)
    view.known = Clock(first, kWarpLevel, time);
  else
    for (const unsigned lane : Lanes{lanes})
      view.known.join(Clock(first + lane, 0, time));
  view.known.join(knownToWarp(party.warp));
  view.join(view_);
  view.join(warp.view);
  for (const unsigned lane : Lanes{warp.lanes ? lanes : 0})
    view.join((*warp.lanes)[lane]);
  return view;
}

void BlockOrder::acquire(const Party& party, const View& view) {
  warpsKnowMore_ = true;
  if (party.wholeWarp()) {
    warps_[party.warp].view.join(view);
    return;
  }
  for (const unsigned lane : Lanes{party.lanes})
    viewOf(party.warp * kWarpSize + lane).join(view);
}

void BlockOrder::fence(const Party& party, const Site& site) {
  WarpOrder& warp = warps_[party.warp];
  const Time time = timeline_.tick();
  Clock common = knownToWarp(party.warp), seenByAll;
  if (site.acquires)
    for (const Scope scope : scopesUpTo(site.scope)) {
      seenByAll.join(view_.seen[indexOf(scope)]);
      seenByAll.join(warp.view.seen[indexOf(scope)]);
    }
  common.join(seenByAll);

  for (const unsigned lane : Lanes{party.lanes}) {
    const unsigned thread = party.warp * kWarpSize + lane;
    View& view = viewOf(thread);
    view.known.join(seenByAll);
    if (site.acquires)
      for (const Scope scope : scopesUpTo(site.scope))
        view.known.join(std::exchange(view.seen[indexOf(scope)], {}));
    if (!site.releases)
      continue;
    Clock known = common;
    known.join(view.known);
    known.join(Clock(keyOf(number_, thread), 0, time));
    for (const Scope scope : scopesUpTo(site.scope))
      view.fenced[indexOf(scope)] = known;
  }
}

Channels& BlockOrder::channelsOf(Scope scope) {
  return scope == Scope::Block ? ofBlock_ : scope == Scope::Cluster ? ofCluster_ : ofDevice_;
}

void BlockOrder::readStrongly(unsigned thread, const Site& site, uint64_t address, Scope widest) {
  for (const Scope scope : scopesUpTo(std::min(site.scope, widest))) {
    const Channels& channels = channelsOf(scope);
    if (const auto found = channels.find(channelOf(address)); found != channels.end()) {
      View& view = viewOf(thread);
      (site.acquires ? view.known : view.seen[indexOf(scope)]).join(found->second);
    }
  }
}

void BlockOrder::writeStrongly(unsigned thread, const Site& site, uint64_t address, Scope widest) {
  const Clock known =
      site.releases ? release({thread / kWarpSize, 1U << thread % kWarpSize}).known : Clock();
  for (const Scope scope : scopesUpTo(std::min(site.scope, widest))) {
    Clock released = known;
    for (const View* view : viewsOf(thread))
      if (view)
        released.join(view->fenced[indexOf(scope)]);
    if (!released.empty())
      channelsOf(scope)[channelOf(address)].join(released);
  }
}

void BlockOrder::loadFlag(uint64_t address) {
  if (const auto found = ofDevice_.find(kChannels + channelOf(address)); found != ofDevice_.end())
    loaded_.join(found->second);
}

void BlockOrder::storeFlag(uint64_t address) {
  if (met_ == 0)
    return;
  loaded_.join(Clock(keyOf(number_, 0), kBlockLevel, met_));
  ofDevice_[kChannels + channelOf(address)].join(loaded_);
}

} // namespace vgpu::vm::check
