// Brings together the lane steps that the engine can run as a chain. See vm/chained.h.
#include "vm/chained.h"
#include "vm/compile/passes.h"

#include <algorithm>
#include <unordered_set>

namespace vgpu::vm {
namespace {

constexpr size_t kMostLinks = 40;
/// Loads that move ahead of a chain hold their lanes for longer.
constexpr unsigned kMostLoadsAhead = 12;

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
    // A chain runs in one mode of the host. Of narrow links, only those of f32 can tell which.
    const bool flushes = asLinked(step.kernel)->hostFlushes;
    const bool minds = step.kernel->ignoresNanBits;
    if (width != width_ || held_.size() == kMostLinks || (minds && hostFlushes_ == !flushes))
      flush();
    width_ = width;
    if (minds)
      hostFlushes_ = flushes;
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
    hostFlushes_.reset();
  }

  const std::vector<bool>& varying_;
  std::vector<Step> out_, held_;
  std::unordered_set<uint32_t> read_, written_;
  Width width_ = Width::Narrow;
  std::optional<bool> hostFlushes_;
  unsigned loadsAhead_ = 0;
};

} // namespace

void formChains(Routine& routine, const Variation& variation) {
  for (BasicBlock& block : routine.blocks)
    block.steps = ChainBuilder(variation.varying).run(std::move(block.steps));
}

} // namespace vgpu::vm
