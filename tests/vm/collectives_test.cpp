#include "tests/vm/warp_support.h"

#include <catch2/catch_test_macros.hpp>

using namespace vgpu::test;

namespace {

LaneValues runOnLaneNumbers(const std::string& body, const vgpu::vm::MachineOptions& machine = {}) {
  return runLanes(".reg .b32 %lane, %a, %d; .reg .pred %p, %q; mov.u32 %lane, %laneid;" + body, {},
                  machine);
}

} // namespace

TEST_CASE("a shuffle stays inside its segment and says when it could not", "[vm][collectives]") {
  for (const auto& machine : everyMachine()) {
    const auto down = runOnLaneNumbers("shfl.sync.down.b32 %d|%p, %lane, 3, 0x181f, -1;", machine);
    CHECK(down.u32("%d") == tabulate(32, [](unsigned i) { return i % 8 < 5 ? i + 3 : i; }));
    CHECK(down.u32("%p") == tabulate(32, [](unsigned i) { return i % 8 < 5; }));
    CHECK(runOnLaneNumbers("shfl.sync.up.b32 %d, %lane, 2, 0x1000, -1;", machine).u32("%d") ==
          tabulate(32, [](unsigned i) { return i % 16 < 2 ? i : i - 2; }));
    CHECK(runOnLaneNumbers("shfl.sync.bfly.b32 %lane, %lane, 5, 31, -1;", machine).u32("%lane") ==
          tabulate(32, [](unsigned i) { return i ^ 5; }));
    CHECK(runOnLaneNumbers("shfl.sync.idx.b32 %d, %lane, 37, 0x1c1f, -1;", machine).u32("%d") ==
          tabulate(32, [](unsigned i) { return i / 4 * 4 + 1; }));
  }
}

TEST_CASE("shuffles in two branches meet, each with its own operands", "[vm][collectives]") {
  const auto lanes = runOnLaneNumbers(R"ptx(
    setp.lt.u32 %p, %lane, 16;
    @%p bra low;
    add.u32 %a, %lane, 100;
    shfl.sync.idx.b32 %d, %a, 1, 31, -1;
    bra done;
  low:
    shfl.sync.idx.b32 %d, %lane, 20, 31, -1;
  done:
  )ptx");
  CHECK(lanes.u32("%d") == tabulate(32, [](unsigned i) { return i < 16 ? 120 : 1; }));
}

TEST_CASE("each member mask votes by itself", "[vm][collectives]") {
  const auto lanes = runOnLaneNumbers(R"ptx(
    setp.lt.u32 %p, %lane, 8; selp.b32 %a, 0xff, 0xffffff00, %p;
    setp.lt.u32 %p, %lane, 10;
    vote.sync.ballot.b32 %d, %p, %a;
    vote.sync.all.pred %q, %p, %a;
  )ptx");
  CHECK(lanes.u32("%d") == tabulate(32, [](unsigned i) { return i < 8 ? 0xff : 0x300; }));
  CHECK(lanes.u32("%q") == tabulate(32, [](unsigned i) { return i < 8; }));
}

TEST_CASE("match finds the lanes with the same value", "[vm][collectives]") {
  const auto lanes = runLanes(R"ptx(
    .reg .b64 %a; .reg .b32 %any, %all; .reg .pred %p;
    match.any.sync.b64 %any, %a, 15;
    match.all.sync.b64 %all|%p, %a, 15;
  )ptx",
                              {{"%a", {7, 7 + (1ULL << 40), 7, 9}}});
  CHECK(lanes.u32("%any") == Words{5, 2, 5, 8});
  CHECK(lanes.u32("%all") == Words(4, 0));
  CHECK(lanes.u32("%p") == Words(4, 0));
}

TEST_CASE("redux heeds the sign of its type", "[vm][collectives]") {
  const auto lanes = runLanes(R"ptx(
    .reg .b32 %a, %sum, %signed, %unsigned;
    redux.sync.add.s32 %sum, %a, 7;
    redux.sync.min.s32 %signed, %a, 7;
    redux.sync.min.u32 %unsigned, %a, 7;
  )ptx",
                              {{"%a", {5, 0xfffffffe, 3}}});
  CHECK(lanes.u32("%sum") == Words(3, 6));
  CHECK(lanes.u32("%signed") == Words(3, 0xfffffffe));
  CHECK(lanes.u32("%unsigned") == Words(3, 3));
}

TEST_CASE("elect picks the lowest member", "[vm][collectives]") {
  const auto lanes = runOnLaneNumbers(R"ptx(
    setp.lt.u32 %p, %lane, 5; selp.b32 %a, 0x1f, 0xffffffe0, %p;
    elect.sync %d|%q, %a;
  )ptx");
  CHECK(lanes.u32("%d") == tabulate(32, [](unsigned i) { return i < 5 ? 0 : 5; }));
  CHECK(lanes.u32("%q") == tabulate(32, [](unsigned i) { return i == 0 || i == 5; }));
}
