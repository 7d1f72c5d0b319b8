#include "vm/check/clock.h"

#include <algorithm>
#include <array>
#include <bit>

namespace vgpu::vm::check {

struct Clock::Node {
  uint64_t first;
  unsigned level;
  Time time;   ///< For the whole range.
  Time latest; ///< Of any part of it.
  std::array<Link, 2> halves;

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

  Node node = *a;
  if (!a->holds(b->first)) {
    const unsigned level = std::bit_width(a->first ^ b->first);
    node = {a->first >> level << level, level, 0};
    node.halves[node.halfOf(a->first)] = a;
    node.halves[node.halfOf(b->first)] = b;
  } else if (b->latest <= a->time) {
    return a;
  } else if (b->level < a->level) {
    Link& half = node.halves[node.halfOf(b->first)];
    half = joined(half, b);
  } else {
    node.time = std::max(a->time, b->time);
    for (const unsigned half : {0, 1}) {
      node.halves[half] = joined(a->halves[half], b->halves[half]);
      if (node.halves[half] && node.halves[half]->latest <= node.time)
        node.halves[half] = nullptr;
    }
  }
  node.latest = std::max(a->latest, b->latest);
  return node.equals(*a) ? a : node.equals(*b) ? b : std::make_shared<Node>(std::move(node));
}

} // namespace vgpu::vm::check
