#include "vm/compile/liveness.h"

#include "vm/compile/complexity.h"

#include <ranges>
#include <utility>

namespace vgpu::vm {

void ValueSet::insert(Value value) {
  if (contains(value))
    return;
  positions_[value.id] = members_.size();
  members_.push_back(value);
}

void ValueSet::erase(Value value) {
  if (!contains(value))
    return;
  const Value last = members_.back();
  members_[positions_[last.id] = positions_[value.id]] = last;
  members_.pop_back();
}

// Each value is followed back from its uses, so the work is that of the answer's size.
Liveness::Liveness(const Routine& routine)
    : routine_(routine), entering_(routine.blocks.size()), live_(routine.values.size()) {
  std::vector<std::vector<uint32_t>> predecessors(routine.blocks.size());
  std::vector<std::vector<uint32_t>> readers(routine.values.size());
  std::vector<std::vector<uint32_t>> writers(routine.values.size());
  for (uint32_t block = 0; block < routine.blocks.size(); ++block) {
    for (const uint32_t successor : routine.blocks[block].successors())
      predecessors[successor].push_back(block);
    live_.clear();
    for (const Step& step : std::views::reverse(routine.blocks[block].steps)) {
      stepBack(step);
      if (!step.partial)
        for (const Value result : step.results)
          writers[result.id].push_back(block);
    }
    for (const Value value : live_)
      readers[value.id].push_back(block);
  }

  std::vector<Value> reached(routine.blocks.size());
  std::vector<Value> written(routine.blocks.size());
  size_t total = 0;
  for (Value value{0}; value.id < routine.values.size(); ++value.id) {
    std::vector<uint32_t>& pending = readers[value.id];
    for (const uint32_t block : writers[value.id])
      written[block] = value;
    while (!pending.empty()) {
      const uint32_t block = pending.back();
      pending.pop_back();
      if (std::exchange(reached[block], value) == value)
        continue;
      if (++total > kMostLiveValues) {
        throw TooComplex(*routine.function, "its branches, times the registers that are live "
                                            "across them, exceed " +
                                                std::to_string(kMostLiveValues));
      }
      entering_[block].push_back(value);
      for (const uint32_t predecessor : predecessors[block])
        if (written[predecessor] != value)
          pending.push_back(predecessor);
    }
  }
}

const ValueSet& Liveness::atExit(uint32_t block) {
  live_.clear();
  for (const uint32_t successor : routine_.blocks[block].successors())
    for (const Value value : entering_[successor])
      live_.insert(value);
  return live_;
}

void Liveness::stepBack(const Step& step) {
  if (!step.partial)
    for (const Value result : step.results)
      live_.erase(result);
  forEachSource(step, [&](Value source) {
    if (!routine_[source].invariant)
      live_.insert(source);
  });
}

} // namespace vgpu::vm
