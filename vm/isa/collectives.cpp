// Instructions through which the lanes of a warp exchange values.
//
// Lanes may meet from different instructions of one name, so what a step does depends on the name
// alone, and even literal operands reach it as sources.
#include "vm/isa/family.h"
#include "vm/isa/shuffle.h"

#include <algorithm>
#include <functional>

namespace vgpu::vm {
namespace {

using ptx::Instruction;
using Words = std::array<uint32_t, kWarpSize>;

/// The first `resultCount` operands are results, and the last is the member mask if there is one.
void emitCollective(const Instruction& instruction, Emitter& emitter, unsigned resultCount,
                    WarpFunction function) {
  Values results, sources;
  for (const ptx::Operand& operand : instruction.operands)
    (results.size() < resultCount ? results : sources).push_back(emitter.value(operand));
  WarpOptions options;
  if (instruction.has("sync")) {
    options.members = sources.back();
    sources.pop_back();
  }
  emitter.warps(std::move(function), results, sources, options);
}

template <class Test> LaneMask lanesWhere(Test test) {
  LaneMask found = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    found |= detail::kLaneBits[lane] & -static_cast<LaneMask>(test(lane));
  return found;
}

template <Shuffle Kind> void shuffle(Warp& warp) {
  const auto values = warp.in(0), steps = warp.in(1), bounds = warp.in(2);
  alignas(64) Words from;
  warp.outPredicate(1) = lanesWhere([&](unsigned lane) {
    // GCC does not vectorise a loop that has a const struct.
    auto [source, valid] = shuffleSource(Kind, lane, steps[lane], bounds[lane]);
    from[lane] = source;
    return valid;
  });
  const auto results = warp.out(0);
#pragma GCC unroll 8
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    results[lane] = values[from[lane]];
}

template <Shuffle Kind> void shuffleOnTarget(Warp& warp) {
  compiledFor<shuffle<Kind>>(warp.target())(warp);
}

void decodeShuffle(const Instruction& instruction, Emitter& emitter) {
  constexpr std::array kinds{shuffleOnTarget<Shuffle::Up>, shuffleOnTarget<Shuffle::Down>,
                             shuffleOnTarget<Shuffle::Butterfly>, shuffleOnTarget<Shuffle::Index>};
  emitCollective(instruction, emitter, 2, kinds[static_cast<size_t>(shuffleOf(instruction))]);
}

LaneMask ayes(const Warp& warp) { return warp.inPredicate(0) & warp.mask(); }
void announce(const Warp& warp, bool outcome) { warp.outPredicate(0) = outcome ? kAllLanes : 0; }

void voteAll(Warp& warp) { announce(warp, ayes(warp) == warp.mask()); }
void voteAny(Warp& warp) { announce(warp, ayes(warp) != 0); }
void voteUniform(Warp& warp) { announce(warp, ayes(warp) == 0 || ayes(warp) == warp.mask()); }
void ballot(Warp& warp) { std::ranges::fill(warp.out(0), ayes(warp)); }

void decodeVote(const Instruction& instruction, Emitter& emitter) {
  constexpr std::array kinds{voteAll, voteAny, voteUniform, ballot};
  emitCollective(instruction, emitter, 1,
                 kinds[*instruction.which({"all", "any", "uni", "ballot"})]);
}

template <class Bits> LaneMask peersOf(const Warp& warp, unsigned lane) {
  const auto values = warp.in<Bits>(0);
  return warp.mask() & lanesWhere([&](unsigned other) { return values[other] == values[lane]; });
}

template <class Bits> void matchAny(Warp& warp) {
  for (LaneMask unmatched = warp.mask(); unmatched != 0;) {
    const LaneMask peers = peersOf<Bits>(warp, std::countr_zero(unmatched));
    for (unsigned lane : Lanes{peers})
      warp.out(0)[lane] = peers;
    unmatched &= ~peers;
  }
}

template <class Bits> void matchAll(Warp& warp) {
  const bool alike = peersOf<Bits>(warp, *warp.lanes()) == warp.mask();
  std::ranges::fill(warp.out(0), alike ? warp.mask() : 0);
  warp.outPredicate(1) = alike ? kAllLanes : 0;
}

void decodeMatch(const Instruction& instruction, Emitter& emitter) {
  withType<uint32_t, uint64_t>(instruction.type(), [&]<class Bits>() {
    if (instruction.has("any"))
      emitCollective(instruction, emitter, 1, matchAny<Bits>);
    else
      emitCollective(instruction, emitter, 2, matchAll<Bits>);
  });
}

template <class T, class Combine> void reduce(Warp& warp) {
  const auto values = warp.in<T>(0);
  T total = values[*warp.lanes()];
  for (unsigned lane : Lanes{warp.mask() & (warp.mask() - 1)})
    total = Combine{}(total, values[lane]);
  std::ranges::fill(warp.out<T>(0), total);
}

void decodeReduction(const Instruction& instruction, Emitter& emitter) {
  using Least = decltype([](auto a, auto b) { return std::min(a, b); });
  using Greatest = decltype([](auto a, auto b) { return std::max(a, b); });
  withType<uint32_t, int32_t>(instruction.type(), [&]<class T>() {
    constexpr std::array kinds{reduce<uint32_t, std::plus<>>,
                               reduce<T, Least>,
                               reduce<T, Greatest>,
                               reduce<uint32_t, std::bit_and<>>,
                               reduce<uint32_t, std::bit_or<>>,
                               reduce<uint32_t, std::bit_xor<>>};
    emitCollective(instruction, emitter, 1,
                   kinds[*instruction.which({"add", "min", "max", "and", "or", "xor"})]);
  });
}

void decodeElect(const Instruction& instruction, Emitter& emitter) {
  emitCollective(instruction, emitter, 2, [](Warp& warp) {
    const unsigned leader = *warp.lanes();
    std::ranges::fill(warp.out(0), leader);
    warp.outPredicate(1) = 1U << leader;
  });
}

std::string checkElect(const Instruction& instruction) {
  if (instruction.operands[1].kind == ptx::Operand::Kind::Register)
    return {};
  return "'elect' needs a predicate result, as in 'd|p' or '_|p'";
}

void decodeActiveMask(const Instruction& instruction, Emitter& emitter) {
  emitCollective(instruction, emitter, 1,
                 [](Warp& warp) { std::ranges::fill(warp.out(0), warp.mask()); });
}

void decodeWarpBarrier(const Instruction& instruction, Emitter& emitter) {
  emitCollective(instruction, emitter, 0, [](Warp&) {});
}

} // namespace

Family collectives() {
  constexpr std::string_view kAbsentLane = "A lane outside the mask supplies any value.";
  return {"Warp collectives",
          {{"shfl.sync.{up,down,bfly,idx}.b32", "=b32|pred, b32, b32, b32, u32", decodeShuffle,
            nullptr, kAbsentLane},
           {"shfl.{up,down,bfly,idx}.b32", "=b32|pred, b32, b32, b32", decodeShuffle, nullptr,
            kAbsentLane},
           {"vote.sync.{all,any,uni}.pred", "=pred, !pred, u32", decodeVote},
           {"vote.sync.ballot.b32", "=b32, !pred, u32", decodeVote},
           {"vote.{all,any,uni}.pred", "=pred, !pred", decodeVote},
           {"vote.ballot.b32", "=b32, !pred", decodeVote},
           {"match.any.sync.{b32,b64}", "=u32, T, u32", decodeMatch},
           {"match.all.sync.{b32,b64}", "=u32_|pred, T, u32", decodeMatch},
           {"redux.sync.{add,min,max}.{u32,s32}", "=T, T, u32", decodeReduction},
           {"redux.sync.{and,or,xor}.b32", "=T, T, u32", decodeReduction},
           {"elect.sync", "=b32_|pred, u32", decodeElect, checkElect},
           {"activemask.b32", "=b32", decodeActiveMask},
           {"bar.warp.sync", "u32", decodeWarpBarrier}}};
}

} // namespace vgpu::vm
