#include "tests/vm/kernel_support.h"

using namespace vgpu;
using namespace vgpu::test;
using vm::FaultKind;

TEST_CASE("a barrier orders a block's shared memory, and each block has its own", "[vm][barrier]") {
  expectEverywhere(kernel(R"ptx(
    .shared .u32 tile[100];
    mov.u32 %r0, tile; mad.lo.u32 %r1, %t, 4, %r0; st.shared.u32 [%r1], %i;
    bar.sync 0;
    mad.lo.s32 %r1, %t, -4, %r0; ld.shared.u32 %r2, [%r1 + 396];
    st.global.u32 [%own], %r2;
  )ptx"),
                   linear(7, 100),
                   tabulate(700, [](uint32_t i) { return i / 100 * 100 + 99 - i % 100; }));
}

TEST_CASE("threads that have exited are not waited for or counted", "[vm][barrier]") {
  expectEverywhere(kernel(R"ptx(
    setp.ge.u32 %p, %t, 40; @%p bra end;
    setp.ge.u32 %q, %t, %c;
    bar.red.popc.u32 %r0, 0, %q;
    st.global.u32 [%own], %r0;
  end:
    mov.b32 %r0, 0;
  )ptx"),
                   linear(3, 96),
                   tabulate(288, [](uint32_t i) { return i % 96 < 40 ? 40 - i / 96 : 0; }));
}

TEST_CASE("a named barrier hands data from one warp to another", "[vm][barrier]") {
  expectEverywhere(kernel(R"ptx(
    .shared .u32 slot;
    setp.ge.u32 %p, %t, 32; @%p bra produce;
    bar.sync 3, 64;
    ld.shared.u32 %r0, [slot]; st.global.u32 [%own], %r0;
    ret;
  produce:
    setp.eq.u32 %p, %t, 63; @%p st.shared.u32 [slot], 42;
    bar.arrive 3, 64;
  )ptx"),
                   linear(2, 64), tabulate(128, [](uint32_t i) { return i % 64 < 32 ? 42 : 0; }));
}

TEST_CASE("a cluster's blocks read each other's shared memory after its barrier", "[vm][barrier]") {
  Shape shape = linear(4, 2);
  shape.cluster = {2, 1, 1};
  expectEverywhere(kernel(R"ptx(
    .shared .u32 slot;
    st.shared.u32 [slot], %c;
    barrier.cluster.arrive; barrier.cluster.wait;
    mov.u32 %r0, slot; mapa.shared::cluster.u32 %r0, %r0, %t;
    ld.shared::cluster.u32 %r1, [%r0]; st.global.u32 [%own], %r1;
    barrier.cluster.arrive; barrier.cluster.wait;
  )ptx"),
                   shape, {0, 1, 0, 1, 2, 3, 2, 3});
}

TEST_CASE("a barrier that can never complete is reported with who waits where", "[vm][barrier]") {
  for (const vm::MachineOptions& machine : everyMachine()) {
    const auto fault = faultOf([&] {
      Rig(machine).run(
          kernel("setp.lt.u32 %p, %t, 32; setp.ge.u32 %q, %c, 2; and.pred %p, %p, %q;\n"
                 "@%p bar.sync 1;\n"
                 "bar.sync 0;"),
          linear(6, 96), {0, 0});
    });
    CHECK(fault.kind == FaultKind::Deadlock);
    CHECK_THAT(fault.what(), ContainsSubstring("32 threads of block (2,0,0) wait at line 3"));
    CHECK_THAT(fault.what(), ContainsSubstring("64 threads of block (2,0,0) wait at line 4"));
  }
}

TEST_CASE("a wait on shared memory that nothing can end is reported", "[vm][barrier]") {
  const auto fault = faultOf([] {
    Rig().run(kernel(R"ptx(.shared .b64 arrivals;
      setp.eq.u32 %p, %t, 0; @%p mbarrier.init.shared.b64 [arrivals], 65; bar.sync 0;
      mbarrier.arrive.shared.b64 %d0, [arrivals];
      spin: mbarrier.try_wait.shared.b64 %p, [arrivals], %d0; @!%p bra spin;)ptx"),
              linear(1, 64), {0, 0});
  });
  CHECK(fault.kind == FaultKind::Deadlock);
  CHECK(fault.ptxLine == 5);
}

TEST_CASE("a long wait that gives up by itself is no deadlock", "[vm][barrier]") {
  Rig rig;
  const uint64_t out = rig.allocate(4);
  rig.run(kernel(R"ptx(.shared .u32 flag;
    mov.b32 %r0, 0;
  spin:
    ld.volatile.shared.u32 %r1, [flag]; add.u32 %r0, %r0, 1;
    setp.eq.u32 %p, %r1, 0; setp.lt.and.u32 %p, %r0, 100000, %p; @%p bra spin;
    st.global.u32 [%a], %r0;)ptx"),
          linear(1, 1), {out, 0});
  CHECK(rig.download(out) == Words{100000});
}

TEST_CASE("half a block faulting does not leave the rest waiting at a barrier", "[vm][barrier]") {
  for (const vm::MachineOptions& machine : everyMachine()) {
    const auto fault = faultOf([&] {
      Rig(machine).run(kernel("setp.ge.u32 %p, %t, 64; @%p st.global.u32 [%b], 1; bar.sync 0;"),
                       linear(4, 128), {0, 0});
    });
    CHECK(fault.kind == FaultKind::OutOfBounds);
    CHECK_THAT(fault.what(), ContainsSubstring("null pointer"));
  }
}
