#include "vm/check/races.h"

#include <algorithm>

namespace vgpu::vm::check {
namespace {

using ptx::Space;

constexpr std::string_view kRace = "race";

Witness witnessOf(const Scene& scene, Space space, Stamp stamp) {
  const Site& site = scene.sites.numbered(stamp.site());
  Witness witness{site.instruction(),
                  describeAccess(site, space, stamp.writes() ? Access::Write : Access::Read)};
  // Such a copy takes on the name of the thread that waits for it.
  if (site.role != Role::SignallingCopy)
    witness.thread = scene.nameOf(scene.timeline.blockAt(stamp.time()), stamp.thread());
  return witness;
}

/// Tells, from a stamp alone, most of the accesses that a thread follows.
struct Horizon {
  uint64_t floor; ///< Any stamp below it.
  Time own;       ///< From then on, stamps are of the thread's block.
  Time block, warp;

  [[gnu::always_inline]] bool clears(Stamp earlier, Stamp mine) const {
    if (earlier.bits < floor) [[likely]]
      return true;
    const Time time = earlier.time();
    const unsigned apart = Stamp{earlier.bits ^ mine.bits}.thread();
    return time >= own &&
           (apart == 0 ? time != Stamp::kInFlight : time < (apart < kWarpSize ? warp : block));
  }
  [[gnu::always_inline]] bool allows(Stamp earlier, Stamp mine) const {
    return clears(earlier, mine) || (earlier.bits & mine.bits & Stamp::kAtomic) != 0;
  }
};

/// Checks and records one Touch.
class Visit {
public:
  Visit(Scene& scene, const BlockOrder& order, const Touch& touch, Recording recording)
      : scene_(scene), order_(order), touch_(touch), cells_(*touch.area.cells),
        shared_(touch.area.space == Space::Shared),
        records_(recording != Recording::None && touch.site.number < Stamp::kSites) {
    const Timeline& timeline = scene.timeline;
    const Site& site = touch.site;
    const bool alone = shared_ && !scene.hasClusters();
    const Time floor = alone     ? std::max(order.started(), order.lastBarrier())
                       : shared_ ? touch.area.cells->latest
                                 : timeline.start();
    horizon_ = {uint64_t{floor} << Stamp::kTimeShift, alone ? floor : timeline.lastSwitch(),
                order.lastBarrier(), std::max(order.lastBarrier(), order.lastBarrier(touch.warp))};
    const Scope needed = alone ? Scope::Block : shared_ ? Scope::Cluster : Scope::Device;
    const bool atomic = site.strong && !site.isVolatile && site.scope >= needed;
    const Stamp kind{uint64_t{site.number % Stamp::kSites} << Stamp::kSiteShift |
                     (touch.access != Access::Read ? Stamp::kWrites : 0) |
                     (atomic ? Stamp::kAtomic : 0)};
    stamp_ = kind.by(touch.thread(0),
                     recording == Recording::InFlight ? Stamp::kInFlight : timeline.now());
  }

  void run() {
    // A cell keeps only two readers anyway.
    if (touch_.oneAddress && !stamp_.writes())
      lanes_ = (lanes_ & -lanes_) | std::bit_floor(lanes_);
    if (records_ && touch_.size == 1U << cells_.shift && touch_.site.step->accessesMemory())
      stamp_.writes() ? runWholeCells<true>() : runWholeCells<false>();
    else
      runAnySize();
  }

private:
  struct Cell {
    Stamp &write, &firstRead, &secondRead;
  };

  Cell cellAt(uint64_t index) const {
    return {cells_.writes[index], cells_.firstReads[index], cells_.secondReads[index]};
  }

  static Stamp ofLane(Stamp stamp, unsigned lane) {
    return {stamp.bits + (uint64_t{lane} << Stamp::kThreadShift)};
  }

  template <bool Writes> void runWholeCells() {
    // Copies, which the compiler can keep in registers across the stores to cells.
    const Horizon horizon = horizon_;
    const Stamp stamp{stamp_.bits | ((1U << touch_.size) - 1)};
    const uint64_t start = touch_.start;
    const uint32_t* const spread = touch_.spread;
    const unsigned shift = cells_.shift;
    const Cell first = cellAt(0);
    for (const unsigned lane : Lanes{lanes_}) {
      const uint64_t index = (start + spread[lane]) >> shift;
      visit<Writes>(horizon,
                    {(&first.write)[index], (&first.firstRead)[index], (&first.secondRead)[index]},
                    ofLane(stamp, lane));
    }
  }

  void runAnySize() {
    const unsigned shift = cells_.shift;
    for (const unsigned lane : Lanes{lanes_}) {
      const uint64_t end = touch_.offset(lane) + touch_.size;
      for (uint64_t offset = touch_.offset(lane); offset < end;) {
        const uint64_t index = offset >> shift, next = std::min(end, (index + 1) << shift);
        const unsigned bytes = ((1U << (next - offset)) - 1) << (offset - (index << shift));
        const Stamp mine = ofLane({stamp_.bits | bytes}, lane);
        if (!records_)
          examine(cellAt(index), mine);
        else if (mine.writes())
          visit<true>(horizon_, cellAt(index), mine);
        else
          visit<false>(horizon_, cellAt(index), mine);
        offset = next;
      }
    }
  }

  template <bool Writes>
  [[gnu::always_inline]] void visit(const Horizon& horizon, const Cell& cell, Stamp mine) {
    if constexpr (Writes) {
      if (!horizon.allows(cell.write, mine) || !horizon.allows(cell.firstRead, mine) ||
          !horizon.allows(cell.secondRead, mine)) [[unlikely]]
        examine(cell, mine);
      // Another atomic may follow this one without following the write that it would replace.
      const bool joins = (mine.bits & Stamp::kAtomic) != 0 && cell.write.bits >= horizon.floor;
      (joins ? cell.firstRead : cell.write) = mine;
    } else {
      if (!horizon.allows(cell.write, mine) || cell.firstRead.writes()) [[unlikely]]
        examine(cell, mine);
      (horizon.clears(cell.firstRead, mine) ? cell.firstRead : cell.secondRead) = mine;
    }
  }

  uint64_t blockOf(Stamp stamp) const { return scene_.timeline.blockAt(stamp.time()); }
  const Site& siteOf(Stamp stamp) const { return scene_.sites.numbered(stamp.site()); }

  bool follows(Stamp earlier, Stamp mine) const {
    return horizon_.clears(earlier, mine) ||
           order_.follows(mine.thread(), blockOf(earlier), earlier);
  }

  bool inOneWarp(Stamp earlier, Stamp mine) const {
    return blockOf(earlier) == order_.number() && (earlier.thread() ^ mine.thread()) < kWarpSize;
  }

  /// Both are strong, and each one's scope includes the other's thread.
  bool morallyStrong(Stamp earlier, Stamp mine) const {
    const Site &other = siteOf(earlier), &own = touch_.site;
    if (!other.strong || !own.strong)
      return false;
    // With no fence in the kernel, volatile within a warp is a bet on lockstep.
    if (other.isVolatile && own.isVolatile && inOneWarp(earlier, mine))
      return scene_.sites.communicates();
    const Scope scope = std::min(other.scope, own.scope);
    return scope == Scope::Device || blockOf(earlier) == order_.number() ||
           (scope == Scope::Cluster && scene_.inOneCluster(blockOf(earlier), order_.number()));
  }

  std::array<uint64_t, 2> storedBy(unsigned lane) const {
    const Step& step = *touch_.site.step;
    std::array<uint64_t, 2> bytes{};
    for (unsigned index = 0; index < step.transfer.count; ++index) {
      const uint64_t value = touch_.dispatch.value(step.sources[index + 1]).at(touch_.seat, lane);
      std::memcpy(reinterpret_cast<std::byte*>(bytes.data()) + index * step.transfer.bytes, &value,
                  step.transfer.bytes);
    }
    return bytes;
  }

  /// Every order of two writes of one value gives the same result.
  bool repeatsValue(Stamp earlier, Stamp mine) const {
    const Step& step = *touch_.site.step;
    const bool sameSite = earlier.site() == mine.site();
    // Triton gives a small tile to several threads, which all copy it.
    if (step.kind == StepKind::Warps)
      return sameSite && !touch_.site.strong;
    if (step.kind != StepKind::Store || earlier.time() == Stamp::kInFlight)
      return false;
    const unsigned lane = mine.thread() % kWarpSize;
    const unsigned seat = touch_.seat + earlier.thread() / kWarpSize - touch_.warp;
    const unsigned other = earlier.thread() % kWarpSize;
    // A thread of this very dispatch has not stored yet.
    if (sameSite && earlier.time() == mine.time() && storesHere(seat, other, lane))
      return std::ranges::all_of(std::span(step.sources).subspan(1), [&](Value source) {
        const Register& held = touch_.dispatch.value(source);
        const uint64_t difference = held.at(seat, other) ^ held.at(touch_.seat, lane);
        return difference << (64 - 8 * step.transfer.bytes) == 0;
      });
    return std::memcmp(storedBy(lane).data(), touch_.area.host + touch_.offset(lane),
                       touch_.size) == 0;
  }

  bool storesHere(unsigned seat, unsigned other, unsigned lane) const {
    const Dispatch& dispatch = touch_.dispatch;
    const Register& address = dispatch.value(dispatch.step().sources[0]);
    return seat < kMaxWarps && (dispatch.warps() >> seat & 1) != 0 &&
           (dispatch.lanes(seat) >> other & 1) != 0 &&
           address.at(seat, other) == address.at(touch_.seat, lane);
  }

  /// A strong access that has seen the effect of `earlier`, and that the thread follows. So it is
  /// when the block that draws the last ticket resets the counter.
  const Stamp* observerOf(const Cell& cell, Stamp earlier, Stamp mine) const {
    if (!siteOf(earlier).strong || (siteOf(earlier).isVolatile && inOneWarp(earlier, mine)))
      return nullptr;
    for (const Stamp* later : {&cell.write, &cell.firstRead, &cell.secondRead})
      if (later->time() >= earlier.time() && siteOf(*later).observes && follows(*later, mine))
        return later;
    return nullptr;
  }

  bool excused(Stamp earlier, Stamp mine) const {
    if (morallyStrong(earlier, mine))
      return true;
    if (!earlier.writes())
      return blockOf(earlier) == order_.number() ? order_.exchangedSince(mine.thread(), earlier)
                                                 : order_.flaggedSince(blockOf(earlier), earlier);
    // A read that goes past the cache needs no fence of its own.
    return !mine.writes() && touch_.site.strong &&
           order_.hasSeen(mine.thread(), blockOf(earlier), earlier);
  }

  [[gnu::noinline]] void examine(const Cell& cell, Stamp mine) {
    for (Stamp* slot : {&cell.write, &cell.firstRead, &cell.secondRead}) {
      const Stamp earlier = *slot;
      if (!earlier.overlaps(mine) || !(earlier.writes() || mine.writes()) ||
          follows(earlier, mine) || excused(earlier, mine))
        continue;
      if (earlier.writes() && mine.writes() && repeatsValue(earlier, mine))
        return;
      if (const Stamp* observer = observerOf(cell, earlier, mine))
        *slot = observer->writes() ? *observer : Stamp{};
      else if (scene_.isNews(kRace, touch_.site.instruction(), siteOf(earlier).instruction()))
        report(earlier, mine);
    }
  }

  const char* adviceFor(Stamp earlier, Stamp mine) const {
    const Site &other = siteOf(earlier), &own = touch_.site;
    if (earlier.time() == Stamp::kInFlight)
      return other.role == Role::SignallingCopy
                 ? "the copy is still in flight: first wait for that phase of its mbarrier"
                 : "the copy is still in flight: its thread must first commit it and wait for it";
    if (other.strong && own.strong && !(other.isVolatile && own.isVolatile))
      return "the scope of an atomic must include the other thread: use one of device scope";
    if (order_.hasSeen(mine.thread(), blockOf(earlier), earlier))
      return "put __threadfence() after the read of the flag or lock, or make that read an acquire";
    if (blockOf(earlier) != order_.number())
      return shared_
                 ? "put cluster.sync() between the two"
                 : "nothing orders two blocks: use atomics for both, a second launch, or a flag "
                   "or lock with __threadfence() on both sides";
    if (earlier.site() == mine.site())
      return "several threads write the same element: give each its own, or use an atomic";
    return inOneWarp(earlier, mine)
               ? "put __syncwarp() or __syncthreads() between the two, or use an atomic for a sum; "
                 "a warp's lanes need not run in step"
               : "put __syncthreads() between the two, or use an atomic for a sum";
  }

  void report(Stamp earlier, Stamp mine) const {
    const unsigned lane = mine.thread() % kWarpSize;
    const Witness own = Scene::witness(touch_, lane);
    const Witness other = witnessOf(scene_, touch_.area.space, earlier);
    scene_.report({kRace,
                   own.description + " races with a " + other.description,
                   {own, other},
                   scene_.spotOf(touch_, lane),
                   adviceFor(earlier, mine)});
  }

  Scene& scene_;
  const BlockOrder& order_;
  const Touch& touch_;
  Cells& cells_;
  const bool shared_, records_;
  LaneMask lanes_ = touch_.lanes;
  Horizon horizon_{};
  Stamp stamp_; // For lane 0, with no bytes.
};

} // namespace

void checkRaces(Scene& scene, const BlockOrder& order, const Touch& touch, Recording recording) {
  if (!scene.timeline.exhausted())
    Visit(scene, order, touch, recording).run();
}

void Flight::land(unsigned waiter, Time time) const {
  for (Stamp* stamps : {cells->writes.get(), cells->firstReads.get(), cells->secondReads.get()})
    for (uint64_t index = offset >> cells->shift; index << cells->shift < offset + size; ++index) {
      Stamp& stamp = stamps[index];
      if (stamp.time() == Stamp::kInFlight && stamp.site() == site && stamp.thread() == thread)
        stamp = stamp.by(waiter, time);
    }
}

std::optional<Witness> lastWriter(const Scene& scene, const Area& area, uint64_t offset) {
  if (!area.cells)
    return std::nullopt;
  const uint64_t index = offset >> area.cells->shift;
  Stamp newest = area.cells->writes[index];
  if (const Stamp other = area.cells->firstReads[index];
      other.writes() && other.time() >= newest.time())
    newest = other;
  if (newest.time() <= std::max(scene.timeline.start(), area.cells->latest))
    return std::nullopt;
  return witnessOf(scene, area.space, newest);
}

} // namespace vgpu::vm::check
