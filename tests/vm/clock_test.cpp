#include "vm/check/clock.h"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <random>

using namespace vgpu::vm::check;

TEST_CASE("clocks that are joined at random agree with plain vectors", "[vm][check]") {
  constexpr unsigned kThreads = 4 << kBlockLevel;
  struct Pair {
    Clock clock;
    std::vector<Time> times = std::vector<Time>(kThreads);
  };
  std::array<Pair, 4> pairs;
  std::mt19937 random(1);
  for (Time round = 1; round <= 200; ++round) {
    auto& [clock, times] = pairs[random() % pairs.size()];
    const unsigned level = std::array{0U, 0U, 0U, kWarpLevel, kBlockLevel}[random() % 5];
    const unsigned first = random() % kThreads >> level << level;
    const Time time = 1 + random() % round;
    const Pair other = pairs[random() % pairs.size()];
    clock.join(Clock(first, level, time));
    clock.join(other.clock);

    unsigned wrong = 0;
    for (unsigned thread = 0; thread < kThreads; ++thread) {
      const Time added = (thread ^ first) >> level == 0 ? time : 0;
      const Time known = times[thread] = std::max({times[thread], other.times[thread], added});
      wrong += clock.covers(thread, known) || (known > 0 && !clock.covers(thread, known - 1));
    }
    REQUIRE(wrong == 0);
  }
}
