#include "vm/check/clock.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

namespace vgpu::vm::check {

struct Clock::Node {
  uint64_t first;
  unsigned level;
  Time time;   ///< For the whole range.
  Time latest; ///< Of any part of it.
  std::array<Link, 2> halves;
  uint64_t identity = newIdentity();
  /// A node that is known to cover this one. After a grid's barrier every block joins nearly the
  /// same two clocks, and only the first has to compare them.
  mutable uint64_t within = 0;

  static uint64_t newIdentity() {
    static std::atomic<uint64_t> last = 0;
    return last.fetch_add(1, std::memory_order_relaxed) + 1;
  }

  /// Takes over what both halves say of all their threads, and drops those that then add nothing.
  void simplify() {
    if (std::ranges::all_of(halves,
                            [&](const Link& half) { return half && half->level + 1 == level; }))
      time = std::max(time, std::min(halves[0]->time, halves[1]->time));
    for (Link& half : halves)
      if (half && half->latest <= time)
        half = nullptr;
  }

  bool holds(uint64_t key) const { return (key ^ first) >> level == 0; }
  unsigned halfOf(uint64_t key) const { return key >> (level - 1) & 1; }
  bool equals(const Node& other) const {
    return level == other.level && time == other.time && halves == other.halves;
  }
};

Clock::Clock(uint64_t first, unsigned level, Time time) {
  if (time != 0)
    root_ = std::make_shared<Node>(first, level, time, time);
}

bool Clock::covers(uint64_t key, Time time) const {
  for (const Node* node = root_.get(); node && node->holds(key) && time < node->latest;
       node = node->halves[node->halfOf(key)].get())
    if (time < node->time)
      return true;
  return false;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a key has bits.
Clock::Link Clock::joined(const Link& a, const Link& b) {
  if (!a || !b || a == b)
    return a ? a : b;
  if (a->level < b->level)
    return joined(b, a);

  if (a->within == b->identity)
    return b;
  if (b->within == a->identity || (a->holds(b->first) && b->latest <= a->time))
    return a;

  Node node{a->first, a->level, a->time, std::max(a->latest, b->latest)};
  if (!a->holds(b->first)) {
    node.level = std::bit_width(a->first ^ b->first);
    node.first = a->first >> node.level << node.level;
    node.time = 0;
    node.halves[node.halfOf(a->first)] = a;
    node.halves[node.halfOf(b->first)] = b;
  } else if (b->level < a->level) {
    node.halves = a->halves;
    Link& half = node.halves[node.halfOf(b->first)];
    half = joined(half, b);
  } else {
    node.time = std::max(a->time, b->time);
    node.halves = {joined(a->halves[0], b->halves[0]), joined(a->halves[1], b->halves[1])};
  }
  node.simplify();
  Link result = node.equals(*a) ? a : node.equals(*b) ? b : std::make_shared<Node>(std::move(node));
  for (const Link* part : {&a, &b})
    if (*part != result)
      (*part)->within = result->identity;
  return result;
}

} // namespace vgpu::vm::check
