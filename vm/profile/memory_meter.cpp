#include "vm/profile/memory_meter.h"

#include "vm/engine/executor.h"

#include <algorithm>

namespace vgpu::vm::profile {
namespace {

using ptx::Space;

constexpr size_t kMostMemos = 1024, kPartialMemos = 16;
constexpr size_t kContentionBins = 4096;
constexpr unsigned kWidestLane = 16;

constexpr bool isSharedSpace(Space space) {
  return space == Space::Shared || space == Space::SharedCluster;
}

/// Whether each sector that the line touches is touched whole.
bool fillsSectors(const Line& line) { return (line.words & 0x0101'0101U) * 0xffU == line.words; }

/// ptxas sums a warp's integers first when they all go to one address.
bool isAggregated(const MemoryEvent& event, Kind kind) {
  const AtomicOperation* atomic = event.dispatch.step().atomic;
  return atomic && atomic->integerAdd && isGlobal(kind) && event.base.uniform();
}

} // namespace

MemoryMeter::MemoryMeter(const Listing& listing, Caches& caches, Counts& counts)
    : caches_(caches), counts_(counts), waited_(listing.batches) {
  caches_.l2.startLaunch();
}

void MemoryMeter::enter(Progress& progress) {
  flush();
  progress_ = &progress;
}

std::optional<MemoryMeter::Rule> MemoryMeter::ruleFor(const Site& site, Space space, Access access,
                                                      bool generic) {
  const bool reads = access == Access::Read;
  if (space == Space::Param)
    return std::nullopt;
  if (space == Space::Const)
    return Rule{Kind::ConstantLoad, Sharing::Words,
                site.cost.pipe == Resource::Constant ? h100::kConstantAddress : 0};
  if (space == Space::Local)
    return Rule{reads ? Kind::LocalLoad : Kind::LocalStore};
  if (space == Space::Global && access == Access::Update)
    return Rule{site.returnsValue ? Kind::GlobalAtomic : Kind::GlobalReduction, Sharing::None};
  if (space == Space::Global)
    return Rule{reads ? Kind::GlobalLoad : Kind::GlobalStore};

  switch (site.style) {
  case Style::Matrix:
  case Style::Rows:
    return Rule{reads ? Kind::MatrixLoad : Kind::MatrixStore};
  case Style::AsyncCopy:
    return Rule{Kind::AsyncStore, Sharing::None};
  case Style::Increment:
    return Rule{Kind::SharedAtomic};
  case Style::FloatAdd:
    return Rule{Kind::SharedAtomic, Sharing::None, h100::kSharedFloatTries};
  default:
    if (access == Access::Update)
      return Rule{Kind::SharedAtomic, Sharing::None};
    return reads ? Rule{Kind::SharedLoad, generic ? Sharing::Words : Sharing::Paired}
                 : Rule{Kind::SharedStore};
  }
}

void MemoryMeter::analyse(const Request& request, const Rule& rule, Analysis& analysis) {
  analysis.lines.clear();
  if (isShared(rule.kind) || rule.kind == Kind::ConstantLoad) {
    analysis.cost = isShared(rule.kind) ? wavefrontsOf(request, rule.sharing)
                                        : Cost{distinctAddresses(request), 1};
    analysis.cycles = static_cast<float>(analysis.cost.units);
    return;
  }
  const bool local = !isGlobal(rule.kind);
  const Footprint footprint(local ? interleaved(request) : request, request.lanes, rule.sharing);
  analysis.cost = sectorsOf(request, footprint);
  // L1 has the banks of shared memory, and looks up four lines at a time.
  analysis.cycles = static_cast<float>(std::max(
      {h100::kL1Request, 1.0 * footprint.bankPasses(), h100::kL1Line * footprint.lines().size()}));
  if (!local) {
    analysis.lines.append(footprint.lines().begin(), footprint.lines().end());
    return;
  }
  const unsigned words = std::max(request.size / kWordBytes, 1U);
  analysis.cost = {analysis.cost.units * words, analysis.cost.ideal * words};
  analysis.cycles *= static_cast<float>(words);
}

void MemoryMeter::add(const Site& site, const MemoryEvent& event) {
  if (event.base.pattern) {
    addPatterned(site, event);
    return;
  }
  for (const unsigned warp : Warps{event.dispatch.executor().path.warps})
    addScattered(site, event, warp);
}

/// What a pattern costs depends only on where in a line it starts, so it is worked out once.
void MemoryMeter::addPatterned(const Site& site, const MemoryEvent& event) {
  const Executor& x = event.dispatch.executor();
  const Pattern& pattern = *event.base.pattern;
  const unsigned firstWarp = std::countr_zero(x.path.warps);
  const Space space = event.space == Space::Generic
                          ? event.place(firstWarp, std::countr_zero(x.path.lanes[firstWarp])).space
                          : event.space;
  std::optional<Rule> rule = ruleFor(site, space, event.access, event.space == Space::Generic);
  if (!rule)
    return;
  const uint64_t start = event.base.base + static_cast<uint64_t>(event.offset);
  if (site.widens && (pattern.bits | event.base.base) % kWidestLane == 0)
    rule->cyclesPerUnit = 0.5;
  // Moving all lanes by whole words only renames the banks.
  const unsigned alignment = start % (isGlobal(rule->kind) ? kLineBytes : kWidestLane);
  const uint32_t key = alignment | event.size << 8 | static_cast<unsigned>(rule->kind) << 16 |
                       static_cast<unsigned>(rule->sharing) << 24;
  if (memos_.size() >= kMostMemos)
    memos_.clear();
  std::vector<Analysis>& memo = memos_[{&pattern, key}];
  const size_t rows = pattern.periodic ? 1 : x.bundle->warps;
  if (memo.empty())
    memo.resize(rows + kPartialMemos);

  const bool aggregates = isAggregated(event, rule->kind);
  Tally tally;
  for (const unsigned warp : Warps{x.path.warps}) {
    const LaneMask all = x.path.lanes[warp], lanes = aggregates ? all & -all : all;
    const auto requestFrom = [&](uint64_t origin) {
      Request request{.lanes = lanes, .size = event.size};
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        request.addresses[lane] = origin + pattern.offsets[warp * kWarpSize + lane];
      return request;
    };
    const unsigned row = pattern.periodic ? 0 : warp;
    Analysis& analysis =
        memo[lanes == kAllLanes ? row
                                : rows + ((lanes * 0x9e37'79b1U >> 28) + row) % kPartialMemos];
    if (analysis.lanes != lanes || analysis.row != row) [[unlikely]] {
      analyse(requestFrom(alignment), *rule, analysis);
      analysis.lanes = lanes;
      analysis.row = row;
    }
    if (isExample(site, *rule, analysis)) [[unlikely]]
      keepExample(site, *rule, requestFrom(start), analysis.cost, x.bundle->first + warp);
    tally.add(analysis);
    if (isGlobal(rule->kind))
      travel(site, *rule, analysis.lines, start / kLineBytes, x.bundle->first + warp);
  }
  account(site, *rule, tally);
}

void MemoryMeter::addScattered(const Site& site, const MemoryEvent& event, unsigned warp) {
  const Executor& x = event.dispatch.executor();
  Request request;
  request.size = event.size;
  const auto copy = [&](const auto* lanes) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      request.addresses[lane] = lanes[lane] + static_cast<decltype(+*lanes)>(event.offset);
  };
  if (event.base.width == Width::Wide)
    copy(event.base.lanes<uint64_t>(warp));
  else
    copy(event.base.lanes<uint32_t>(warp));

  // Generic addresses make a request in each space that they lead to.
  const bool generic = event.space == Space::Generic;
  for (LaneMask rest = x.path.lanes[warp]; rest != 0; rest &= ~request.lanes) {
    const Space space = placeOf(event.space, request.addresses[std::countr_zero(rest)]).space;
    request.lanes = rest;
    for (const unsigned lane : Lanes{generic ? rest : 0})
      if (placeOf(event.space, request.addresses[lane]).space != space)
        request.lanes ^= 1U << lane;
    if (const std::optional<Rule> rule = ruleFor(site, space, event.access, generic))
      addRequest(site, *rule, request, x.bundle->first + warp);
  }
}

void MemoryMeter::addRequest(const Site& site, const Rule& rule, const Request& request,
                             unsigned warp) {
  analyse(request, rule, scratch_);
  if (isExample(site, rule, scratch_))
    keepExample(site, rule, request, scratch_.cost, warp);
  Tally tally;
  tally.add(scratch_);
  account(site, rule, tally);
  if (isGlobal(rule.kind))
    travel(site, rule, scratch_.lines, 0, warp);
}

bool MemoryMeter::isExample(const Site& site, const Rule& rule, const Analysis& analysis) const {
  return analysis.cost.units >
         counts_.accesses[site.access].examples[!isShared(rule.kind)].cost.units;
}

void MemoryMeter::keepExample(const Site& site, const Rule& rule, const Request& request, Cost cost,
                              unsigned warp) {
  Example& example = counts_.accesses[site.access].examples[!isShared(rule.kind)];
  example = {rule.kind, request, cost, progress_->block, warp};
  for (uint64_t& address : example.request.addresses)
    address &= isGlobal(rule.kind) ? UINT64_MAX : kSharedOffsetMask;
}

void MemoryMeter::account(const Site& site, const Rule& rule, const Tally& tally) {
  AccessCounts& counts = counts_.accesses[site.access];
  Traffic& traffic = counts.traffic[rule.kind];
  traffic += tally.traffic;
  double cycles = tally.cycles * rule.cyclesPerUnit;
  // The card does not count the second wavefront as a conflict.
  if (site.style == Style::CompareSwap && isShared(rule.kind)) {
    traffic += {0, tally.traffic.units, tally.traffic.units};
    cycles *= 2;
  }
  counts.cycles[rule.kind == Kind::ConstantLoad ? Resource::Constant : Resource::L1] += cycles;
}

[[gnu::flatten]] void MemoryMeter::travel(const Site& site, const Rule& rule,
                                          std::span<const Line> lines, uint64_t firstLine,
                                          unsigned warp) {
  if (rule.sharing == Sharing::None)
    contend(site, lines, firstLine);
  wait(site, warp,
       rule.kind == Kind::GlobalLoad ? load(site, lines, firstLine)
                                     : store(site, lines, firstLine));
}

uint32_t MemoryMeter::load(const Site& site, std::span<const Line> lines, uint64_t firstLine) {
  const L1Caches::View l1 = caches_.l1.of(progress_->sm);
  const bool bypasses = site.bypassesL1;
  unsigned sectors = 0, fromDram = 0, lone = 0;
  for (const Line& line : lines) {
    const uint64_t number = firstLine + line.number;
    const unsigned missed = bypasses ? line.sectors() : l1.load(number, line.sectors());
    if (missed == 0)
      continue;
    sectors += countSectors(missed);
    lone += countSectors(missed) == 1;
    fromDram += caches_.l2.load(number, missed);
  }
  if (sectors == 0)
    return h100::kL1Latency;
  Load& total = counts_.accesses[site.access].cycles;
  total[Resource::L2] += h100::kL2ReadLine * lone + h100::kL2ReadSector * (sectors - lone);
  total[Resource::Dram] += fromDram;
  counts_.l2Sectors += sectors;
  counts_.l1MissedSectors += sectors;
  return fromDram == 0 ? h100::kL2Latency : h100::kDramLatency;
}

uint32_t MemoryMeter::store(const Site& site, std::span<const Line> lines, uint64_t firstLine) {
  Load& total = counts_.accesses[site.access].cycles;
  for (const Line& line : lines) {
    const unsigned sectors = countSectors(line.sectors());
    counts_.l2Sectors += sectors;
    total[Resource::L2] += std::max(h100::kL2WriteLine, h100::kL2WriteSector * sectors);
    total[Resource::Dram] +=
        caches_.l2.store(firstLine + line.number, line.sectors(), fillsSectors(line));
  }
  return h100::kL2Latency;
}

[[gnu::noinline]] void MemoryMeter::contend(const Site& site, std::span<const Line> lines,
                                            uint64_t firstLine) {
  sliceCycles_.resize(kContentionBins);
  sectorCycles_.resize(kContentionBins);
  for (const Line& line : lines) {
    const uint64_t number = firstLine + line.number;
    const double cycles = h100::kAtomicSector * countSectors(line.sectors());
    sliceCycles_[number / (h100::kAtomicSliceBytes / kLineBytes) % kContentionBins] += cycles;
    counts_.accesses[site.access].cycles[Resource::Atomics] += cycles;
    for (const unsigned sector : Lanes{site.style == Style::FloatAdd ? line.sectors() : 0})
      sectorCycles_[(number * 4 + sector) % kContentionBins] += h100::kAtomicFloatChain;
  }
}

/// A warp waits once for a batch of loads, as long as the slowest takes.
void MemoryMeter::wait(const Site& site, unsigned warp, uint32_t latency) {
  if (site.batch == kNone)
    return;
  uint16_t& waited = waited_[site.batch][warp % kWarpSize];
  if (site.opensBatch)
    waited = h100::kL1Latency;
  if (latency <= waited)
    return;
  progress_->clocks[warp] += latency - waited;
  counts_.accesses[site.access].cycles[Resource::Latency] += latency - waited;
  waited = latency;
}

void MemoryMeter::stream(const Site& site, uint64_t address, uint64_t size, Access access) {
  for (uint64_t at = address; at < address + size; at += kLineBytes - at % kLineBytes) {
    const uint64_t end = std::min<uint64_t>(address + size - at + at % kLineBytes, kLineBytes);
    const Line line{at / kLineBytes, UINT32_MAX >> (kLineBytes - end) / kWordBytes &
                                         UINT32_MAX << at % kLineBytes / kWordBytes};
    if (access == Access::Read)
      load(site, {&line, 1}, 0);
    else
      store(site, {&line, 1}, 0);
  }
}

/// Texels pass through the caches, but are not among the requests for global memory.
void MemoryMeter::fetchTexels(const Site& site, const RangeEvent& event) {
  if (event.size <= kWidestLane) {
    stream(site, event.place.address, event.size, event.access);
    return;
  }
  // The fetch names its whole texture. Such fetches are taken to move through that once.
  uint64_t& done = texelsStreamed_[event.place.address];
  const uint64_t size = std::min<uint64_t>(event.size - std::min(done, event.size), kLineBytes);
  stream(site, event.place.address + done, size, event.access);
  done += size;
}

void MemoryMeter::add(const Site& site, const RangeEvent& event) {
  const unsigned warp = event.dispatch.executor().bundle->first + event.warp;
  const bool shared = isSharedSpace(event.place.space);
  if (!shared && event.place.space != Space::Global)
    return;
  if (site.style == Style::Bulk) {
    stream(site, event.place.address, shared ? 0 : event.size, event.access);
    return;
  }
  if (site.style == Style::Texture) {
    fetchTexels(site, event);
    return;
  }
  if (gatheringSite_ != &site || gatheringWarp_ != warp)
    flush();
  gatheringSite_ = &site;
  gatheringWarp_ = warp;
  Gathered& gathered = gathered_[!shared];
  // All the rows of a fragment come from one lane.
  const unsigned lane = site.style == Style::Rows ? gathered.count++ % kWarpSize : event.lane;
  gathered.request.addresses[lane] = event.place.address;
  gathered.request.size = std::max<unsigned>(gathered.request.lanes ? gathered.request.size : 1,
                                             std::bit_ceil(event.size));
  gathered.request.lanes |= 1U << lane;
  gathered.access = event.access;
}

void MemoryMeter::flushGathered() {
  const Site& site = *std::exchange(gatheringSite_, nullptr);
  for (const Space space : {Space::Shared, Space::Global}) {
    auto& [request, count, access] = gathered_[space == Space::Global];
    // A fragment's rows are read 16 bytes at a time, as by `ldmatrix`.
    const unsigned rowBytes = request.lanes == 0 ? 0 : request.size;
    request.size = std::min(request.size, kWidestLane);
    for (unsigned done = 0; done < rowBytes; done += kWidestLane) {
      if (const std::optional<Rule> rule = ruleFor(site, space, access, false))
        addRequest(site, *rule, request, gatheringWarp_);
      for (const unsigned lane : Lanes{request.lanes})
        request.addresses[lane] += kWidestLane;
    }
    request.lanes = count = 0;
  }
}

void MemoryMeter::finish() {
  flush();
  counts_.dramSectors = caches_.l2.traffic.total();
  if (!sliceCycles_.empty())
    counts_.hottestAtomics =
        std::max(std::ranges::max(sliceCycles_), std::ranges::max(sectorCycles_));
}

} // namespace vgpu::vm::profile
