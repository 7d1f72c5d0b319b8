// Undefined bits on their way from register to register.
#include "vm/check/taints.h"

#include "vm/isa/shuffle.h"

#include <algorithm>

namespace vgpu::vm::check {
namespace {

using WarpValues = std::array<uint64_t, kWarpSize>;

uint64_t allBitsOf(Width width) {
  return width == Width::Predicate ? 1 : width == Width::Narrow ? UINT32_MAX : UINT64_MAX;
}

uint64_t laneOf(const Register& held, unsigned seat, unsigned lane) {
  return held.width == Width::Predicate ? held.bits(seat) >> lane & 1 : held.at(seat, lane);
}

/// One warp's lanes, laid out as a lane kernel takes them.
struct alignas(64) Packed {
  WarpValues room{};

  void put(Width width, unsigned lane, uint64_t value) {
    auto* words = reinterpret_cast<uint32_t*>(room.data());
    if (width == Width::Wide)
      room[lane] = value;
    else if (width == Width::Narrow)
      words[lane] = value;
    else
      words[0] |= static_cast<LaneMask>(value) << lane;
  }
  uint64_t at(Width width, unsigned lane) const {
    const auto* words = reinterpret_cast<const uint32_t*>(room.data());
    return width == Width::Wide     ? room[lane]
           : width == Width::Narrow ? words[lane]
                                    : words[0] >> lane & 1;
  }
};

/// Pairs of contents for undefined bits. To a float all ones is a NaN, which often acts as zero
/// does, so the second pair is a large number of either sign, in any format.
constexpr std::array<std::pair<uint64_t, uint64_t>, 2> kFills{
    {{0, ~uint64_t{0}}, {0x7b7b'7b7b'7b7b'7b7b, 0xfbfb'fbfb'fbfb'fbfb}}};

/// A step's sources with their undefined bits filled in two ways. Running the step on both shows
/// which bits of the result they reach, whatever the instruction is.
struct Trial {
  std::array<Packed, kMaxLaneSources> lows, highs;

  /// `flipped` has a bit for each source that is taken from `highs`.
  Packed run(const Step& step, unsigned flipped) const {
    std::array<Stream, kMaxLaneSources> streams;
    for (unsigned index = 0; index < kMaxLaneSources; ++index)
      streams[index] = {
          reinterpret_cast<const std::byte*>(&((flipped >> index & 1) != 0 ? highs : lows)[index]),
          kSameForAll.data()};
    const LaneRest rest{step.options.mode, &streams[3]};
    Packed result;
    step.kernel->loops[0](reinterpret_cast<std::byte*>(&result), streams.data(), &streams[1],
                          &streams[2], 1, &rest);
    return result;
  }
};

} // namespace

Taint BlockTaints::get(Value slot, unsigned warp, unsigned lane) const {
  if ((tainted(slot, warp) >> lane & 1) == 0)
    return {};
  return (*registers_[slot.id * warps_ + warp].values)[lane];
}

void BlockTaints::set(Value slot, unsigned warp, unsigned lane, Taint taint) {
  if (taint.bits == 0 && !active())
    return;
  registers_.resize(scene_.launch.kernel->program->slots.size() * warps_);
  WarpTaints& held = registers_[slot.id * warps_ + warp];
  held.lanes &= ~(1U << lane);
  if (taint.bits == 0)
    return;
  if (!held.values)
    held.values = std::make_unique<std::array<Taint, kWarpSize>>();
  held.lanes |= 1U << lane;
  (*held.values)[lane] = taint;
}

void BlockTaints::clear(const Values& slots, unsigned warp, LaneMask lanes) {
  if (active())
    for (const Value slot : slots)
      registers_[slot.id * warps_ + warp].lanes &= ~lanes;
}

void BlockTaints::compute(const Dispatch& dispatch, const Site& site, unsigned seat,
                          LaneMask lanes) {
  const Step& step = dispatch.step();
  const unsigned warp = dispatch.warpInBlock(seat);
  const Width width = step.kernel->result;
  const auto sourceTaint = [&](unsigned index, unsigned lane) {
    return get(step.sources[index], warp, lane);
  };
  std::array<Taint, kWarpSize> results;
  unsigned undefinedSources = 0;
  for (unsigned index = 0; index < step.sources.size(); ++index)
    undefinedSources |= unsigned{(tainted(step.sources[index], warp) & lanes) != 0} << index;

  if (site.passage == Passage::Wholly || step.is(Algebra::Move)) {
    for (const unsigned lane : Lanes{lanes}) {
      for (const unsigned index : Lanes{undefinedSources})
        results[lane].add(sourceTaint(index, lane));
      results[lane].bits = step.is(Algebra::Move) ? results[lane].bits : allBitsOf(width);
    }
  } else {
    const bool floats = site.passage == Passage::AsFloats;
    for (const auto fills : std::span(kFills).first(floats ? 2 : 1)) {
      Trial trial;
      for (unsigned index = 0; index < step.sources.size(); ++index) {
        const Register& held = dispatch.value(step.sources[index]);
        for (const unsigned lane : Lanes{lanes}) {
          const uint64_t value = laneOf(held, seat, lane), bits = sourceTaint(index, lane).bits;
          trial.lows[index].put(held.width, lane, (value & ~bits) | (fills.first & bits));
          trial.highs[index].put(held.width, lane, (value & ~bits) | (fills.second & bits));
        }
      }
      // Each source alone, and then with the others, as in the `and` of two.
      for (const unsigned others : {0U, undefinedSources})
        for (const unsigned index :
             Lanes{others == 0 || !std::has_single_bit(others) ? undefinedSources : 0}) {
          const Packed low = trial.run(step, others & ~(1U << index));
          const Packed high = trial.run(step, others | 1U << index);
          for (const unsigned lane : Lanes{lanes})
            results[lane].add(
                {low.at(width, lane) ^ high.at(width, lane), sourceTaint(index, lane).cause});
        }
    }
  }
  for (const unsigned lane : Lanes{lanes}) {
    results[lane].cause |= site.passage != Passage::Moves ? Taint::kComputed : 0;
    set(step.results[0], warp, lane, results[lane]);
  }
}

void BlockTaints::requireDefined(const Dispatch& dispatch, Value slot, unsigned seat,
                                 LaneMask lanes, const char* use) {
  const unsigned warp = dispatch.warpInBlock(seat);
  for (const unsigned lane : Lanes{tainted(slot, warp) & lanes})
    report(dispatch, seat, lane, get(slot, warp, lane), use);
}

void BlockTaints::step(const Dispatch& dispatch, const Site& site) {
  const Step& step = dispatch.step();
  for (const unsigned seat : Warps{dispatch.warps()}) {
    const unsigned warp = dispatch.warpInBlock(seat);
    const LaneMask lanes = dispatch.lanes(seat);
    LaneMask undefined = 0;
    if (step.kind == StepKind::Lanes) {
      for (const Value source : step.sources)
        undefined |= tainted(source, warp) & lanes;
      if (undefined != 0)
        compute(dispatch, site, seat, undefined);
    } else if (step.accessesMemory()) {
      requireDefined(dispatch, step.sources[0], seat, lanes, "an address");
    } else if (step.guard || step.kind == StepKind::Switch) {
      requireDefined(dispatch, step.guard ? step.guard : step.sources[0], seat, lanes, "a branch");
    }
    if (step.kind != StepKind::Recognise && step.kind < StepKind::Jump)
      clear(step.results, warp, lanes & ~undefined);
  }
}

void BlockTaints::shuffle(const WarpEvent& event, const Site& site) {
  const Dispatch& dispatch = event.dispatch;
  const Step& step = dispatch.step();
  const unsigned warp = dispatch.warpInBlock(event.warp);
  if (event.members == kAllLanes && tainted(step.sources[0], warp) == 0)
    return;
  const Shuffle kind = shuffleOf(*step.origin);
  for (const unsigned lane : Lanes{event.lanes}) {
    const unsigned from = shuffleSource(kind, lane, event.word(1, lane), event.word(2, lane)).lane;
    // A lane that came by another instruction has its value in another register.
    Taint taint = (event.lanes >> from & 1) != 0 ? get(step.sources[0], warp, from) : Taint{};
    if ((event.members >> from & 1) == 0) {
      taint.cause = sources_.causeFor(site, [&] {
        const std::string what = "shuffle from lane " + std::to_string(from);
        return Sources::Source{"bad-mask", Scene::witness(dispatch, event.warp, lane, what)};
      });
      taint.bits = taint.cause != 0 ? UINT32_MAX : 0;
    }
    set(step.results[0], warp, lane, taint);
  }
}

void BlockTaints::vote(const WarpEvent& event, const Site& site) {
  const Step& step = event.dispatch.step();
  const unsigned warp = event.dispatch.warpInBlock(event.warp);
  const LaneMask voters = tainted(step.sources[0], warp) & event.lanes;
  if (voters == 0)
    return;
  const Taint taint{
      site.role == Role::Ballot ? voters : allBitsOf(event.dispatch.value(step.results[0]).width),
      static_cast<uint8_t>(get(step.sources[0], warp, *Lanes{voters}).cause | Taint::kComputed)};
  for (const unsigned lane : Lanes{event.lanes})
    set(step.results[0], warp, lane, taint);
}

// What tensor cores compute counts as defined: rows and columns beyond a matrix's edge often hold
// anything, and never reach a result.
void BlockTaints::warpStep(const WarpEvent& event, const Site& site) {
  clear(event.dispatch.step().results, event.dispatch.warpInBlock(event.warp), event.lanes);
  if (site.role == Role::Shuffle)
    shuffle(event, site);
  else if (site.role == Role::Vote || site.role == Role::Ballot)
    vote(event, site);
}

void BlockTaints::report(const Dispatch& dispatch, unsigned seat, unsigned lane, Taint taint,
                         const char* use) {
  const Sources::Source& source = sources_[taint.cause];
  if (!scene_.isNews(source.kind, dispatch.instruction(), source.witness.instruction))
    return;
  const bool shuffled = source.kind == "bad-mask";
  const char* advice =
      shuffled ? "that lane has exited or is not in the mask: let it take part, or drop the result"
      : source.spot.space == ptx::Space::Global
          ? "cudaMalloc does not clear memory: first fill it, with cudaMemset or a copy"
      : source.spot.space == ptx::Space::Shared
          ? "shared memory starts with any contents: write every element that is read, as threads "
            "past the end of the input may not, and then call __syncthreads()"
          : "give the variable a value before it is read";
  scene_.report({source.kind,
                 use + std::string(shuffled ? " depends on a shuffle from an absent lane"
                                            : " depends on memory that was never written"),
                 {Scene::witness(dispatch, seat, lane, "use of the value"), source.witness},
                 source.spot,
                 advice});
}

} // namespace vgpu::vm::check
