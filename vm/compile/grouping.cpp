// Brings steps together that the engine can run as one. Each group gets a step in front that does
// the whole group's work and skips it, or else leaves the work to the group's own steps.
#include "vm/chained.h"
#include "vm/compile/passes.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace vgpu::vm {
namespace {

constexpr size_t kMostLinks = 40;
/// Loads that move ahead of a chain hold their lanes for longer.
constexpr unsigned kMostLoadsAhead = 12;
constexpr size_t kMostGathered = 4;
/// How far apart, in bytes and in steps, the loads of one gather may be.
constexpr int64_t kGatherBytes = 64;
constexpr size_t kGatherSteps = 64;

bool touches(const Step& step, Value value) {
  return std::ranges::count(step.sources, value) + std::ranges::count(step.results, value) > 0 ||
         step.guard == value;
}

bool isPlainLoad(const Step& step) {
  return step.kind == StepKind::Load && !step.guard && step.transfer.strength == Strength::Weak;
}

bool isVarying(const std::vector<bool>& varying, const Values& values) {
  return std::ranges::any_of(values, [&](Value value) { return varying[value.id]; });
}

/// Holds lane steps back for as long as the steps after them do not depend on them.
class ChainBuilder {
public:
  explicit ChainBuilder(const std::vector<bool>& varying) : varying_(varying) {}

  std::vector<Step> run(std::vector<Step> steps) {
    for (auto next = steps.begin(); next != steps.end();) {
      const auto end = next + 1 + next->covered;
      if (isLink(*next))
        hold(std::move(*next));
      else
        pass({next, end});
      next = end;
    }
    return std::move(out_);
  }

private:
  bool isLink(const Step& step) const {
    return step.kind == StepKind::Lanes && linksOf(*step.kernel) &&
           step.options.rounding == Rounding::Nearest && isVarying(varying_, step.sources);
  }

  void hold(Step step) {
    const Width width = linksOf(*step.kernel)->width;
    if (width != width_ || held_.size() == kMostLinks)
      flush();
    width_ = width;
    for (const Value source : step.sources)
      read_.insert(source.id);
    written_.insert(step.results[0].id);
    held_.push_back(std::move(step));
  }

  bool mayPass(const Step& step) {
    if (step.kind != StepKind::Lanes && step.kind != StepKind::Special &&
        step.kind != StepKind::Gather && !isPlainLoad(step))
      return false;
    loadsAhead_ += step.kind == StepKind::Load && isVarying(varying_, step.results) ? 1 : 0;
    const auto isWritten = [&](Value value) { return written_.contains(value.id); };
    const auto isRead = [&](Value value) { return read_.contains(value.id); };
    return loadsAhead_ <= kMostLoadsAhead && std::ranges::none_of(step.sources, isWritten) &&
           std::ranges::none_of(step.results, isWritten) &&
           std::ranges::none_of(step.results, isRead);
  }

  void pass(std::span<Step> group) {
    if (!held_.empty() && !std::ranges::all_of(group, [&](const Step& s) { return mayPass(s); }))
      flush(group[0].kind == StepKind::Store && group[0].sources.back() == held_.back().results[0]);
    std::ranges::move(group, std::back_inserter(out_));
  }

  /// A chain can also write its last result to memory.
  void flush(bool beforeStore = false) {
    if (held_.size() > 1 || (held_.size() == 1 && beforeStore))
      out_.push_back({.kind = StepKind::Chain,
                      .origin = held_[0].origin,
                      .covered = static_cast<uint32_t>(held_.size())});
    std::ranges::move(held_, std::back_inserter(out_));
    held_.clear();
    read_.clear();
    written_.clear();
    loadsAhead_ = 0;
  }

  const std::vector<bool>& varying_;
  std::vector<Step> out_, held_;
  std::unordered_set<uint32_t> read_, written_;
  Width width_ = Width::Narrow;
  unsigned loadsAhead_ = 0;
};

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
    return isPlainLoad(step) && step.transfer.count == 1 && step.space != ptx::Space::Local &&
           step.space != ptx::Space::Param;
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

void groupSteps(Routine& routine) {
  const std::vector<bool> varying = estimateVariation(routine).varying;
  const Counts counts(routine);
  for (BasicBlock& block : routine.blocks)
    block.steps =
        ChainBuilder(varying).run(GatherBuilder(routine, varying, counts, block.steps).run());
}

} // namespace vgpu::vm
