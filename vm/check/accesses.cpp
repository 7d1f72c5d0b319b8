#include "vm/check/accesses.h"

#include "vm/engine/executor.h"

#include <algorithm>

namespace vgpu::vm::check {
namespace {

using ptx::Space;

constexpr std::string_view kOutOfBounds = "out-of-bounds";
constexpr const char* kBoundsAdvice =
    "check the index against the array's length, in elements: the last is length - 1";

bool isShared(Space space) { return space == Space::Shared || space == Space::SharedCluster; }

/// The addresses of some lanes of a warp, as distances from the lowest that they could have.
struct Spread {
  std::array<uint32_t, kWarpSize> room; // NOLINT(*-member-init)
  const uint32_t* distances;
  LaneMask lanes;
  uint32_t least = UINT32_MAX, most = 0, bits = 0; // Perhaps of idle lanes too.

  /// It leaves out the lanes that are far from the first.
  Spread(const Register& base, unsigned seat, LaneMask wanted) : lanes(wanted) {
    if (const Pattern* pattern = base.pattern) {
      distances = pattern->offsets + seat * kWarpSize;
      least = pattern->warpMin[seat];
      most = pattern->warpMax[seat];
      bits = pattern->bits;
      return;
    }
    distances = room.data();
    const uint64_t origin = base.at(seat, *Lanes{wanted}) - (uint64_t{1} << 31);
    for (const unsigned lane : Lanes{wanted}) {
      const uint64_t distance = base.at(seat, lane) - origin;
      if (distance > UINT32_MAX) [[unlikely]] {
        lanes &= ~(1U << lane);
        continue;
      }
      room[lane] = distance;
      least = std::min(least, room[lane]);
      most = std::max(most, room[lane]);
      bits |= room[lane];
    }
  }
};

/// The lanes whose bytes are aligned, and lie in the `size` bytes from offset `begin` of the area.
LaneMask lanesWithin(const Touch& touch, uint64_t begin, uint64_t size) {
  LaneMask inside = 0;
  for (const unsigned lane : Lanes{size >= touch.size ? touch.lanes : 0}) {
    const bool aligned =
        ((touch.area.address + touch.offset(lane)) & (std::bit_ceil(touch.size) - 1)) == 0;
    inside |= LaneMask{aligned && touch.offset(lane) - begin <= size - touch.size} << lane;
  }
  return inside;
}

bool spans(uint64_t begin, uint64_t size, uint64_t lowest, uint64_t end) {
  return lowest - begin < size && end - begin <= size;
}

} // namespace

Accesses::Accesses(Scene& scene)
    : scene_(scene), local_{.space = Space::Local, .address = kLocalBase},
      constants_{.space = Space::Const, .size = scene.launch.kernel->image->constantBytes()} {}

Accesses::~Accesses() {
  for (const auto& [address, area] : buffers_)
    if (area->cells) {
      area->cells->latest = scene_.timeline.now();
      area->buffer->returnCells(std::move(area->cells));
    }
  scene_.device.noteTime(scene_.timeline.now());
}

Area* Accesses::bufferAt(const Dispatch& dispatch, Site& site, uint64_t address) {
  const auto holds = [&](const std::shared_ptr<Area>& area) {
    return area && address - area->address < area->size && !area->buffer->freed;
  };
  if (holds(site.lastBuffer)) [[likely]]
    return site.lastBuffer.get();
  if (const auto above = buffers_.upper_bound(address);
      above != buffers_.begin() && holds(std::prev(above)->second))
    return (site.lastBuffer = std::prev(above)->second).get();

  const std::optional<Region> region = dispatch.executor().machine.memory().find(address);
  const std::shared_ptr<Buffer> buffer = scene_.device.find(address);
  if (!region || !buffer)
    return nullptr;
  if (buffers_.size() >= sweepAt_) {
    std::erase_if(buffers_, [](const auto& entry) { return entry.second->buffer->freed.load(); });
    sweepAt_ = 2 * buffers_.size() + 64;
  }
  const auto area = std::make_shared<Area>(Space::Global, region->address, region->size,
                                           region->host, nullptr, buffer);
  if (scene_.pointers.mayWrite(*buffer))
    area->cells =
        buffer->borrowCells(scene_.sites.cellShift(Space::Global), scene_.timeline.start());
  site.lastBuffer = buffers_[region->address] = area;
  return area.get();
}

Area* Accesses::locate(const Dispatch& dispatch, Site& site, Place place, uint64_t& offset) {
  Area* area = &constants_;
  if (place.space == Space::Global) {
    area = bufferAt(dispatch, site, place.address);
  } else if (isShared(place.space)) {
    const uint64_t rank =
        place.space == Space::Shared ? dispatch.blockRank() : place.address >> kSharedRankShift;
    area = rank < shared_.size() ? &shared_[rank] : nullptr;
    place.address &= kSharedOffsetMask;
  } else if (place.space == Space::Local) {
    area = &local_;
    area->size =
        std::max<uint64_t>(dispatch.executor().bundle->localBytes, kLocalBase) - kLocalBase;
  }
  offset = area ? place.address - area->address : 0;
  return area;
}

void Accesses::checkArray(const Touch& touch, uint64_t lowest, uint64_t highest) {
  const Array* array = touch.site.array;
  if (!array || array->space != touch.area.space)
    return;
  const uint64_t begin = array->begin - touch.area.address;
  if (spans(begin, array->size, lowest, highest + touch.size))
    return;
  const LaneMask outside = touch.lanes & ~lanesWithin(touch, begin, array->size);
  if (outside == 0 || !scene_.isNews(kOutOfBounds, touch.site.instruction()))
    return;
  const Witness witness = Scene::witness(touch, *Lanes{outside});
  scene_.report({kOutOfBounds,
                 witness.description + " is out of bounds",
                 {witness},
                 scene_.spotOf(touch, *Lanes{outside}),
                 kBoundsAdvice,
                 {"the address is valid, but belongs to " +
                  (touch.area.buffer ? touch.area.buffer->facts.name : "something else")}});
}

bool Accesses::visitWarp(const Dispatch& dispatch, Site& site, unsigned seat, Use use) {
  const Step& step = *site.step;
  const Executor& x = dispatch.executor();
  const Register& base = x[step.sources[0]];
  const unsigned size = step.neededBytes();
  const unsigned alignment = step.transfer.size();
  for (LaneMask rest = x.path.lanes[seat]; rest != 0;) {
    const unsigned first = *Lanes{rest};
    const Place place = placeOf(step.space, base.at(seat, first) + step.offset);
    if (place.space == Space::Param) {
      rest = step.space == Space::Param && base.uniform() ? 0 : rest & (rest - 1);
      continue;
    }
    uint64_t offset = 0;
    Area* area = locate(dispatch, site, place, offset);
    if (!area || !spans(0, area->size, offset, offset + size) || place.address % alignment != 0) {
      bad_ = {&site, place};
      return false;
    }
    const Spread spread(base, seat, rest);
    Touch touch{dispatch,
                site,
                *area,
                step.access(),
                size,
                seat,
                x.team->warpInBlock(*x.bundle, seat),
                spread.lanes,
                offset - spread.distances[first],
                spread.distances,
                spread.least == spread.most};
    const uint64_t lowest = touch.start + spread.least, highest = touch.start + spread.most;
    if (!spans(0, area->size, lowest, highest + size) ||
        (((area->address + touch.start) | spread.bits) & (alignment - 1)) != 0)
      touch.lanes = lanesWithin(touch, 0, area->size);
    checkArray(touch, lowest, highest);
    use(touch);
    rest &= ~touch.lanes;
  }
  return true;
}

void Accesses::forEachTouch(const Dispatch& dispatch, Site& site, Use use) {
  for (const unsigned seat : Warps{dispatch.warps()})
    if (!visitWarp(dispatch, site, seat, use))
      return;
}

void Accesses::forEachTouch(const RangeEvent& event, Site& site, Use use) {
  if (event.place.space == Space::Param || event.size == 0)
    return;
  uint64_t offset = 0;
  Area* area = locate(event.dispatch, site, event.place, offset);
  // It may run on from one mapping into the next.
  if (area && offset < area->size)
    use({event.dispatch, site, *area, event.access, std::min(event.size, area->size - offset),
         event.warp, event.dispatch.warpInBlock(event.warp), 1U << event.lane, offset,
         kZeroLanes.data()});
}

void Accesses::explain(Problem& problem) const {
  problem.advice = problem.kind == kOutOfBounds
                       ? kBoundsAdvice
                       : "an access must be aligned to its size: pad the rows or records, or move "
                         "the bytes in narrower pieces";
  if (!bad_ || bad_->site->instruction() != problem.witnesses[0].instruction)
    return;
  const auto [site, place] = *bad_;
  const Space space = isShared(place.space) ? Space::Shared : place.space;
  const uint64_t address =
      space == Space::Shared ? place.address & kSharedOffsetMask : place.address;
  Witness& witness = problem.witnesses[0];
  witness.description = describeAccess(*site, space, site->step->access());
  const auto blame = [&](const Array& array) {
    problem.spot = {space, array.name, static_cast<int64_t>(address - array.begin), array.size,
                    site->step->transfer.bytes};
    problem.notes.clear();
  };
  if (site->array && site->array->space == space) {
    blame(*site->array);
    if (space == Space::Shared && site->array->name.find("dynamic") != std::string::npos)
      problem.advice += "; the launch gives the size of dynamic shared memory in bytes";
  } else if (const auto freed = scene_.device.findFreed(address);
             freed && space == Space::Global && !scene_.device.find(address)) {
    blame({space, freed->address, freed->size, freed->name});
    problem.kind = "use-after-free";
    problem.message = witness.description + " is to memory that has been freed";
    problem.advice = "free the memory only after its last use, and drop all pointers to it";
  }
}

} // namespace vgpu::vm::check
