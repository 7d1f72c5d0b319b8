#include "vm/engine/access.h"
#include "vm/engine/chain.h"
#include "vm/numerics/formats.h"
#include "vm/numerics/host_rounding.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

constexpr unsigned kMostSources = 64;
/// Sparing lanes costs about two steps.
constexpr unsigned kFewestMergedSteps = 4;

/// The last link. It ignores the arguments that the others take.
void endChain() {}

Link linkFor(Chain::Part part, Executor& x, ChainMemo& memo, size_t target) {
  const auto isUniform = [&](unsigned index) {
    return part.sources[index] >= 0 && (memo.uniform >> part.sources[index] & 1) != 0 &&
           x[part.places[index]].width != Width::Predicate;
  };
  unsigned uniform = 0;
  for (unsigned index = part.arity; index-- > 0;)
    if (part.origins[index] == From::Memory && isUniform(index) && ++uniform < part.arity)
      part.origins[index] = From::Uniform;

  Link link{.room = part.result ? x[*part.result].own : nullptr};
  for (unsigned index = 0; index < part.arity; ++index) {
    const Register& source = x[part.places[index]];
    if (part.origins[index] == From::Uniform) {
      link.sources[index] = &source.base;
    } else if (part.sources[index] < 0) {
      link.sources[index] = reinterpret_cast<const Stream*>(&source.own);
    } else {
      link.sources[index] = &source.stream;
      memo.streamed |= uint64_t{1} << part.sources[index];
    }
  }
  if (part.links->commutes && part.origins[0] > part.origins[1]) {
    std::swap(part.origins[0], part.origins[1]);
    std::swap(link.sources[0], link.sources[1]);
  }
  link.run = part.links->variants[target][numberOf(part.origins)];
  return link;
}

/// A last link, whose sources are the Stream to write and the Path that runs.
/// A Lane of `float` makes NaNs canonical on the way, which saves a link.
template <unsigned Bytes, class Lane>
[[gnu::always_inline]] inline void storeTile(const Link& link, size_t first,
                                             typename Tile<Bytes>::Vector* tile) {
  const Stream destination = *static_cast<const Stream*>(link.sources[0]);
  const Path& path = *static_cast<const Path*>(link.sources[1]);
  constexpr unsigned kWarps = Tile<Bytes>::warps(kWidthOf<Lane>);
  constexpr unsigned kVectors = Tile<Bytes>::kVectors / kWarps;
  const WarpMask warps = path.warps >> first;
#pragma GCC unroll 4
  for (unsigned warp = 0; warp < kWarps; ++warp) {
    if ((warps >> warp & 1) == 0)
      continue;
    if constexpr (std::is_same_v<Lane, float>) {
      auto* own = reinterpret_cast<std::byte*>(tile + warp * kVectors);
      detail::overLanes<true, float>(own, canonical<float>,
                                     detail::readerOf<float, From::Held>(nullptr, own, 0));
    }
    auto* memory = const_cast<std::byte*>(destination.warp(first + warp));
    const LaneMask lanes = path.lanes[first + warp];
    alignas(Bytes) std::array<Lane, kWarpSize> spare; // NOLINT(*-member-init)
    std::byte* to = lanes == kAllLanes ? memory : reinterpret_cast<std::byte*>(spare.data());
#pragma GCC unroll 8
    for (unsigned index = 0; index < kVectors; ++index)
      std::memcpy(to + index * Bytes, &tile[warp * kVectors + index], Bytes);
    if (lanes != kAllLanes) [[unlikely]]
      for (const unsigned lane : Lanes{lanes})
        reinterpret_cast<Lane*>(memory)[lane] = spare[lane];
  }
}

template <class Lane, class... Vectors>
[[gnu::flatten, VGPU_FOR_AVX2]] void storeAvx2(const Link* link, size_t first, Vectors... vectors) {
  Tile<32>::Vector tile[] = {vectors...};
  storeTile<32, Lane>(*link, first, tile);
}

template <class Lane, class... Vectors>
[[gnu::flatten, VGPU_FOR_AVX512]] void storeAvx512(const Link* link, size_t first,
                                                   Vectors... vectors) {
  Tile<64>::Vector tile[] = {vectors...};
  storeTile<64, Lane>(*link, first, tile);
}

template <class Lane> auto storeLink(size_t target) {
  const Tile<32>::Run avx2 = storeAvx2<Lane>;
  const Tile<64>::Run avx512 = storeAvx512<Lane>;
  return target == 0 ? reinterpret_cast<void (*)()>(avx2) : reinterpret_cast<void (*)()>(avx512);
}

[[gnu::noinline]] void makeLinks(const Chain& chain, Executor& x, ChainMemo& memo, size_t target) {
  memo.streamed = 0;
  memo.links.clear();
  for (const Chain::Part& part : chain.parts)
    memo.links.push_back(linkFor(part, x, memo, target));
  if (!memo.stores) {
    memo.links.push_back({endChain});
    return;
  }
  const ChainLinks* last = chain.parts.back().links;
  auto store =
      last->width == Width::Wide ? storeLink<uint64_t>(target) : storeLink<uint32_t>(target);
  if (chain.storeIsLastUse && last == linksOf(chained<canonical<float>>)) {
    memo.links.pop_back();
    store = storeLink<float>(target);
  } else if (chain.storeIsLastUse) {
    memo.links.back().room = nullptr;
  }
  memo.links.push_back({store, {&memo.destination}});
}

/// Where a store's warps go, if it has a plan that holds and each warp writes one row.
[[gnu::always_inline]] inline Stream destinationOf(const Op* store, Executor& x) {
  std::byte* memory = plannedMemory(store, x);
  const Pattern* pattern = x.windows[store->memo].plan.pattern;
  if (!memory || pattern->run != kWarpSize || pattern->stride != store->step->transfer.bytes)
    return {};
  return {memory, pattern->warpFirst.data()};
}

/// Keeps the lanes of other paths in a few results while the chain overwrites whole tiles.
class Spared {
public:
  /// False if there are too many.
  [[gnu::noinline]] bool save(const Chain& chain, Executor& x, WarpMask tileWarps) {
    const std::vector<Slot>& slots = x.team->shape.program->slots;
    for (const uint32_t place : chain.results) {
      Op write{.keep = slots[place / sizeof(Register)].keep};
      if (x.mustMerge(&write) && count_ == kMost)
        return false;
      if (x.mustMerge(&write))
        results_[count_++] = &x[place];
    }
    warps_ = tileWarps & ~WarpMask{0} >> (kMaxWarps - x.bundle->warps);
    for (const unsigned warp : Warps{warps_})
      others_[warp] = (x.path.warps >> warp & 1) != 0 ? ~x.path.lanes[warp] : kAllLanes;
    const unsigned first = std::countr_zero(warps_);
    const unsigned end = std::bit_width(warps_);
    for (unsigned index = 0; index < count_; ++index) {
      Register& result = *results_[index];
      x.kernels.materialise(result, x.bundle->warps);
      const size_t bytes = warpBytes(result.width);
      std::memcpy(&copies_[index][first * bytes], result.own + first * bytes,
                  (end - first) * bytes);
    }
    return true;
  }

  void restore(Executor& x) const {
    for (unsigned index = 0; index < count_; ++index)
      x.kernels.blend(*results_[index], {copies_[index].data(), results_[index]->ownOffsets},
                      warps_, others_.data());
  }

private:
  static constexpr unsigned kMost = 2;

  unsigned count_ = 0;
  WarpMask warps_;
  std::array<Register*, kMost> results_;
  WarpLanes others_;
  alignas(64) std::array<std::array<std::byte, kMaxWarps * warpBytes(Width::Wide)>, kMost> copies_;
};

template <unsigned Bytes> [[gnu::always_inline]] inline const Op* run(const Op* op, Executor& x) {
  const Chain& chain = *op->chain;
  const WarpMask warps = x.path.warps;
  WarpMask tiles = warps;
  for (unsigned shift = 1; shift < chain.tileWarps; shift *= 2)
    tiles |= tiles >> shift;
  tiles &= chain.tileStarts;
  // The steps themselves do no work for idle warps.
  if (std::popcount(tiles) * chain.tileWarps > 2U * std::popcount(warps))
    return op + 1;
  Spared spared; // NOLINT(*-member-init)
  if (x.mustMerge(op) && (op->step->covered < kFewestMergedSteps ||
                          !spared.save(chain, x, tiles * ((1U << chain.tileWarps) - 1))))
    return op + 1;

  const Op* next = op + 1 + op->step->covered;
  ChainMemo& memo = x.bundle->chains[op->memo];
  memo.destination = chain.feedsStore ? destinationOf(next, x) : Stream{};
  const bool stores = memo.destination.lanes != nullptr;
  uint64_t uniform = 0;
  for (size_t index = chain.sources.size(); index-- > 0;)
    uniform = 2 * uniform + (x[chain.sources[index]].uniform() ? 1 : 0);
  if (memo.uniform != uniform || memo.stores != stores || memo.links.empty()) [[unlikely]] {
    memo.uniform = uniform;
    memo.stores = stores;
    makeLinks(chain, x, memo, Bytes / 64);
  }
  for (const unsigned index : SetBits<uint64_t>{memo.streamed})
    x.expanded(x[chain.sources[index]]);
  if (stores) {
    memo.links.back().sources[1] = &x.path;
    x.wrote = true;
  }

  const Link* first = memo.links.data();
  // Nothing is held before the first link, so the vector registers need no values.
  const auto start = reinterpret_cast<void (*)(const Link*, size_t)>(first->run);
  for (const unsigned warp : Warps{tiles})
    start(first, warp);
  for (const uint32_t result : chain.results)
    x[result].setOwn();
  spared.restore(x);
  return stores ? next + 1 : next;
}

[[VGPU_FOR_AVX2]] const Op* runAvx2(const Op* op, Executor& x) { return run<32>(op, x); }
[[VGPU_FOR_AVX512]] const Op* runAvx512(const Op* op, Executor& x) { return run<64>(op, x); }

/// The steps that a chain hands over to set the host's mode for themselves.
template <Handler Run> const Op* runFlushing(const Op* op, Executor& x) {
  const HostRounding rounding(Rounding::Nearest, true);
  return Run(op, x);
}

/// Integer steps on patterns are scalar work, and their results keep the patterns.
template <Handler Run> const Op* runUnlessPatterned(const Op* op, Executor& x) {
  const auto isPatterned = [&](uint32_t place) { return x[place].pattern != nullptr; };
  return std::ranges::all_of(op->chain->sources, isPatterned) ? op + 1 : Run(op, x);
}

template <Handler Run> Handler handlerFor(std::span<const Step> steps) {
  if (std::ranges::any_of(steps, [](const Step& s) { return asLinked(s.kernel)->hostFlushes; }))
    return runFlushing<Run>;
  return std::ranges::all_of(steps, &Step::hasPatternRule) ? runUnlessPatterned<Run> : Run;
}

const Op* leaveToSteps(const Op* op, Executor&) { return op + 1; }

int indexIn(std::vector<uint32_t>& places, uint32_t place) {
  const auto index = std::ranges::find(places, place) - places.begin();
  if (index == std::ssize(places))
    places.push_back(place);
  return static_cast<int>(index);
}

/// Whether anything needs the step's result but the step after it, which finds it held.
bool mustStore(const Step& step, const Step* next) {
  const Value result = step.results[0];
  if (!next)
    return true;
  const auto use = std::ranges::find(next->sources, result);
  return use == next->sources.end() || (next->lastUses >> (use - next->sources.begin()) & 1) == 0;
}

void addParts(Chain& chain, const Step& step, const Step* before, bool stores) {
  Chain::Part part{linksOf(*step.kernel), static_cast<unsigned>(step.sources.size())};
  for (unsigned index = 0; index < part.arity; ++index) {
    const uint32_t place = part.places[index] = placeOf(step.sources[index]);
    const bool held = before && before->results[0] == step.sources[index];
    const bool inner = held || std::ranges::count(chain.results, place) > 0;
    part.origins[index] = held ? From::Held : From::Memory;
    part.sources[index] = inner ? -1 : indexIn(chain.sources, place);
  }
  chain.parts.push_back(part);
  if (step.kernel->loose)
    chain.parts.push_back({linksOf(chained<canonical<float>>), 1, {}, {}, {-1}});
  if (stores) {
    chain.parts.back().result = placeOf(step.results[0]);
    indexIn(chain.results, placeOf(step.results[0]));
  }
}

} // namespace

void bindChain(Op& op, Code& code, const Program& program, Target target) {
  op.run = leaveToSteps;
  if (target == Target::Portable)
    return;
  auto chain = std::make_shared<Chain>();
  const std::span<const Step> steps(op.step + 1, op.step->covered);
  const Width width = linksOf(*steps[0].kernel)->width;
  chain->tileWarps = target == Target::Avx512 ? Tile<64>::warps(width) : Tile<32>::warps(width);
  chain->tileStarts = ~WarpMask{0} / ((1U << chain->tileWarps) - 1);
  for (size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    const bool stores = mustStore(step, index + 1 < steps.size() ? &step + 1 : nullptr);
    addParts(*chain, step, index > 0 ? &step - 1 : nullptr, stores);
    op.keep |= stores ? program.slots[step.results[0].id].keep : 0;
  }
  const Step& last = steps.back();
  const Step& after = (&last)[1];
  chain->feedsStore = after.kind == StepKind::Store && after.transfer.count == 1 &&
                      after.transfer.strength == Strength::Weak &&
                      after.transfer.bytes * kWarpSize == warpBytes(last.kernel->result) &&
                      after.sources[1] == last.results[0] &&
                      std::ranges::count(chain->results, placeOf(after.sources[0])) == 0;
  chain->storeIsLastUse = (after.lastUses & 2) != 0;
  if (chain->sources.size() > kMostSources)
    return;
  op.run = target == Target::Avx512 ? handlerFor<runAvx512>(steps) : handlerFor<runAvx2>(steps);
  op.chain = chain.get();
  op.memo = code.chains.size();
  code.chains.push_back(std::move(chain));
}

} // namespace vgpu::vm
