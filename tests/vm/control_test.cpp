#include "tests/vm/kernel_support.h"

using namespace vgpu;
using namespace vgpu::test;
using vm::FaultKind;

TEST_CASE("lanes that leave a loop at different times keep their own values", "[vm][control]") {
  expectEverywhere(kernel(R"ptx(
    mov.b32 %r0, 0; mov.b32 %r1, 0;
  again:
    setp.ge.u32 %p, %r1, %i;
    @%p bra done;
    add.u32 %r1, %r1, 1; add.u32 %r0, %r0, %r1;
    bra again;
  done:
    st.global.u32 [%own], %r0;
  )ptx"),
                   linear(3, 50), tabulate(150, [](uint32_t i) { return i * (i + 1) / 2; }));
}

TEST_CASE("a warp meets again after a branch, also when its cold side lies last", "[vm][control]") {
  expectEverywhere(kernel(R"ptx(
    setp.lt.u32 %p, %t, 5;
    @%p bra cold;
  joined:
    activemask.b32 %r0;
    st.global.u32 [%own], %r0;
    ret;
  cold:
    st.global.u32 [%own], 7;
    bra joined;
  )ptx"),
                   linear(1, 32), Words(32, 0xffffffff));
}

TEST_CASE("lanes that continue a loop early wait for the rest of the trip", "[vm][control]") {
  expectEverywhere(kernel(R"ptx(
    mov.b32 %r0, 0; mov.b32 %r2, 0;
  again:
    activemask.b32 %r1; popc.b32 %r1, %r1; add.u32 %r2, %r2, %r1;
    add.u32 %r0, %r0, 1;
    setp.eq.u32 %p, %r0, 4; @%p bra done;
    setp.lt.u32 %p, %t, %r0; @%p bra again;
    st.global.u32 [%own], 1;
    bra again;
  done:
    st.global.u32 [%own], %r2;
  )ptx"),
                   linear(1, 32), Words(32, 4 * 32));
}

TEST_CASE("a lane that spins on a lock does not starve the lane that holds it", "[vm][control]") {
  expectEverywhere(kernel(R"ptx(
  spin:
    atom.acquire.gpu.global.cas.b32 %r0, [%b], 0, 1;
    setp.ne.u32 %p, %r0, 0;
    @%p bra spin;
    ld.global.u32 %r1, [%a]; add.u32 %r1, %r1, 1; st.global.u32 [%a], %r1;
    st.release.gpu.global.u32 [%b], 0;
  )ptx"),
                   linear(3, 70), {210});
}

TEST_CASE("blocks that wait for later ones are set aside until those have run", "[vm][control]") {
  expectEverywhere(kernel(R"ptx(
    red.release.gpu.global.add.u32 [%b], 1;
  spin:
    ld.acquire.gpu.global.u32 %r0, [%b];
    setp.lt.u32 %p, %r0, 400;
    @%p bra spin;
    st.global.u32 [%own], %r0;
  )ptx"),
                   linear(10, 40), Words(400, 400));
}

TEST_CASE("each thread recurses to its own depth", "[vm][call]") {
  const std::string fibonacci = R"ptx(
    .func (.reg .b32 out) fib(.reg .b32 n) {
      .reg .b32 m, first; .reg .pred small;
      mov.b32 out, n; setp.lt.u32 small, n, 2; @small ret;
      sub.u32 m, n, 1; call (first), fib, (m);
      sub.u32 m, n, 2; call (out), fib, (m);
      add.u32 out, out, first;
    })ptx";
  expectEverywhere(kernel("call (%r0), fib, (%i); st.global.u32 [%own], %r0;", fibonacci),
                   linear(2, 6), {0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89});
}

TEST_CASE("an indirect call takes each lane to its own function", "[vm][call]") {
  const std::string functions = R"ptx(
    .func (.param .b32 out) ten() { st.param.b32 [out], 10; ret; }
    .func (.param .b32 out) twenty() { st.param.b32 [out], 20; ret; }
    .global .u64 table[3] = {ten, twenty, 5};)ptx";
  const std::string module = kernel(R"ptx(
    mov.u64 %d0, table; mad.wide.u32 %d0, %t, 8, %d0; ld.global.u64 %d0, [%d0];
    .param .b32 result;
    shape: .callprototype (.param .b32 _) _ ();
    call (result), %d0, (), shape;
    ld.param.b32 %r0, [result]; st.global.u32 [%own], %r0;
  )ptx",
                                    functions);
  expectEverywhere(module, linear(2, 2), {10, 20, 10, 20});

  Rig rig;
  const auto fault = faultOf([&] { rig.run(module, linear(1, 3), {rig.allocate(12), 0}); });
  CHECK(fault.kind == FaultKind::BadCall);
  CHECK(fault.thread[0] == 2);
}

TEST_CASE("a constant's address can be passed to a function", "[vm][call]") {
  const std::string before = R"ptx(
    .const .u32 primes[3] = {2, 3, 5};
    .func (.reg .b32 out) read(.reg .b64 at) { ld.u32 out, [at]; })ptx";
  expectEverywhere(kernel(R"ptx(
    cvta.const.u64 %d0, primes; mad.wide.u32 %d0, %t, 4, %d0;
    call (%r0), read, (%d0); st.global.u32 [%own], %r0;
  )ptx",
                          before),
                   linear(1, 3), {2, 3, 5});
}

TEST_CASE("endless recursion overflows the stack", "[vm][call]") {
  Rig rig;
  const auto fault = faultOf(
      [&] { rig.run(kernel("call down;", ".func down() { call down; }"), linear(1, 1), {0, 0}); });
  CHECK(fault.kind == FaultKind::StackOverflow);
}

TEST_CASE("alloca gives each thread memory that outlasts a call", "[vm][call]") {
  expectEverywhere(
      kernel(R"ptx(
    mul.wide.u32 %d0, %t, 8; add.u64 %d0, %d0, 4;
    stacksave.u64 %d2;
    alloca.u64 %d1, %d0, 16;
    st.local.u32 [%d1], %i;
    call scribble;
    ld.local.u32 %r0, [%d1]; st.global.u32 [%own], %r0;
    stackrestore.u64 %d2;
  )ptx",
             ".func scribble() { .local .align 16 .u32 x[4]; st.local.v4.u32 [x], {9, 9, 9, 9}; }"),
      linear(2, 3), {0, 1, 2, 3, 4, 5});
}

TEST_CASE("an unsupported instruction fails only the kernels that use it", "[vm][control]") {
  const std::string other = ".entry other() { .reg .b32 r; .reg .b64 d; "
                            "multimem.ld_reduce.add.u32 r, [d]; }";
  expectEverywhere(kernel("st.global.u32 [%own], 1;") + other, linear(1, 1), {1});
  CHECK_THROWS_WITH(Rig().run(other, {}, {}), ContainsSubstring("multimem"));
}

TEST_CASE("a stopped launch says where its threads were", "[vm][control]") {
  Rig rig;
  vm::Monitor monitor;
  rig.launch.monitor = &monitor;
  const uint64_t flag = rig.allocate(4);
  rig.hostFunctions["stop"] = [&](const vm::HostCall&) { return monitor.stop = true; };
  const auto fault = faultOf([&] {
    rig.run(kernel("call stop;\nforever: bra forever;", ".extern .func stop();"), linear(1, 40),
            {flag, 0});
  });
  CHECK(fault.kind == FaultKind::Stopped);
  CHECK_THAT(fault.what(), ContainsSubstring("40 threads of block (0,0,0) are at line 3"));
}
