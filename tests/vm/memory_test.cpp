#include "tests/vm/kernel_support.h"

#include <algorithm>

using namespace vgpu;
using namespace vgpu::test;
using vm::FaultKind;

namespace {

vm::Fault faultIn(const std::string& body, const Shape& shape, size_t bytes,
                  const vm::MachineOptions& machine = {}) {
  Rig rig(machine);
  const uint64_t x = rig.allocate(bytes, "x");
  const uint64_t y = rig.upload(tabulate(4096, [](uint32_t i) { return i * 7 % 4096; }), "y");
  return faultOf([&] { rig.run(kernel(body), shape, {x, y}); });
}

} // namespace

TEST_CASE("an access out of bounds names the kernel, thread, line, buffer and offset",
          "[vm][memory]") {
  const auto fault = faultIn("ld.global.f32 %r0, [%own];", linear(17, 256), 16384);
  CHECK_THAT(fault.what(), ContainsSubstring("test.ptx:2:"));
  CHECK_THAT(fault.what(),
             ContainsSubstring("4-byte global load is out of bounds [out-of-bounds]"));
  CHECK_THAT(fault.what(), ContainsSubstring("in kernel 'k', block (16,0,0), thread (0,0,0)"));
  CHECK_THAT(fault.what(),
             ContainsSubstring("offset 16384 is just past the end of buffer 'x' (16384 bytes)"));
}

TEST_CASE("the lowest block that faults is reported, though a higher one gets there first",
          "[vm][memory]") {
  for (const vm::MachineOptions& machine : everyMachine()) {
    const auto fault = faultIn("setp.ge.u32 %p, %c, 9; @%p st.global.u32 [%a + -4], 1;\n"
                               "setp.eq.u32 %p, %c, 5; @%p st.global.u32 [%a + 2], 1;",
                               linear(300, 32), 64, machine);
    CHECK(fault.kind == FaultKind::Misaligned);
    CHECK(fault.block[0] == 5);
  }
}

TEST_CASE("narrow blocks keep their own threads, and their own faults", "[vm][memory]") {
  // %r1 numbers the threads of a block, and %r2 is the word of each.
  const std::string start = R"ptx(mov.u32 %r0, %tid.y; mad.lo.u32 %r1, %r0, 8, %t;
    mad.lo.u32 %r2, %c, 64, %r1; mad.wide.u32 %d0, %r2, 4, %a;)ptx";
  const Shape shape{.grid = {23, 1, 1}, .block = {8, 8, 1}};
  expectEverywhere(kernel(start + "mad.lo.u32 %r3, %c, 1000, %r1; st.global.u32 [%d0], %r3;"),
                   shape, tabulate(23 * 64, [](uint32_t i) { return i / 64 * 1000 + i % 64; }));

  // Each block from the second on has one bad thread, in an earlier row than its left neighbour.
  for (const vm::MachineOptions& machine : everyMachine()) {
    const auto fault = faultIn(start + R"ptx(mad.lo.u32 %r3, %c, -9, 70; setp.eq.u32 %p, %r1, %r3;
      selp.u64 %d1, 0, %d0, %p; st.global.u32 [%d1], 1;)ptx",
                               shape, 23 * 64 * sizeof(uint32_t), machine);
    CHECK(fault.block == ptx::Extent{1, 0, 0});
    CHECK(fault.thread == ptx::Extent{5, 7, 0});
  }
}

TEST_CASE("one bad lane among irregular addresses is found", "[vm][memory]") {
  // Element 585 of y is 4095, and the last block reads it.
  for (const vm::MachineOptions& machine : everyMachine()) {
    const auto fault = faultIn(R"ptx(mad.wide.u32 %d0, %i, 4, %b; ld.global.u32 %r0, [%d0];
      mul.wide.s32 %d1, %r0, 4; add.s64 %d2, %a, %d1;
      ld.global.u32 %r1, [%d2];
      ld.global.u32 %r2, [%d2 + 4];)ptx",
                               linear(10, 64), 4096 * 4, machine);
    CHECK(fault.ptxLine == 5);
    CHECK(fault.block[0] * 64 + fault.thread[0] == 585);
  }
}

TEST_CASE("every space has its bounds", "[vm][memory]") {
  const auto message = [](const std::string& body) -> std::string {
    return faultIn(body, linear(8, 64), 4096).what();
  };
  CHECK_THAT(message(".shared .u32 tile[64]; mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 4, %r0;"
                     "ld.shared.u32 %r1, [%r0 + 4];"),
             ContainsSubstring("offset 256 is just past the end of shared variable 'tile'"));
  CHECK_THAT(message(".shared .u32 tile[64]; cvta.shared.u64 %d0, tile; st.u32 [%d0 + -4], 0;"),
             ContainsSubstring("4-byte shared store is out of bounds"));
  CHECK_THAT(message(".local .u32 own[4]; st.local.u32 [own + 16], 0;"),
             ContainsSubstring("the thread's local memory"));
  CHECK_THAT(message("ld.const.u32 %r0, [%t];"), ContainsSubstring("constant memory"));
  CHECK_THAT(message("ld.param.u32 %r0, [b + 8];"), ContainsSubstring("the kernel's parameters"));
  CHECK_THAT(message("cvta.param.u64 %d0, a; st.u32 [%d0], 0;"), ContainsSubstring("read-only"));
  CHECK_THAT(message("ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%a + 8];"),
             ContainsSubstring("not aligned to 16 bytes"));
}

TEST_CASE("a vector load may pass the end with elements that are never read", "[vm][memory]") {
  const std::string load = "mad.wide.u32 %d0, %t, 16, %a; "
                           "ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%d0];";
  Rig rig;
  const uint64_t words = rig.upload(Words{0, 1, 2, 3, 4, 5, 6});
  rig.run(kernel(load + "st.global.u32 [%d0], %r2;"), linear(1, 2), {words, 0});
  CHECK(rig.download(words) == Words{2, 1, 2, 3, 6, 5, 6});
  CHECK(faultIn(load + "st.global.u32 [%d0], %r3;", linear(1, 2), 28).thread[0] == 1);
  CHECK(faultIn(load + "st.global.u32 [%d0], %r2;", linear(1, 2), 24).thread[0] == 1);
}

TEST_CASE("idle lanes may point anywhere", "[vm][memory]") {
  expectEverywhere(kernel(R"ptx(
    .shared .u32 tile[64];
    mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 4, %r0; st.shared.u32 [%r0], %i;
    bar.sync 0;
    mov.b32 %r1, 99; setp.ge.u32 %p, %t, 5; @%p ld.shared.u32 %r1, [%r0 + -20];
    setp.lt.u32 %p, %i, 300; @%p st.global.u32 [%own], %r1;
  )ptx"),
                   linear(6, 64),
                   tabulate(300, [](uint32_t i) { return i % 64 < 5 ? 99 : i - 5; }));
}

TEST_CASE("a loaded value does not change when its memory does", "[vm][memory]") {
  expectEverywhere(kernel(R"ptx(
    st.global.u32 [%own], %i;
    ld.global.u32 %r0, [%own];
    st.global.u32 [%own], 1000;
    ld.global.u32 %r1, [%own];
    add.u32 %r2, %r0, %r1; st.global.u32 [%own], %r2;
  )ptx"),
                   linear(4, 64), tabulate(256, [](uint32_t i) { return i + 1000; }));
}

TEST_CASE("an index that wraps round within a warp is extended lane by lane", "[vm][memory]") {
  const auto lanes = runLanes(R"ptx(
    .reg .b32 %t, %low, %high; .reg .b64 %unsigned, %signed; .reg .pred %below;
    mov.u32 %t, %laneid;
    sub.u32 %low, %t, 1; cvt.u64.u32 %unsigned, %low; setp.lt.u32 %below, %low, 2;
    add.s32 %high, %t, 0x7fffffff; mul.wide.s32 %signed, %high, 2;
  )ptx");
  CHECK(lanes.u64("%unsigned")[0] == 0xffffffff);
  CHECK(lanes.u64("%unsigned")[1] == 0);
  CHECK(lanes.u32("%below") == tabulate(32, [](uint32_t i) { return i == 1 || i == 2; }));
  CHECK(lanes.u64("%signed")[0] == 0xfffffffe);
  CHECK(lanes.u64("%signed")[1] == 0xffffffff00000000);
}

TEST_CASE("loads backwards, and of a struct's fields, give each lane its own", "[vm][memory]") {
  for (const vm::MachineOptions& machine : everyMachine()) {
    Rig rig(machine);
    const uint64_t out = rig.allocate(512 * sizeof(uint32_t));
    const uint64_t in = rig.upload(tabulate(3 * 512, [](uint32_t i) { return i * i; }));
    rig.run(kernel(R"ptx(mad.wide.u32 %d0, %i, 12, %b; mad.wide.s32 %d1, %i, -4, %b;
      ld.global.u32 %r0, [%d0]; ld.global.u32 %r1, [%d0 + 4]; ld.global.u32 %r2, [%d0 + 8];
      ld.global.u32 %r3, [%d1 + 2044];
      mad.lo.u32 %r4, %r0, 3, %r1; mad.lo.u32 %r5, %r4, 5, %r2; mad.lo.u32 %r6, %r5, 7, %r3;
      st.global.u32 [%own], %r6;)ptx"),
            linear(8, 64), {out, in});
    CHECK(rig.download(out) == tabulate(512, [](uint32_t i) {
            const auto word = [](uint32_t index) { return index * index; };
            return ((word(3 * i) * 3 + word(3 * i + 1)) * 5 + word(3 * i + 2)) * 7 + word(511 - i);
          }));
  }
}

TEST_CASE("ldu and a pointer parameter with attributes read like any other", "[vm][memory]") {
  Rig rig;
  const uint64_t words = rig.upload(Words{77, 0});
  rig.run(R"ptx(.entry k(.param .u64 .ptr .align 1 p) {
    .reg .b64 a; .reg .b32 v;
    ld.param.u64 a, [p]; ldu.global.u32 v, [a]; st.global.u32 [a + 4], v; })ptx",
          linear(1, 1), {words});
  CHECK(rig.download(words) == Words{77, 77});
}

TEST_CASE("atomics whose order shows take effect block by block, lane by lane", "[vm][atomic]") {
  expectEverywhere(kernel("atom.global.add.u32 %r0, [%b], 1; st.global.u32 [%own], %r0;"),
                   linear(200, 50), tabulate(10000, [](uint32_t i) { return i; }));

  float sum = 0;
  for (uint32_t index = 0; index < 50000; ++index)
    sum += static_cast<float>(index);
  expectEverywhere(kernel(".reg .f32 f; cvt.rn.f32.u32 f, %i; red.global.add.f32 [%a], f;"),
                   linear(500, 100), {std::bit_cast<uint32_t>(sum)});
}

TEST_CASE("atomics that commute lose no update between workers", "[vm][atomic]") {
  expectEverywhere(kernel("and.b32 %r0, %i, 3; mad.wide.u32 %d0, %r0, 4, %a;"
                          "red.global.add.u32 [%d0], 1;"),
                   linear(1000, 100), Words(4, 25000));
}

TEST_CASE("a plain store releases a lock that another block's atom.cas spins on", "[vm][atomic]") {
  expectEverywhere(kernel(R"ptx(
    setp.eq.u32 %p, %c, 1; @%p bra release;
  spin:
    atom.global.cas.b32 %r0, [%a], 5, 6; setp.ne.u32 %p, %r0, 5; @%p bra spin;
    ret;
  release:
    st.global.u32 [%a], 5;
  )ptx"),
                   linear(2, 1), {6});
}

TEST_CASE("a NaN is canonical wherever its bits can be seen", "[vm][float]") {
  for (const vm::MachineOptions& machine : everyMachine()) {
    const auto lanes = runLanes(R"ptx(
      .reg .f32 %x, %out; .reg .b32 %bits;
      { .reg .f32 ya, yb, yc; .reg .pred yp;
        add.rn.f32 ya, %x, %x; mul.rn.f32 yb, ya, %x;
        setp.nan.f32 yp, yb, yb; selp.f32 yc, yb, %x, yp;
        mov.b32 %bits, yc; sub.rn.f32 %out, ya, yb; }
    )ptx",
                                {{"%x", std::vector<uint64_t>(128, 0xffc01234)}}, machine);
    CHECK(lanes.u32("%bits") == Words(128, 0x7fffffff));
    CHECK(lanes.u32("%out") == Words(128, 0x7fffffff));
  }
}
