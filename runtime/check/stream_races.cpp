#include "runtime/check/stream_races.h"

#include "runtime/check/findings.h"
#include "runtime/status.h"

namespace vgpu::rt {
namespace {

using Use = StreamRaces::Use;

/// For each allocation. A race is nearly always with something recent.
constexpr size_t kOperationsKept = 32;

bool mayConflict(const Use& a, const Use& b) {
  // A copy may be how the host raises a flag that a running kernel polls.
  const bool signals = (a.strong || b.strong) && (a.strong || a.site.kernel.empty()) &&
                       (b.strong || b.site.kernel.empty());
  return (a.writes || b.writes) && !signals && !(a.communicates && b.communicates);
}

Finding raceBetween(const Use& later, const Moment& laterMoment, const Use& earlier,
                    const Moment& earlierMoment, uint64_t offset) {
  Finding finding{
      .kind = "race",
      .space = "global",
      .message = text(later.site.description, " on stream ", laterMoment.stream, " races with a ",
                      earlier.site.description, " on stream ", earlierMoment.stream),
      .variable = later.name,
      .offset = offset,
      .advice = "nothing orders the two streams: record an event after the first operation and "
                "call cudaStreamWaitEvent before the second, or use one stream for both",
      .site = later.site,
      .related = {earlier.site}};
  addPlainText(finding);
  return finding;
}

} // namespace

std::vector<Finding> StreamRaces::add(const MomentPtr& moment, std::vector<Use> uses) {
  std::map<uint64_t, Operation> byAllocation;
  for (Use& use : uses)
    byAllocation.try_emplace(use.allocation, moment).first->second.uses.push_back(std::move(use));

  std::vector<Finding> findings;
  const auto compare = [&](const Operation& later, const Operation& earlier) {
    for (const Use& mine : later.uses)
      for (const Use& theirs : earlier.uses) {
        const auto offset =
            mayConflict(mine, theirs) ? mine.bytes.firstCommonByte(theirs.bytes) : std::nullopt;
        if (offset)
          return findings.push_back(raceBetween(mine, *moment, theirs, *earlier.moment, *offset));
      }
  };
  const std::lock_guard lock(mutex_);
  for (auto& [allocation, operation] : byAllocation) {
    std::deque<Operation>& history = histories_[allocation];
    for (const Operation& earlier : history)
      if (!earlier.moment->knownTo(moment->clock))
        compare(operation, earlier);
    if (history.size() == kOperationsKept)
      history.pop_front();
    history.push_back(std::move(operation));
  }
  return findings;
}

void StreamRaces::forget(uint64_t allocation) {
  const std::lock_guard lock(mutex_);
  histories_.erase(allocation);
}

} // namespace vgpu::rt
