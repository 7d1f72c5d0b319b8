#include "vm/check/footprint.h"

#include <algorithm>

namespace vgpu::vm::check {
namespace {

constexpr size_t kMostRuns = 1024;

} // namespace

void Footprint::add(uint64_t offset, uint64_t size) {
  if (!runs_.empty() && offset >= runs_.back().begin && offset <= runs_.back().end) {
    runs_.back().end = std::max(runs_.back().end, offset + size);
    return;
  }
  // Once it is full, only what may join its runs is worth sorting in.
  if (runs_.size() >= kMostRuns && offset > limit_)
    return;
  runs_.push_back({offset, offset + size});
  if (runs_.size() == 2 * kMostRuns)
    close();
}

void Footprint::close() {
  std::ranges::sort(runs_, {}, &Run::begin);
  std::vector<Run> joined;
  for (const Run& run : runs_) {
    if (!joined.empty() && run.begin <= joined.back().end)
      joined.back().end = std::max(joined.back().end, run.end);
    else if (joined.size() < kMostRuns)
      joined.push_back(run);
  }
  runs_ = std::move(joined);
  limit_ = runs_.size() == kMostRuns ? runs_.back().end : UINT64_MAX;
}

std::optional<uint64_t> Footprint::firstCommonByte(const Footprint& other) const {
  auto mine = runs_.begin(), theirs = other.runs_.begin();
  while (mine != runs_.end() && theirs != other.runs_.end()) {
    const uint64_t begin = std::max(mine->begin, theirs->begin);
    if (begin < std::min(mine->end, theirs->end))
      return begin;
    ++(mine->end < theirs->end ? mine : theirs);
  }
  return std::nullopt;
}

} // namespace vgpu::vm::check
