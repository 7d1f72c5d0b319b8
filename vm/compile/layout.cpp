#include "vm/compile/complexity.h"
#include "vm/compile/passes.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace vgpu::vm {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

/// Makes edges skip the blocks that only jump.
void threadJumps(Routine& routine) {
  constexpr unsigned kLongestChain = 8;
  for (BasicBlock& block : routine.blocks) {
    // Registers are restored where a call returns, so that block must stay the call's own.
    if (block.steps.back().kind == StepKind::Call)
      continue;
    for (uint32_t& successor : block.successors())
      for (unsigned hop = 0; hop < kLongestChain; ++hop)
        if (const Step& first = routine.blocks[successor].steps[0]; first.kind == StepKind::Jump)
          successor = first.targets[0];
  }
}

/// The components of `nodes`, whose first is their entry, without the edges back to that entry.
std::vector<std::vector<uint32_t>> partsOf(const Routine& routine,
                                           const std::vector<uint32_t>& nodes) {
  std::unordered_map<uint32_t, uint32_t> position;
  for (uint32_t index = 1; index < nodes.size(); ++index)
    position[nodes[index]] = index;
  Graph graph(nodes.size());
  for (uint32_t index = 0; index < nodes.size(); ++index)
    for (const uint32_t successor : routine.blocks[nodes[index]].successors())
      if (const auto found = position.find(successor); found != position.end())
        graph[index].push_back(found->second);
  auto parts = componentsOf(graph);
  for (auto& part : parts)
    for (uint32_t& node : part)
      node = nodes[node];
  return parts;
}

/// Sends a loop's back edges through one new block, and returns it.
uint32_t addLatch(Routine& routine, const std::vector<uint32_t>& loop) {
  const auto latch = static_cast<uint32_t>(routine.blocks.size());
  Step jump{.kind = StepKind::Jump, .targets = {loop[0]}};
  for (const uint32_t node : loop)
    for (uint32_t& successor : routine.blocks[node].successors())
      if (successor == loop[0]) {
        successor = latch;
        jump.origin = routine.blocks[node].steps.back().origin;
      }
  routine.blocks.push_back({{std::move(jump)}});
  return latch;
}

std::vector<uint32_t> orderBlocks(Routine& routine) {
  std::vector<uint32_t> all(routine.blocks.size());
  std::iota(all.begin(), all.end(), 0);
  auto pending = partsOf(routine, all);
  std::ranges::reverse(pending);
  std::vector<uint32_t> order;
  unsigned depth = 0;
  while (!pending.empty()) {
    const std::vector<uint32_t> part = std::move(pending.back());
    pending.pop_back();
    if (part.size() == 1 &&
        std::ranges::count(routine.blocks[part[0]].successors(), part[0]) == 0) {
      order.push_back(part[0]);
      depth -= part[0] >= all.size() ? 1 : 0; // A latch ends its loop.
      continue;
    }
    if (++depth > kDeepestLoops) {
      throw TooComplex(*routine.function,
                       "its loops nest more than " + std::to_string(kDeepestLoops) + " deep");
    }
    pending.push_back({addLatch(routine, part)});
    auto inner = partsOf(routine, part);
    std::move(inner.rbegin(), inner.rend(), std::back_inserter(pending));
  }
  return order;
}

/// A block that only jumps is not needed when the block just before it is its only way in.
void dropIdleLatches(Routine& routine, std::vector<uint32_t>& order, uint32_t firstLatch) {
  std::vector<uint32_t> ways(routine.blocks.size());
  for (const uint32_t node : order)
    for (const uint32_t successor : routine.blocks[node].successors())
      ++ways[successor];
  std::vector<bool> dropped(routine.blocks.size());
  for (size_t index = 1; index < order.size(); ++index) {
    const uint32_t latch = order[index];
    auto& before = routine.blocks[order[index - 1]].successors();
    if (latch < firstLatch || ways[latch] != 1 || std::ranges::count(before, latch) != 1)
      continue;
    std::ranges::replace(before, latch, routine.blocks[latch].successors()[0]);
    dropped[latch] = true;
  }
  std::erase_if(order, [&](uint32_t node) { return dropped[node]; });
}

} // namespace

// Tarjan's algorithm, with its own stack because a graph can be as deep as a function is long.
std::vector<std::vector<uint32_t>> componentsOf(const Graph& graph) {
  struct Visit {
    uint32_t node, edge;
  };
  std::vector<uint32_t> number(graph.size(), kNone);
  std::vector<uint32_t> lowest(graph.size());
  std::vector<uint32_t> open;
  std::vector<bool> closed(graph.size());
  std::vector<std::vector<uint32_t>> components;
  std::vector<Visit> visits{{0, 0}};
  uint32_t count = 0;
  while (!visits.empty()) {
    const auto [node, edge] = visits.back();
    if (number[node] == kNone) {
      number[node] = lowest[node] = count++;
      open.push_back(node);
    }
    if (edge < graph[node].size()) {
      const uint32_t next = graph[node][edge];
      if (number[next] == kNone) {
        visits.push_back({next, 0});
        continue;
      }
      if (!closed[next])
        lowest[node] = std::min(lowest[node], lowest[next]);
      ++visits.back().edge;
      continue;
    }
    visits.pop_back();
    if (lowest[node] != number[node])
      continue;
    const auto first = std::find(open.rbegin(), open.rend(), node).base() - 1;
    for (const uint32_t member : components.emplace_back(first, open.end()))
      closed[member] = true;
    open.erase(first, open.end());
  }
  std::ranges::reverse(components);
  return components;
}

void layOut(Routine& routine) {
  threadJumps(routine);
  const auto firstLatch = static_cast<uint32_t>(routine.blocks.size());
  std::vector<uint32_t> order = orderBlocks(routine);
  dropIdleLatches(routine, order, firstLatch);

  std::vector<uint32_t> position(routine.blocks.size(), kNone);
  std::vector<BasicBlock> ordered;
  for (const uint32_t node : order) {
    position[node] = ordered.size();
    ordered.push_back(std::move(routine.blocks[node]));
  }
  for (BasicBlock& block : ordered)
    for (uint32_t& successor : block.successors())
      successor = position[successor];
  routine.blocks = std::move(ordered);
}

} // namespace vgpu::vm
