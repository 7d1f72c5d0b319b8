#include "tests/vm/warp_support.h"

#include <catch2/catch_test_macros.hpp>

using namespace vgpu::test;

namespace {

const Shape kOneThread{.block = {1, 1, 1}};
const Shape kTwoBlocks{.grid = {2, 1, 1}, .block = {1, 1, 1}, .cluster = {2, 1, 1}};
const Words kInput{1, 2, 3, 4, 5, 6, 7, 8};

/// One thread runs `body`, which leaves its results in the first 8 words of `tile`.
Words tileAfter(const std::string& body) {
  return runKernel(kernelWith("st.shared.v4.b32 [tile], {90, 90, 90, 90};"
                              "st.shared.v4.b32 [tile+16], {90, 90, 90, 90}; fence.proxy.async;" +
                              body + copyTile(false, 32)),
                   kInput, Words(8), kOneThread);
}

/// Each block of a cluster of two runs `body`, with its rank in %r0, and with `gate` waiting for 16
/// bytes. Returns 4 words of each one's `tile`.
Words tilesOfCluster(const std::string& body, const vgpu::vm::MachineOptions& machine) {
  const std::string sync = "barrier.cluster.arrive; barrier.cluster.wait;";
  return runKernel(kernelWith(R"ptx(
    mov.u32 %r0, %cluster_ctarank; mad.wide.u32 %out, %r0, 16, %out;
    st.shared.v4.b32 [tile], {100, 100, 100, 100};
    mbarrier.init.shared.b64 [gate], 1; fence.proxy.async;
    mbarrier.arrive.expect_tx.shared.b64 _, [gate], 16;
    xor.b32 %r1, %r0, 1; mapa.shared::cluster.u32 %r2, %s, %r1;
    mov.u32 %r3, gate; mapa.shared::cluster.u32 %r3, %r3, %r1;
  )ptx" + sync + body + kAwaitGate +
                              copyTile(false, 16) + sync),
                   kInput, Words(8), kTwoBlocks, machine);
}

} // namespace

TEST_CASE("cp.async lands only in the groups that were waited for", "[vm][async]") {
  CHECK(runKernel(kernelWith(R"ptx(
    st.shared.v2.b32 [tile], {90, 90};
    cp.async.ca.shared.global [tile], [%in], 4;      cp.async.commit_group;
    cp.async.ca.shared.global [tile+4], [%in+4], 4;  cp.async.commit_group;
    ld.shared.v2.b32 {%r0, %r1}, [tile]; st.global.v2.b32 [%out], {%r0, %r1};
    cp.async.wait_group 1;
    ld.shared.v2.b32 {%r0, %r1}, [tile]; st.global.v2.b32 [%out+8], {%r0, %r1};
    cp.async.wait_all;
    ld.shared.v2.b32 {%r0, %r1}, [tile]; st.global.v2.b32 [%out+16], {%r0, %r1};
  )ptx"),
                  kInput, Words(6), kOneThread) == Words{90, 90, 1, 90, 1, 2});
}

TEST_CASE("each thread counts its own groups of copies", "[vm][async]") {
  CHECK(runKernel(kernelWith(R"ptx(
    mad.lo.u32 %s, %t, 4, %s; mad.wide.u32 %out, %t, 4, %out; st.shared.b32 [%s], 90;
    cp.async.ca.shared.global [%s], [%in], 4; cp.async.commit_group;
    @%first cp.async.commit_group;
    cp.async.wait_group 1;
    ld.shared.b32 %r0, [%s]; st.global.b32 [%out], %r0;
  )ptx"),
                  kInput, Words(2), {.block = {2, 1, 1}}) == Words{1, 90});
}

TEST_CASE("cp.async fills with zeros, and never reads an ignored source", "[vm][async]") {
  CHECK(tileAfter(R"ptx(
    cp.async.cg.shared.global [tile], [%in+16], 16, 8;
    cp.async.ca.shared.global [tile+16], [%in+4096], 8, %first;
    cp.async.wait_all;
  )ptx") == Words{5, 6, 0, 0, 0, 0, 90, 90});
}

TEST_CASE("cp.async can arrive on an mbarrier", "[vm][async]") {
  CHECK(tileAfter(R"ptx(
    mbarrier.init.shared.b64 [gate], 1;
    cp.async.ca.shared.global [tile], [%in], 8;
    cp.async.mbarrier.arrive.shared.b64 [gate];
    mbarrier.arrive.shared.b64 _, [gate];
  )ptx" + kAwaitGate) == Words{1, 2, 90, 90, 90, 90, 90, 90});
}

TEST_CASE("an mbarrier's phase needs all arrivals and all bytes", "[vm][async]") {
  const auto over = [](int word) {
    return "mbarrier.test_wait.shared.b64 %p, [gate], %x; selp.b32 %r0, 1, 0, %p;"
           "st.shared.b32 [tile+" +
           std::to_string(4 * word) + "], %r0;";
  };
  CHECK(tileAfter("mbarrier.init.shared.b64 [gate], 4;"
                  "mbarrier.arrive.noComplete.shared.b64 %x, [gate], 2;"
                  "mbarrier.pending_count.b64 %r0, %x; st.shared.b32 [tile], %r0;"
                  "mbarrier.arrive.expect_tx.shared.b64 _, [gate], 48;" +
                  over(1) + "mbarrier.arrive_drop.shared.b64 _, [gate];" + over(2) +
                  "mbarrier.complete_tx.shared.b64 [gate], 48;" + over(3) +
                  "mbarrier.arrive.shared.b64 %x, [gate], 2;" + over(4) +
                  "mbarrier.arrive.shared.b64 _, [gate];" + over(5)) ==
        Words{4, 0, 0, 1, 0, 1, 90, 90});
}

TEST_CASE("a warp that waits on an mbarrier gives way to the one that arrives", "[vm][async]") {
  for (const auto& machine : everyMachine())
    CHECK(runKernel(kernelWith(R"ptx(
      @%first mbarrier.init.shared.b64 [gate], 1;
      bar.sync 0;
      setp.eq.u32 %p, %t, 100; @!%p bra wait;
      st.shared.b32 [tile], 42; mbarrier.arrive.shared.b64 _, [gate];
    wait:
    )ptx" + kAwaitGate + "ld.shared.b32 %r0, [tile]; red.global.add.u32 [%out], %r0;"),
                    kInput, Words(1), {.block = {128, 1, 1}}, machine) == Words{42 * 128});
}

TEST_CASE("bulk copies go into shared memory and out again", "[vm][async]") {
  CHECK(runKernel(kernelWith(R"ptx(
    mbarrier.init.shared.b64 [gate], 1; fence.proxy.async;
    mbarrier.arrive.expect_tx.shared.b64 _, [gate], 32;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%in], 32, [gate];
  )ptx" + kAwaitGate + R"ptx(
    cp.async.bulk.global.shared::cta.bulk_group [%out], [tile+16], 16;
    cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%out+16], [tile], 16;
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
  )ptx"),
                  kInput, Words(8, 10), kOneThread) == Words{5, 6, 7, 8, 11, 12, 13, 14});
}

TEST_CASE("copies and stores reach the other blocks of a cluster", "[vm][async]") {
  for (const auto& machine : everyMachine()) {
    CHECK(tilesOfCluster(R"ptx(
      setp.eq.u32 %p, %r0, 1;
      @%p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
          [tile], [%in], 16, [gate], 3;
    )ptx",
                         machine) == Words{1, 2, 3, 4, 1, 2, 3, 4});
    CHECK(tilesOfCluster(R"ptx(
      st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%r2], {%r0, %r1}, [%r3];
      red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%r2+8], %r0, [%r3];
      red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.min.s32 [%r2+12], 7, [%r3];
    )ptx",
                         machine) == Words{1, 0, 101, 7, 0, 1, 100, 7});
  }
}

TEST_CASE("asynchronous instructions fault on bad operands", "[vm][async]") {
  CHECK_THROWS_WITH(tileAfter("cp.async.cg.shared.global [tile], [%in+32], 16;"),
                    ContainsSubstring("out-of-bounds"));
  CHECK_THROWS_WITH(tileAfter("cp.async.cg.shared.global [tile+8], [%in], 16;"),
                    ContainsSubstring("misaligned"));
  CHECK_THROWS_WITH(tileAfter("cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], 48;"),
                    ContainsSubstring("out-of-bounds"));
  CHECK_THROWS_WITH(tileAfter("mov.b32 %r0, 24;"
                              "cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], %r0;"),
                    ContainsSubstring("a multiple of 16 bytes, not 24"));
  CHECK_THROWS_WITH(tileAfter("mbarrier.init.b64 [%out], 1;"),
                    ContainsSubstring("must point into shared memory"));
  CHECK_THROWS_WITH(tileAfter("mbarrier.init.shared.b64 [gate], 2;"
                              "mbarrier.arrive.shared.b64 _, [gate], 3;"),
                    ContainsSubstring("waits for 2 more arrivals, but 3 came"));
  CHECK_THROWS_WITH(tilesOfCluster("cp.async.bulk.shared::cluster.global.multicast::cluster"
                                   ".mbarrier::complete_tx::bytes [tile], [%in], 16, [gate], 4;",
                                   {}),
                    ContainsSubstring("out-of-bounds"));
}

TEST_CASE("asynchronous forms that ptxas rejects are rejected with a reason", "[vm][async]") {
  CHECK_THROWS_WITH(tileAfter("cp.async.cg.shared.global [tile], [%in], 8;"),
                    ContainsSubstring("copies 16 bytes"));
  CHECK_THROWS_WITH(tileAfter("cp.async.ca.shared.global [tile], [%in], 8, 12;"),
                    ContainsSubstring("source size"));
  CHECK_THROWS_WITH(tileAfter("mbarrier.arrive.release.shared.b64 _, [gate];"),
                    ContainsSubstring("give both or neither"));
  CHECK_THROWS_WITH(tileAfter("mbarrier.arrive.shared::cluster.b64 %x, [gate];"),
                    ContainsSubstring("returns no state"));
  CHECK_THROWS_WITH(tileAfter("setmaxnreg.inc.sync.aligned.u32 100;"),
                    ContainsSubstring("a multiple of 8 from 24 to 256"));
}
