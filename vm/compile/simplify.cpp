// Passes that remove steps: copies, dead steps, and those that every block would repeat.
#include "vm/compile/liveness.h"
#include "vm/compile/passes.h"
#include "vm/windows.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace vgpu::vm {
namespace {

void replaceSources(Step& step, const Values& replacements) {
  forEachSource(step, [&](Value& source) {
    if (replacements[source.id])
      source = replacements[source.id];
  });
}

void replaceEverywhere(Routine& routine, const Values& replacements) {
  for (BasicBlock& block : routine.blocks)
    for (Step& step : block.steps)
      replaceSources(step, replacements);
}

/// Removes the steps that a pass has emptied.
void sweep(Routine& routine) {
  for (BasicBlock& block : routine.blocks)
    std::erase_if(block.steps, [](const Step& step) {
      return step.kind == StepKind::Lanes && step.results.empty();
    });
}

bool isPure(const Step& step) {
  return step.kind == StepKind::Lanes || step.kind == StepKind::Special ||
         step.kind == StepKind::SharedOrigin || step.kind == StepKind::BarrierResult;
}

bool isInvariant(const Routine& routine, const Step& step, uint32_t parameterBytes) {
  switch (step.kind) {
  case StepKind::Lanes:
    return std::ranges::all_of(step.sources, [&](Value value) { return routine[value].invariant; });
  case StepKind::Special:
    return !changesWithinLaunch(step.special);
  case StepKind::SharedOrigin:
    return true;
  case StepKind::Load: {
    // The prologue always runs, so only a load that cannot fault may move there.
    const int64_t size = step.transfer.size();
    return step.space == ptx::Space::Param &&
           routine[step.sources[0]].constant == kKernelParamBase && step.offset >= 0 &&
           step.offset <= parameterBytes - size && step.offset % size == 0;
  }
  default:
    return false;
  }
}

/// Steps with the same identity give the same results.
auto identityOf(const Step& step) {
  std::vector<uint32_t> sources;
  for (const Value source : step.sources)
    sources.push_back(source.id);
  return std::tuple(step.kind, step.kernel, step.options.mode.bytes, step.options.rounding,
                    step.special, step.offset, step.transfer.bytes, step.transfer.count,
                    std::move(sources));
}

/// Has the prologue look for patterns in what addresses and integer arithmetic will use.
void addRecognition(Routine& routine) {
  std::vector<bool> wanted(routine.values.size());
  for (const BasicBlock& block : routine.blocks)
    for (const Step& step : block.steps) {
      if (step.accessesMemory())
        wanted[step.sources[0].id] = true;
      else if (step.hasPatternRule())
        for (const Value source : step.sources)
          wanted[source.id] = true;
    }
  std::vector<Step> recognitions;
  for (const Step& step : routine.prologue)
    if (const Value result = step.results[0]; step.kind == StepKind::Lanes && wanted[result.id] &&
                                              routine[result].width != Width::Predicate)
      recognitions.push_back({.kind = StepKind::Recognise, .results = {result}});
  std::ranges::move(recognitions, std::back_inserter(routine.prologue));
}

} // namespace

Counts::Counts(const Routine& routine)
    : writes(routine.values.size()), reads(routine.values.size()) {
  ++writes[Routine::kFrameLink.id]; // by the caller
  for (const BasicBlock& block : routine.blocks)
    for (const Step& step : block.steps) {
      forEachSource(step, [&](Value source) { ++reads[source.id]; });
      for (const Value result : step.results)
        writes[result.id] += step.guard ? 2 : 1;
    }
}

bool isClock(ptx::Special special) {
  return special >= ptx::Special::Clock && special <= ptx::Special::GlobaltimerHi;
}

bool changesWithinLaunch(ptx::Special special) {
  using enum ptx::Special;
  return special == Ctaid || special == Clusterid || special == Smid || isClock(special);
}

void propagateCopies(Routine& routine) {
  const Counts counts(routine);
  // Steps are numbered through the routine, so that nothing needs clearing between blocks.
  std::vector<uint32_t> lastWrite(routine.values.size());
  std::vector<uint32_t> lastRead(routine.values.size());
  Values original(routine.values.size());
  Values everywhere(routine.values.size());
  uint32_t now = 0;
  for (BasicBlock& block : routine.blocks) {
    const uint32_t start = now;
    for (Step& step : block.steps) {
      ++now;
      forEachSource(step, [&](Value& source) {
        const Value earlier = original[source.id];
        if (earlier && lastWrite[source.id] > start && lastWrite[earlier.id] < lastWrite[source.id])
          source = earlier;
        lastRead[source.id] = now;
      });
      for (const Value result : step.results) {
        lastWrite[result.id] = now;
        original[result.id] = {};
      }
      // The link must stay in its own slot, and holds its value only briefly.
      if (!step.is(Algebra::Move) || step.results[0] == Routine::kFrameLink ||
          step.sources[0] == Routine::kFrameLink)
        continue;
      const Value copy = step.results[0];
      const Value source = original[copy.id] = step.sources[0];
      // The two are always written together, and nothing sees the copy lag behind.
      if (counts.writtenOnce(copy) && counts.writtenOnce(source) && lastWrite[source.id] > start &&
          lastRead[copy.id] <= lastWrite[source.id] && !everywhere[source.id])
        everywhere[copy.id] = source;
    }
  }
  replaceEverywhere(routine, everywhere);
}

void removeDeadSteps(Routine& routine) {
  Liveness liveness(routine);
  for (uint32_t block = 0; block < routine.blocks.size(); ++block) {
    const ValueSet& live = liveness.atExit(block);
    auto& steps = routine.blocks[block].steps;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      const bool dead =
          std::ranges::none_of(step->results, [&](Value result) { return live.contains(result); });
      if (isPure(*step) && (dead || (step->is(Algebra::Move) && step->results == step->sources)))
        *step = {};
      else if (dead && step->kind == StepKind::Atomic)
        step->results.clear();
      liveness.stepBack(*step);
    }
  }
  sweep(routine);
}

void hoistInvariants(Routine& routine, uint32_t parameterBytes) {
  const Counts counts(routine);
  Values replacements(routine.values.size());
  std::map<decltype(identityOf({})), Values> known;
  for (BasicBlock& block : routine.blocks)
    for (Step& step : block.steps) {
      replaceSources(step, replacements);
      const bool once =
          std::ranges::all_of(step.results, [&](Value value) { return counts.writtenOnce(value); });
      if (!once || !isInvariant(routine, step, parameterBytes))
        continue;
      const Values& same = step.is(Algebra::Move)
                               ? step.sources
                               : known.try_emplace(identityOf(step), step.results).first->second;
      if (same == step.results) {
        for (const Value result : step.results)
          routine.values[result.id].invariant = true;
        routine.prologue.push_back(step);
      } else {
        for (size_t index = 0; index < same.size(); ++index)
          replacements[step.results[index].id] = same[index];
      }
      step = {};
    }
  sweep(routine);
  replaceEverywhere(routine, replacements);
  addRecognition(routine);
}

void coalesceMoves(Routine& routine) {
  const Counts counts(routine);
  std::vector<size_t> lastTouch(routine.values.size());
  std::vector<size_t> lastWrite(routine.values.size());
  size_t start = 1;
  for (BasicBlock& block : routine.blocks) {
    for (size_t index = 0; index < block.steps.size(); ++index) {
      Step& step = block.steps[index];
      if (step.is(Algebra::Move)) {
        const Value copy = step.results[0];
        const Value source = step.sources[0];
        const size_t made = lastTouch[source.id];
        if (made >= start && counts.writtenOnce(source) && counts.reads[source.id] == 1 &&
            source != Routine::kFrameLink) {
          Step& maker = block.steps[made - start];
          // Only a lane step may write over its own source.
          if (lastTouch[copy.id] < made + (maker.kind == StepKind::Lanes ? 1 : 0)) {
            std::ranges::replace(maker.results, source, copy);
            lastTouch[copy.id] = start + index;
            lastWrite[copy.id] = start + index;
            step = {};
          } else if (maker.kind == StepKind::Lanes &&
                     std::ranges::all_of(maker.sources,
                                         [&](Value each) { return lastWrite[each.id] < made; })) {
            // The copy's old value is needed in between, so the step waits for the move's place.
            step = std::exchange(maker, {});
            step.results = {copy};
          }
        }
      }
      forEachSource(step, [&](Value source) { lastTouch[source.id] = start + index; });
      for (const Value result : step.results)
        lastTouch[result.id] = lastWrite[result.id] = start + index;
    }
    start += block.steps.size();
  }
  sweep(routine);
}

} // namespace vgpu::vm
