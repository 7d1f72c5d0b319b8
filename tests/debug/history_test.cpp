// Going back must give the very state that was there, whatever a kernel has under way.
#include "tests/debug/support.h"

#include <catch2/catch_test_macros.hpp>

#include <random>

using namespace vgpu;
using namespace vgpu::test;

namespace {

constexpr const char* kHostFunctions = R"ptx(
  .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
  .extern .func (.param .b64 block) malloc(.param .b64 size);
  .extern .func free(.param .b64 block);
  .global .b8 dot[2] = {46, 0};
)ptx";

/// At `round` it has lanes in a collective, warps at a barrier, queued copies and local memory.
constexpr const char* kBusyLoop = R"ptx(
  .shared .align 16 .b32 tile[96]; .local .b32 stack[4];
  mov.u32 %r2, tile; mad.lo.u32 %r2, %t, 4, %r2; mov.u32 %r3, 0; mov.u32 %r4, %t;
  again:
  cp.async.ca.shared.global [%r2], [%own], 4;
  and.b32 %r5, %t, 1; setp.eq.u32 %p1, %r5, 0; @%p1 bra round;
  shfl.sync.bfly.b32 %r5, %r4, 1, 31, -1; bra joined;
  round: shfl.sync.bfly.b32 %r5, %r3, 1, 31, -1;
  joined: cp.async.wait_all; bar.sync 0;
  ld.shared.u32 %r6, [%r2]; ld.local.u32 %r7, [stack+4];
  mad.lo.u32 %r4, %r6, 31, %r5; add.u32 %r4, %r4, %r7;
  st.local.u32 [stack+4], %r4; st.global.u32 [%own], %r4;
  add.u32 %r3, %r3, 1; setp.lt.u32 %p2, %r3, 3000; @%p2 bra again;
)ptx";

std::vector<uint64_t> stateOf(const Rig& rig, const PausedLaunch& launch) {
  const Words global = rig.words();
  std::vector<uint64_t> state(global.begin(), global.end());
  for (const WarpId& warp : launch.warps()) {
    for (const LaneGroup& group : launch.state(warp).groups)
      state.insert(state.end(), {warp.block[0], group.mask, group.location.ptxLine, group.waiting});
    if (launch.state(warp).live == 0)
      continue;
    for (const RegisterValue& value : launch.registers(warp))
      state.insert(state.end(), value.lanes.begin(), value.lanes.end());
  }
  return state;
}

/// Visits every stop forwards, then backwards, and compares the end with that of a plain launch.
void checkBothWays(const Rig& rig, const LaunchOptions& shape, const char* label,
                   const char* condition, size_t stops) {
  PausedLaunch launch(rig.kernel, shape, {rig.data});
  launch.addBreakpoint(label, condition);
  std::vector<std::vector<uint64_t>> states;
  while (launch.resume().reason == StopReason::Breakpoint)
    states.push_back(stateOf(rig, launch));
  REQUIRE(states.size() == stops);
  for (; !states.empty(); states.pop_back()) {
    REQUIRE(launch.resumeBack().reason == StopReason::Breakpoint);
    REQUIRE((stateOf(rig, launch) == states.back()));
  }
  CHECK(launch.resumeBack().reason == StopReason::Start);
  const Words zeros(rig.words().size());
  CHECK(rig.words() == zeros);

  launch.finish();
  const Words paused = rig.words();
  rig.data.write(std::as_bytes(std::span(zeros)));
  rig.kernel.launch(shape, {rig.data});
  CHECK(paused == rig.words());
}

} // namespace

TEST_CASE("every earlier state of long blocks comes back") {
  const Rig rig(kBusyLoop, 3 * 96);
  checkBothWays(rig, {{3}, {96}}, "round", "$lane == 0 && $warp == 1 && %r3 % 500 == 7", 18);
}

TEST_CASE("blocks that wait for each other go back together, with their atomics in order") {
  const Rig rig(R"ptx(
    mov.u32 %r2, 0; mov.u32 %r4, 0; setp.eq.u32 %p1, %t, 0;
    again: add.u32 %r2, %r2, 3; @%p1 atom.global.add.u32 %r3, [%base+1020], 1; mad.lo.u32 %r4, %r4, 7, %r3;
    poll: ld.acquire.gpu.global.u32 %r5, [%base+1020]; setp.lt.u32 %p2, %r5, %r2; @%p2 bra poll;
    passed: st.global.u32 [%own], %r4; setp.lt.u32 %p2, %r2, 900; @%p2 bra again;)ptx",
                256);
  checkBothWays(rig, {{3}, {64}}, "passed", "blockIdx.x == 1 && %r2 % 90 == 0", 10);
}

TEST_CASE("a bulk copy that lands long after its instruction is undone") {
  const Rig rig(R"ptx(.shared .align 16 .b32 tile[4];
    st.shared.u32 [tile], 77; fence.proxy.async;
    cp.async.bulk.global.shared::cta.bulk_group [%base], [tile], 16; cp.async.bulk.commit_group;
    mov.u32 %r2, 0;
    again: add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 300000; @%p1 bra again;
    wait: cp.async.bulk.wait_group 0;)ptx");
  checkBothWays(rig, {{1}, {1}}, "wait", "", 1);
}

TEST_CASE("warps that were stepped in any order go back in that order") {
  const Rig rig(kBusyLoop, 96);
  PausedLaunch launch = rig.pause(1, 96);
  std::mt19937 random(1);
  std::vector<std::pair<WarpId, std::vector<RegisterValue>>> steps;
  // Too few for any warp to reach the barrier, which would move the others too.
  while (steps.size() < 30) {
    const WarpId warp{.warp = static_cast<uint32_t>(random() % 3)};
    steps.emplace_back(warp, launch.registers(warp));
    launch.step(warp);
  }
  for (; !steps.empty(); steps.pop_back()) {
    const auto& [warp, before] = steps.back();
    launch.stepBack(warp);
    const std::vector<RegisterValue> now = launch.registers(warp);
    for (size_t index = 0; index < now.size(); ++index)
      REQUIRE(now[index].lanes == before[index].lanes);
  }
}

TEST_CASE("printf, malloc and the wall clock do not happen twice") {
  const Rig rig(R"ptx(.param .b64 a, b, c; .param .b32 count;
    cvta.global.u64 %rd1, dot; st.param.b64 [a], %rd1; st.param.b64 [b], 0; call (count), vprintf, (a, b);
    st.param.b64 [a], 8; call (c), malloc, (a); ld.param.b64 %rd2, [c];
    mov.u64 %rd3, %globaltimer; end: st.u64 [%rd2], %rd3;)ptx",
                64, kHostFunctions);
  PausedLaunch launch = rig.pause(1, 3);
  runTo(launch, "end");
  const std::vector<uint64_t> first = stateOf(rig, launch);
  CHECK(launch.resumeBack().reason == StopReason::Start);
  runTo(launch, "end");
  CHECK((stateOf(rig, launch) == first));
  launch.finish();
  CHECK(rig.printed == "...");
}

TEST_CASE("the past ends at a call of free") {
  const Rig rig(R"ptx(.param .b64 a, c;
    st.param.b64 [a], 8; call (c), malloc, (a); ld.param.b64 %rd2, [c]; st.u32 [%rd2], 1;
    st.param.b64 [a], %rd2; call free, (a); st.global.u32 [%own], 5;)ptx",
                64, kHostFunctions);
  PausedLaunch launch = rig.pause(1, 1);
  CHECK(launch.resume().reason == StopReason::End);
  CHECK(launch.resumeBack().reason == StopReason::Start);
  CHECK(launch.state().groups.at(0).location.opcode == "st.global.u32");
  launch.finish();
  CHECK(rig.words()[0] == 5);
}

TEST_CASE("going back leaves alone what the host has written beside the kernel's bytes") {
  const Rig rig("st.global.u8 [%base], 1;");
  PausedLaunch launch = rig.pause(1, 1);
  launch.resume();
  rig.data.bytes()[1] = std::byte{2};
  launch.resumeBack();
  CHECK(rig.words()[0] == 0x200);
}
