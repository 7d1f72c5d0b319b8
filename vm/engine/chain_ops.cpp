#include "vm/engine/chain.h"
#include "vm/engine/executor.h"
#include "vm/numerics/formats.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

constexpr unsigned kMostSources = 64;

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
      link.sources[index] = &source.own;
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

[[gnu::noinline]] void makeLinks(const Chain& chain, Executor& x, ChainMemo& memo, uint64_t uniform,
                                 size_t target) {
  memo.uniform = uniform;
  memo.streamed = 0;
  memo.links.clear();
  for (const Chain::Part& part : chain.parts)
    memo.links.push_back(linkFor(part, x, memo, target));
  memo.links.push_back({endChain});
}

template <unsigned Bytes> [[gnu::always_inline]] inline const Op* run(const Op* op, Executor& x) {
  const Chain& chain = *op->chain;
  const WarpMask warps = x.path.warps;
  WarpMask tiles = warps;
  for (unsigned shift = 1; shift < chain.tileWarps; shift *= 2)
    tiles |= tiles >> shift;
  tiles &= chain.tileStarts;
  // The steps themselves can spare lanes, and do no work for idle warps.
  if (x.mustMerge(op) || std::popcount(tiles) * chain.tileWarps > 2U * std::popcount(warps))
    return op + 1;

  uint64_t uniform = 0;
  for (size_t index = chain.sources.size(); index-- > 0;)
    uniform = 2 * uniform + (x[chain.sources[index]].uniform() ? 1 : 0);
  ChainMemo& memo = x.bundle->chains[op->memo];
  if (memo.uniform != uniform || memo.links.empty()) [[unlikely]]
    makeLinks(chain, x, memo, uniform, Bytes / 64);
  for (const unsigned index : SetBits<uint64_t>{memo.streamed})
    x.expanded(x[chain.sources[index]]);

  const Link* first = memo.links.data();
  const typename Tile<Bytes>::Vector none{};
  for (const unsigned warp : Warps{tiles})
    reinterpret_cast<Tile<Bytes>::Run>(first->run)(first, warp, none, none, none, none, none, none,
                                                   none, none);
  for (const uint32_t result : chain.results)
    x[result].setOwn();
  return op + 1 + op->step->covered;
}

[[VGPU_FOR_AVX2]] const Op* runAvx2(const Op* op, Executor& x) { return run<32>(op, x); }
[[VGPU_FOR_AVX512]] const Op* runAvx512(const Op* op, Executor& x) { return run<64>(op, x); }
const Op* leaveToSteps(const Op* op, Executor&) { return op + 1; }

int indexIn(std::vector<uint32_t>& places, uint32_t place) {
  const auto index = std::ranges::find(places, place) - places.begin();
  if (index == std::ssize(places))
    places.push_back(place);
  return static_cast<int>(index);
}

bool isHeldAfter(const Step& step, Value value) {
  return step.results[0] == value && step.kernel->result == linksOf(*step.kernel)->width;
}

/// Whether anything needs the step's result but the step after it, which finds it held.
bool mustStore(const Step& step, const Step* next) {
  const Value result = step.results[0];
  if (!next || !isHeldAfter(step, result))
    return true;
  const auto use = std::ranges::find(next->sources, result);
  return use == next->sources.end() || (next->lastUses >> (use - next->sources.begin()) & 1) == 0;
}

void addParts(Chain& chain, const Step& step, const Step* before, bool stores) {
  Chain::Part part{linksOf(*step.kernel), static_cast<unsigned>(step.sources.size())};
  for (unsigned index = 0; index < part.arity; ++index) {
    const uint32_t place = part.places[index] = placeOf(step.sources[index]);
    const bool held = before && isHeldAfter(*before, step.sources[index]);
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
  if (chain->sources.size() > kMostSources)
    return;
  op.run = target == Target::Avx512 ? runAvx512 : runAvx2;
  op.chain = chain.get();
  op.memo = code.chains.size();
  code.chains.push_back(std::move(chain));
}

} // namespace vgpu::vm
