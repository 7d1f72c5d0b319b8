#include "tests/debug/support.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using Catch::Matchers::ContainsSubstring;
using namespace vgpu;
using namespace vgpu::test;

namespace {

constexpr WarpId kSecond{.warp = 1};

std::string opcodeAt(const PausedLaunch& launch, const WarpId& warp = {}) {
  return launch.state(warp).groups.at(0).location.opcode;
}

} // namespace

TEST_CASE("a step moves one warp by one instruction, and leaves the others") {
  const Rig rig("st.global.u32 [%own], %t;");
  PausedLaunch launch = rig.pause(1, 40);
  CHECK(launch.stop().reason == StopReason::Start);
  CHECK(launch.warps().size() == 2);

  launch.step(kSecond);
  CHECK(launch.step(kSecond).reason == StopReason::Step);
  CHECK(launch.state(kSecond).mask == 0xff);
  CHECK(launch.readRegister("%t", kSecond).lanes == LaneValues{32, 33, 34, 35, 36, 37, 38, 39});
  CHECK(opcodeAt(launch) == "ld.param.u64");

  while (launch.step(kSecond).reason == StopReason::Step) {
  }
  CHECK(launch.stop().reason == StopReason::WarpExited);
  CHECK((rig.words()[39] == 39 && rig.words()[31] == 0));
  launch.finish();
  CHECK(launch.stop().reason == StopReason::End);
  CHECK(rig.words()[31] == 31);
  CHECK_THROWS_WITH(launch.step(), ContainsSubstring("finished"));
}

TEST_CASE("a warp's state shows its lanes part and join") {
  const Rig rig(
      "setp.lt.u32 %p1, %t, 4; fork: @%p1 bra join; neg.s32 %r2, %t; join: not.b32 %r3, %t;");
  PausedLaunch launch = rig.pause(1, 32);
  runTo(launch, "fork");
  launch.step();
  const WarpState parted = launch.state();
  CHECK(parted.mask == 0xfffffff0);
  CHECK(parted.groups.at(1).mask == 0xf);
  CHECK(parted.groups.at(1).location.opcode == "not.b32");
  launch.step();
  CHECK(launch.state().mask == 0xffffffff);
  CHECK(launch.readRegister("%r2").lanes[3] == 0);
  CHECK(launch.readRegister("%r2").lanes[4] == 0xfffffffc);
}

TEST_CASE("a step over a barrier runs the other warps up to it and no further") {
  const Rig rig(R"ptx(.shared .u32 tile[64];
    mov.u32 %r2, tile; mad.lo.u32 %r2, %t, 4, %r2; st.shared.u32 [%r2], %t;
    meet: bar.sync 0; neg.s32 %r3, %t;)ptx");
  PausedLaunch launch = rig.pause(1, 64);
  runTo(launch, "meet");
  CHECK(wordsIn(launch.readVariable("tile"))[63] == 0);
  launch.step();
  CHECK(wordsIn(launch.readVariable("tile"))[63] == 63);
  CHECK((opcodeAt(launch) == "neg.s32" && opcodeAt(launch, kSecond) == "neg.s32"));
  CHECK(wordsIn(launch.readMemory("shared", launch.readRegister("%r2").lanes[5], 8)) ==
        Words{5, 6});
}

TEST_CASE("stepping a later block runs those before it") {
  const Rig rig("st.global.u32 [%own], 9;", 96);
  PausedLaunch launch = rig.pause(3, 32);
  const WarpId last{.block = {2, 0, 0}};
  CHECK_THROWS_WITH(launch.state(last), "block (2,0,0) has not started");
  CHECK(launch.step(last).warp == last);
  CHECK((rig.words()[63] == 9 && rig.words()[64] == 0));
  CHECK(launch.state().live == 0);
  CHECK(launch.stepBack().reason == StopReason::Step);
  CHECK(opcodeAt(launch) == "ret");
  CHECK(rig.words()[32] == 0);
}

TEST_CASE("a fault stops before its instruction, and finishing throws it") {
  const Rig rig("ld.global.u64 %own, [%base+256];");
  PausedLaunch launch = rig.pause(1, 32);
  const Stop stop = launch.resume();
  CHECK(stop.reason == StopReason::Fault);
  CHECK_THAT(stop.message, ContainsSubstring("just past the end of buffer 'data'"));
  CHECK(launch.readRegister("%own").lanes[1] == rig.data.address() + 4);
  launch.stepBack();
  CHECK(launch.step().reason == StopReason::Fault);
  CHECK_THROWS_WITH(launch.finish(), stop.message);
}

TEST_CASE("a deadlock shows who waits where") {
  const Rig rig("shr.u32 %r2, %t, 5; bar.sync %r2, 64;");
  PausedLaunch launch = rig.pause(1, 64);
  CHECK(launch.resume().reason == StopReason::Fault);
  CHECK(launch.state(kSecond).mask == 0);
  CHECK(launch.state(kSecond).groups.at(0).waiting);
  launch.stepBack(kSecond);
  CHECK(!launch.state(kSecond).groups.at(0).waiting);
  CHECK(launch.resume().reason == StopReason::Fault);
}

TEST_CASE("the call stack of a recursive function has every call") {
  const Rig rig(".param .b32 n; st.param.b32 [n], 3; call down, (n);", 64, R"ptx(
    .func down(.param .b32 count) {
      .reg .b32 %n; .reg .pred %more; .param .b32 next;
      ld.param.b32 %n, [count]; setp.ne.u32 %more, %n, 0; sub.u32 %n, %n, 1; st.param.b32 [next], %n;
      @%more call down, (next);
      bottom: ret;
    })ptx");
  PausedLaunch launch = rig.pause(1, 1);
  runTo(launch, "bottom");
  const std::vector<Location> stack = launch.callStack();
  REQUIRE(stack.size() == 5);
  CHECK((stack[3].function == "down" && stack[3].opcode == "call" && stack[4].function == "test"));
  CHECK(launch.evaluate("count") == "0");
}

TEST_CASE("a watchpoint names the thread that wrote, forwards and backwards") {
  const Rig rig("add.u32 %r2, %t, 100; st.global.u32 [%own], %r2;", 128);
  PausedLaunch launch = rig.pause(2, 64);
  launch.addWatchpoint("data[100]");
  const Stop stop = launch.resume();
  CHECK((stop.reason == StopReason::Watchpoint && stop.warp == WarpId{{1, 0, 0}, 1} &&
         stop.lane == 4));
  CHECK_THAT(stop.message, ContainsSubstring("data[100] changes from 0 to 136"));
  CHECK(launch.resume().reason == StopReason::End);
  CHECK(launch.resumeBack().message == stop.message);
  CHECK(opcodeAt(launch, stop.warp) == "st.global.u32");
  CHECK(rig.words()[100] == 0);
  CHECK(launch.resumeBack().reason == StopReason::Start);
  CHECK(rig.words() == Words(128));
}

TEST_CASE("expressions follow C") {
  const Rig rig(".reg .b32 %x; st.global.u32 [%own], %t; mul.f32 %x, 0f3FC00000, 0f40000000; end: "
                "mov.u32 %r2, 0;");
  PausedLaunch launch = rig.pause(1, 32);
  runTo(launch, "end");
  const auto value = [&](const std::string& expression) {
    return launch.evaluate(expression, {}, 5);
  };
  CHECK(value("1 + 2 * 3 << 1") == "14");
  CHECK(value("%t % 3 == 2 && !(threadIdx.x < 5)") == "true");
  CHECK(value("-7 / 2") == "-3");
  CHECK(value("-1 < 1u") == "false");
  CHECK(value("%x / 2") == "1.5");
  CHECK(value("(int)2.75e+1") == "27");
  CHECK(value("data[%t]@3") == "{5, 6, 7}");
  CHECK(value("((unsigned char*)%own)[4]") == "6");
  CHECK(value("&data[9] - data") == "9");
  CHECK(value("0 && 1 / 0") == "false");
  CHECK_THAT(value("%own"), ContainsSubstring("<buffer 'data'+20>"));
  for (const char* wrong :
       {"1 / 0", "data[64]", "*0", "1 +", "(1", "%t = 3", "dta", "%r99", "1.5 & 1", "data@0",
        "%t.x", "12abc", "&%t", "data[0]@99999999999999", ""})
    CHECK_THROWS_AS(value(wrong), Error);
  CHECK_THROWS_AS(value(std::string(100'000, '(')), Error);
}

TEST_CASE("what the launch does not have is refused") {
  const Rig rig("");
  PausedLaunch launch = rig.pause(1, 40);
  CHECK_THROWS_WITH(launch.step({.warp = 2}), "there is no warp 2 in a block of 2 warps");
  CHECK_THROWS_WITH(launch.state({.block = {0, 1, 0}}), ContainsSubstring("no block (0,1,0)"));
  CHECK_THROWS_WITH(launch.callStack(kSecond, 8), "warp 1 has no lane 8");
  CHECK_THROWS_AS(launch.readMemory("global", rig.data.address(), SIZE_MAX), Error);
  CHECK_THROWS_AS(launch.readMemory("shared", 0, 4), Error);
  CHECK_THROWS_AS(launch.readMemory("texture", 0, 4), Error);
  CHECK_THROWS_AS(launch.addBreakpoint("nowhere"), Error);
  CHECK_THROWS_AS(launch.remove(1), Error);
  CHECK_THROWS_AS(PausedLaunch(rig.kernel, {{1}, {2000}}, {rig.data}), Error);
}

TEST_CASE("watch can interrupt a kernel that never ends, which can then be abandoned") {
  const Rig rig("again: bra again;");
  PausedLaunch launch(rig.kernel, {.watch = [](const Progress&) { return false; }}, {rig.data});
  CHECK(launch.resume().reason == StopReason::Interrupted);
  CHECK(opcodeAt(launch) == "bra");
  CHECK_THROWS_AS(launch.finish(), Error);
}

TEST_CASE("a finding stops before the instruction that brings it, and is reported once") {
  unsigned reported = 0;
  const Rig rig(".shared .u32 cell; st.shared.u32 [cell], %t; bar.sync 0; st.global.u32 [%own], 1;",
                64, "", {.check = true, .onFinding = [&](const Finding&) { ++reported; }});
  PausedLaunch launch = rig.pause(1, 64);
  const Stop stop = launch.resume();
  REQUIRE(stop.reason == StopReason::Finding);
  CHECK_THAT(stop.message, ContainsSubstring("[race]"));
  CHECK(opcodeAt(launch, stop.warp) == "st.shared.u32");
  CHECK(launch.resume().reason == StopReason::End);
  CHECK(launch.resumeBack().reason == StopReason::Finding);
  launch.finish();
  CHECK(reported == 1);
}

TEST_CASE("a launch with a seeded schedule cannot be paused") {
  const Rig rig("", 64, "", {.schedule = 1});
  CHECK_THROWS_WITH(rig.pause(1, 1), ContainsSubstring("seeded schedule"));
}
