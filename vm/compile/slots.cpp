#include "vm/compile/slots.h"

#include "vm/compile/liveness.h"
#include "vm/compile/passes.h"

#include <algorithm>
#include <queue>

namespace vgpu::vm {
namespace {

struct Life {
  /// Step n reads at 2n and writes at 2n + 1.
  uint32_t first = UINT32_MAX, last = 0;
  bool kept = false;    ///< A thread may wait while it needs the value.
  bool exposed = false; ///< Memory may change while the value is needed.

  void cover(uint32_t time) {
    first = std::min(first, time);
    last = std::max(last, time);
  }
};

/// Values of one width, one way of being held and one need to be kept share slots.
struct Pool {
  Width width;
  bool kept, varying;

  unsigned number() const { return static_cast<unsigned>(width) * 4 + kept * 2 + varying; }
  static Pool numbered(unsigned number) {
    return {static_cast<Width>(number / 4), (number & 2) != 0, (number & 1) != 0};
  }
};

bool mayWaitAfter(const Step& step) {
  return step.guard || step.kind == StepKind::Barrier ||
         (step.kind == StepKind::Warps && step.warps->collective);
}

/// Whether it may write memory that a load can view, or let another thread's writes show.
bool exposesViews(const Step& step) {
  if (step.kind == StepKind::Store)
    return step.space != ptx::Space::Local;
  return step.kind == StepKind::Atomic || step.kind == StepKind::Barrier ||
         step.kind == StepKind::Warps || step.kind == StepKind::Call ||
         step.transfer.strength != Strength::Weak;
}

template <class Layout, class Use> void forEachBase(Layout& frame, Use use) {
  if (frame.base)
    use(frame.base);
  for (auto& variable : frame.variables)
    if (variable.base)
      use(variable.base);
}

std::vector<Life> livesOf(const Routine& routine, Liveness& liveness) {
  std::vector<Life> lives(routine.values.size());
  uint32_t start = 0;
  for (uint32_t block = 0; block < routine.blocks.size(); ++block) {
    const auto& steps = routine.blocks[block].steps;
    const uint32_t end = start + 2 * steps.size();
    const ValueSet& live = liveness.atExit(block);
    for (const Value value : live)
      lives[value.id].cover(end - 1);
    for (size_t index = steps.size(); index-- > 0;) {
      const Step& step = steps[index];
      const uint32_t time = start + 2 * index;
      if (mayWaitAfter(step) || exposesViews(step))
        for (const Value value : live) {
          lives[value.id].kept |= mayWaitAfter(step);
          lives[value.id].exposed |= exposesViews(step);
        }
      for (const Value result : step.results)
        lives[result.id].cover(time + 1);
      // Only a lane step may write over its own source.
      forEachSource(step, [&](Value source) {
        lives[source.id].cover(step.kind == StepKind::Lanes ? time : time + 1);
        lives[source.id].exposed |= exposesViews(step) && step.kind != StepKind::Store;
      });
      // An address must not change between its check and its use.
      if (step.accessesMemory() || step.kind == StepKind::Reserve || step.kind == StepKind::Switch)
        lives[step.sources[0].id].exposed = true;
      liveness.stepBack(step);
    }
    for (const Value value : liveness.atEntry(block)) {
      lives[value.id].cover(start);
      lives[value.id].kept = true;
    }
    start = end;
  }
  for (const Values& parts : routine.pinned)
    for (const Value value : parts)
      lives[value.id] = {0, start, true, true};
  forEachBase(routine.frame, [&](Value value) { lives[value.id] = {0, start, true, true}; });
  return lives;
}

void markViews(Routine& routine, const std::vector<Life>& lives) {
  // A store may copy straight from a view of another space.
  std::vector<uint8_t> storedIn(routine.values.size());
  const auto bitOf = [](ptx::Space space) -> uint8_t {
    return space == ptx::Space::Global ? 1 : space == ptx::Space::Shared ? 2 : 3;
  };
  for (const BasicBlock& block : routine.blocks)
    for (const Step& step : block.steps)
      if (step.kind == StepKind::Store && exposesViews(step))
        for (const Value source : step.sources)
          storedIn[source.id] |= bitOf(step.space);
  for (BasicBlock& block : routine.blocks)
    for (Step& step : block.steps)
      step.viewable = step.kind == StepKind::Load && !lives[step.results[0].id].exposed &&
                      (storedIn[step.results[0].id] & bitOf(step.space)) == 0;
}

void markLastUses(Step& step, const Routine& routine, const ValueSet& liveAfter) {
  if (step.kind != StepKind::Lanes && step.kind != StepKind::Store)
    return;
  for (unsigned index = 0; const Value source : step.sources) {
    const bool needed = routine[source].invariant || liveAfter.contains(source);
    step.lastUses |= (!needed || std::ranges::count(step.results, source) > 0 ? 1 : 0) << index++;
  }
}

} // namespace

void SlotAllocator::Callers::add(const Callers& other) {
  for (unsigned pool = 0; pool < kPools; ++pool)
    used[pool] = std::max(used[pool], other.used[pool]);
  live |= other.live;
}

SlotAllocator::SlotAllocator(Program& program) : program_(program) {
  program_.slots.push_back({.width = Width::Wide, .keep = 1}); // Routine::kFrameLink
}

uint32_t SlotAllocator::slotIn(unsigned number, uint32_t position) {
  const Pool pool = Pool::numbered(number);
  while (pools_[number].size() <= position) {
    pools_[number].push_back(program_.slots.size());
    program_.slots.push_back({pool.width, pool.kept ? uint64_t{2} << keptSlots_++ % 63 : 0});
    if (pool.varying)
      program_.varyingBytes += warpBytes(pool.width) / kWarpSize;
  }
  return pools_[number][position];
}

uint32_t SlotAllocator::permanentSlot(const ValueFacts& facts) {
  const auto fresh = static_cast<uint32_t>(program_.slots.size());
  const uint32_t slot =
      facts.constant ? constants_.try_emplace({facts.width, *facts.constant}, fresh).first->second
                     : fresh;
  if (slot == fresh)
    program_.slots.push_back({.width = facts.width, .initial = facts.constant.value_or(0)});
  return slot;
}

SlotAllocator::Callers SlotAllocator::allocate(Routine& routine, const Callers& callers) {
  Liveness liveness(routine);
  const std::vector<Life> lives = livesOf(routine, liveness);
  const Variation variation = estimateVariation(routine);
  program_.suitsGangs = program_.suitsGangs && variation.suitsGangs;
  markViews(routine, lives);

  Values byStart;
  for (Value value{1}; value.id < lives.size(); ++value.id)
    if (!routine[value].invariant && lives[value.id].first != UINT32_MAX)
      byStart.push_back(value);
  std::ranges::sort(byStart, {}, [&](Value value) { return lives[value.id].first; });

  // A linear scan. The slot that was freed last is reused first, while it is still in the cache.
  using Ending = std::tuple<uint32_t, unsigned, uint32_t>; // time, pool, slot
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings;
  std::array<std::vector<uint32_t>, kPools> free;
  Values slots(lives.size());
  slots[Routine::kFrameLink.id] = {0};
  Callers own = callers;
  for (unsigned pool = 0; pool < kPools; ++pool)
    if (!Pool::numbered(pool).kept)
      own.used[pool] = 0;
  for (const Value value : byStart) {
    const Life& life = lives[value.id];
    for (; !endings.empty() && std::get<0>(endings.top()) < life.first; endings.pop())
      free[std::get<1>(endings.top())].push_back(std::get<2>(endings.top()));
    const unsigned pool =
        Pool{routine[value].width, life.kept, variation.varying[value.id]}.number();
    if (free[pool].empty())
      free[pool].push_back(slotIn(pool, own.used[pool]++));
    slots[value.id] = {free[pool].back()};
    endings.emplace(life.last, pool, free[pool].back());
    free[pool].pop_back();
  }

  const auto keepBits = [&](const auto& values) {
    uint64_t bits = callers.live;
    for (const Value value : values)
      bits |= program_.slots[slots[value.id].id].keep;
    return bits;
  };
  for (uint32_t block = 0; block < routine.blocks.size(); ++block) {
    auto& steps = routine.blocks[block].steps;
    if (steps.back().kind == StepKind::Call)
      own.live |= keepBits(liveness.atEntry(steps.back().targets[0])) & ~uint64_t{1};
    const ValueSet& live = liveness.atExit(block);
    for (size_t index = steps.size(); index-- > 0;) {
      markLastUses(steps[index], routine, live);
      liveness.stepBack(steps[index]);
      if (index == 0 || mayWaitAfter(steps[index - 1]) || index + 1 == steps.size())
        steps[index].live = keepBits(live);
    }
  }
  if (routine.function->kernel)
    for (const Value value : liveness.atEntry(0))
      program_.cleared.push_back(slots[value.id].id);

  const auto rename = [&](Value& value) {
    if (!slots[value.id])
      slots[value.id] = {permanentSlot(routine[value])};
    value = slots[value.id];
  };
  const auto renameAll = [&](std::vector<Step>& steps) {
    for (Step& step : steps) {
      forEachSource(step, rename);
      std::ranges::for_each(step.results, rename);
    }
  };
  for (Values& parts : routine.pinned)
    for (Value& value : parts) {
      rename(value);
      program_.cleared.push_back(value.id);
    }
  if (routine.frame.base) {
    forEachBase(routine.frame, rename);
    routine.frame.stride = routine.frameBytes + routine[routine.saveBytes].constant.value_or(0);
    program_.frames[routine.function] = routine.frame;
    program_.registerSlots[routine.function] = routine.pinned;
  }
  renameAll(routine.prologue);
  for (BasicBlock& block : routine.blocks)
    renameAll(block.steps);
  return own;
}

} // namespace vgpu::vm
