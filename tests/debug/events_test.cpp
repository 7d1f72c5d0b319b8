#include "tests/debug/support.h"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>

using namespace vgpu;
using namespace vgpu::test;

namespace {

template <class Told> std::function<void(const Told&)> into(std::vector<Told>& events) {
  return [&events](const Told& event) { events.push_back(event); };
}

template <class Told> const Told& named(const std::vector<Told>& events, std::string_view opcode) {
  const auto found =
      std::ranges::find(events, opcode, [](const Told& each) { return each.location.opcode; });
  REQUIRE(found != events.end());
  return *found;
}

} // namespace

TEST_CASE("an instruction's event has its sources from before and its results from after") {
  const Rig rig(R"ptx(.reg .b16 %h;
    mov.u32 %r2, 7; setp.lt.u32 %p1, %t, 2;
    @%p1 sub.s32 %r2, %r2, %t;
    cvt.u16.u32 %h, %t; add.u16 %h, %h, 0xffff;)ptx");
  std::vector<InstructionEvent> events;
  const Subscription subscription(rig.device, {.instruction = into(events)});
  rig.launch(1, 4);

  REQUIRE(events.size() == 12);
  const InstructionEvent& sub = named(events, "sub.s32");
  CHECK(sub.kernel == "test");
  CHECK(sub.location.text == "@%p1 sub.s32 %r2, %r2, %t;");
  CHECK(sub.mask == 0b1111);
  CHECK(sub.enabled == 0b11);
  CHECK(sub.sources.at(0).lanes == LaneValues{7, 7, 7, 7});
  CHECK(sub.sources.at(1).name == "%t");
  CHECK(sub.results.at(0).type == "s32");
  CHECK(sub.results.at(0).lanes == LaneValues{7, 6, 7, 7});
  CHECK(named(events, "add.u16").results.at(0).lanes == LaneValues{0xffff, 0, 1, 2});
  CHECK(events.back().location.opcode == "ret");
}

TEST_CASE("a collective's results are told once the lanes that it waits for have come") {
  const Rig rig(R"ptx(setp.eq.u32 %p1, %t, 0; @%p1 bra other;
    shfl.sync.bfly.b32 %r2, %t, 1, 31, 3; bra done;
    other: add.u32 %r3, %t, 40; shfl.sync.bfly.b32 %r2, %r3, 1, 31, 3;
    done:)ptx");
  LaneValues received{};
  const Subscription subscription(rig.device, {.instruction = [&](const InstructionEvent& event) {
                                    if (event.location.opcode.starts_with("shfl"))
                                      received[event.mask >> 1] =
                                          event.results.at(0).lanes[event.mask >> 1];
                                  }});
  rig.launch(1, 2);
  CHECK(received == LaneValues{1, 40});
}

TEST_CASE("a branch's event tells which lanes jump, warp by warp") {
  const Rig rig(
      "setp.ge.u32 %p1, %t, 40; @%p1 bra skip; st.global.u32 [%own], 1;\nskip: mov.u32 %r2, 0;");
  std::vector<BranchEvent> events;
  const Subscription subscription(rig.device, {.branch = into(events)});
  rig.launch(1, 64);

  REQUIRE(events.size() == 2);
  CHECK(!events[0].divergent());
  CHECK(events[1].warp.warp == 1);
  CHECK(events[1].taken == 0xffffff00);
  CHECK(events[1].divergent());
  CHECK(events[1].targetPtxLine == events[1].location.ptxLine + 1);
}

TEST_CASE("a barrier's event has its number and says whether the lanes wait") {
  const Rig rig("setp.lt.u32 %p1, %t, 32; @%p1 bar.arrive 3, 64; @!%p1 bar.sync 3, 64;");
  std::vector<BarrierEvent> events;
  const Subscription subscription(rig.device, {.barrier = into(events)});
  rig.launch(1, 64);

  REQUIRE(events.size() == 2);
  CHECK(named(events, "bar.arrive").barrier == 3);
  CHECK(!named(events, "bar.arrive").waits);
  CHECK(named(events, "bar.sync").waits);
  CHECK(named(events, "bar.sync").warp.warp == 1);
}

TEST_CASE("memory events have addresses and values, with one for each space") {
  const Rig rig(R"ptx(.shared .align 16 .b32 tile[8];
    st.global.u32 [%own], %t; atom.global.add.u32 %r2, [%own], 10; ld.global.v2.u32 {%r3, %r4}, [%base];
    cvta.shared.u64 %rd1, tile; setp.eq.u32 %p1, %t, 0; selp.b64 %rd1, %rd1, %own, %p1; st.u8 [%rd1], 0x1ff;
    mov.u32 %r5, tile; mad.lo.u32 %r5, %t, 4, %r5; cp.async.ca.shared.global [%r5], [%own], 4; cp.async.wait_all;)ptx");
  std::vector<MemoryEvent> events;
  const Subscription subscription(rig.device, {.memory = into(events)});
  rig.launch(1, 2);

  const uint64_t base = rig.data.address();
  CHECK(named(events, "ld.param.u64").space == "param");
  CHECK(named(events, "st.global.u32").addresses == LaneValues{base, base + 4});
  const MemoryEvent& atomic = named(events, "atom.global.add.u32");
  CHECK(atomic.access == AccessKind::Atomic);
  CHECK(atomic.values == std::vector<LaneValues>{{10, 10}});
  CHECK(atomic.previous == std::vector<LaneValues>{{0, 1}});
  CHECK(named(events, "ld.global.v2.u32").values == std::vector<LaneValues>{{10, 10}, {11, 11}});

  const MemoryEvent* generic = &named(events, "st.u8");
  CHECK(
      (generic[0].space == "shared" && generic[0].mask == 1 && generic[0].values.at(0)[0] == 0xff));
  CHECK((generic[1].space == "global" && generic[1].mask == 2));
  REQUIRE(events.size() == 8);
  CHECK((events[6].mask == 3 && events[7].mask == 3 && events[6].space != events[7].space));
}

TEST_CASE("a handler's exception ends the launch, and an ended subscription hears nothing") {
  const Rig rig("st.global.u32 [%own], 1;");
  {
    const Subscription subscription(rig.device, {.memory = [](const MemoryEvent&) { throw 5; }});
    CHECK_THROWS_AS(rig.launch(1, 1), int);
    PausedLaunch paused = rig.pause(1, 1);
    CHECK_THROWS_AS(paused.resume(), int);
    CHECK(rig.words()[0] == 0);
  }
  rig.launch(1, 1);
  CHECK(rig.words()[0] == 1);
}

TEST_CASE("a paused launch tells each event once, as it first happens") {
  const Rig rig("");
  std::vector<InstructionEvent> events;
  const Subscription subscription(rig.device, {.instruction = into(events)});
  PausedLaunch launch = rig.pause(1, 32);
  launch.step();
  CHECK(events.size() == 1);
  launch.stepBack();
  launch.finish();
  CHECK(events.size() == 7);
}
