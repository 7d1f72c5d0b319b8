// Brings together the loads that the engine can do as one gather.
#include "vm/compile/passes.h"

#include <algorithm>
#include <unordered_map>

namespace vgpu::vm {
namespace {

constexpr size_t kMostGathered = 4;
/// How far apart, in bytes and in steps, the loads of one gather may be.
constexpr int64_t kGatherBytes = 64;
constexpr size_t kGatherSteps = 64;

bool touches(const Step& step, Value value) {
  return std::ranges::count(step.sources, value) + std::ranges::count(step.results, value) > 0 ||
         step.guard == value;
}

/// Finds loads of neighbouring elements, and the arithmetic that leads from an index to their
/// address.
class GatherBuilder {
public:
  GatherBuilder(const Routine& routine, const std::vector<bool>& varying, const Counts& counts,
                std::vector<Step>& steps)
      : routine_(routine), varying_(varying), counts_(counts), steps_(steps),
        groupOf_(steps.size(), kAlone) {}

  std::vector<Step> run() {
    for (size_t index = 0; index < steps_.size(); ++index) {
      if (groupOf_[index] == kAlone && isGatherable(steps_[index]))
        consider(index);
      for (const Value result : steps_[index].results)
        makers_[result.id] = index;
    }
    std::vector<Step> out;
    for (size_t index = 0; index < steps_.size(); ++index)
      if (groupOf_[index] == kAlone)
        out.push_back(std::move(steps_[index]));
      else if (groupOf_[index] == index)
        std::ranges::move(groups_[index], std::back_inserter(out));
    return out;
  }

private:
  static constexpr size_t kAlone = SIZE_MAX;

  static bool isGatherable(const Step& step) {
    return isPlainLoad(step) && step.transfer.count == 1 && step.unusedBytes == 0 &&
           step.space != ptx::Space::Local && step.space != ptx::Space::Param;
  }

  bool anyBetween(size_t from, size_t to, auto test) const {
    return std::any_of(steps_.begin() + from, steps_.begin() + to, test);
  }

  std::vector<size_t> neighboursOf(size_t first) const {
    const Step& lead = steps_[first];
    std::vector<size_t> loads{first};
    const size_t end = std::min(steps_.size(), first + kGatherSteps);
    for (size_t index = first + 1; index < end && loads.size() < kMostGathered; ++index) {
      const Step& step = steps_[index];
      if ((step.kind != StepKind::Lanes && !isPlainLoad(step)) ||
          std::ranges::count(step.results, lead.sources[0]) > 0)
        break;
      const uint64_t distance = static_cast<uint64_t>(step.offset) - lead.offset + kGatherBytes;
      if (groupOf_[index] == kAlone && isGatherable(step) && step.sources == lead.sources &&
          step.space == lead.space && step.transfer.bytes == lead.transfer.bytes &&
          distance <= 2 * kGatherBytes && distance % lead.transfer.bytes == 0 &&
          !anyBetween(first, index, [&](const Step& s) { return touches(s, step.results[0]); }))
        loads.push_back(index);
    }
    return loads;
  }

  /// The step that makes a value with this many readers, if it can move down to `place`.
  std::optional<size_t> movableMaker(Value value, size_t readers, size_t place) const {
    const auto maker = makers_.find(value.id);
    if (maker == makers_.end() || !counts_.writtenOnce(value) ||
        counts_.reads[value.id] != readers || place - maker->second > kGatherSteps ||
        groupOf_[maker->second] != kAlone)
      return std::nullopt;
    const Step& step = steps_[maker->second];
    const auto overwrites = [&](const Step& other) {
      return std::ranges::find_first_of(other.results, step.sources) != other.results.end();
    };
    // A load may already have moved up to any place in between.
    const size_t end = std::min(steps_.size(), place + kGatherSteps);
    for (size_t index = maker->second; index < end; ++index)
      if ((index < place || groupOf_[index] != kAlone) && overwrites(steps_[index]))
        return std::nullopt;
    return maker->second;
  }

  /// Looks for `base + index * scale`, and returns its steps in order.
  std::vector<size_t> indexing(Step& gather, size_t readers, size_t place) const {
    const auto sum = movableMaker(gather.sources[0], readers, place);
    if (!sum || !steps_[*sum].is(Algebra::Add) || routine_[gather.sources[0]].width != Width::Wide)
      return {};
    Values terms = steps_[*sum].sources;
    if (varying_[terms[1].id])
      std::swap(terms[0], terms[1]);
    const auto widening = movableMaker(terms[0], 1, place);
    if (varying_[terms[1].id] || !widening)
      return {};
    const Step& step = steps_[*widening];
    const bool multiplies = step.is(Algebra::MultiplyWide) || step.is(Algebra::MultiplyWideSigned);
    const uint64_t scale = multiplies ? routine_[step.sources[1]].constant.value_or(0)
                           : step.is(Algebra::Extend) || step.is(Algebra::ExtendSigned) ? 1
                                                                                        : 0;
    if (scale == 0 || scale > INT32_MAX)
      return {};
    gather.sources = {step.sources[0], terms[1]};
    gather.offset = static_cast<int64_t>(scale);
    gather.options.algebra = step.options.algebra;
    return {*widening, *sum};
  }

  void consider(size_t first) {
    const std::vector<size_t> loads = neighboursOf(first);
    Step gather{.kind = StepKind::Gather,
                .sources = steps_[first].sources,
                .origin = steps_[first].origin,
                .transfer = {steps_[first].transfer.bytes, static_cast<uint8_t>(loads.size())}};
    const bool irregular = varying_[gather.sources[0].id];
    // With a pattern, a gather gains by fetching each line once, and shared memory is in the cache.
    if (!irregular && (loads.size() == 1 || !varying_[steps_[first].results[0].id] ||
                       steps_[first].space == ptx::Space::Shared))
      return;
    std::vector<size_t> members =
        irregular ? indexing(gather, loads.size(), first) : std::vector<size_t>{};
    members.insert(members.end(), loads.begin(), loads.end());
    gather.covered = members.size();
    std::vector<Step>& group = groups_[first] = {std::move(gather)};
    for (const size_t member : members) {
      group.push_back(steps_[member]);
      groupOf_[member] = first;
    }
  }

  const Routine& routine_;
  const std::vector<bool>& varying_;
  const Counts& counts_;
  std::vector<Step>& steps_;
  std::vector<size_t> groupOf_; // The place of the group's first load.
  std::unordered_map<size_t, std::vector<Step>> groups_;
  std::unordered_map<uint32_t, size_t> makers_;
};

} // namespace

void formGathers(Routine& routine, const Variation& variation) {
  const Counts counts(routine);
  for (BasicBlock& block : routine.blocks)
    block.steps = GatherBuilder(routine, variation.varying, counts, block.steps).run();
}

} // namespace vgpu::vm
