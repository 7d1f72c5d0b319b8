#include "tests/vm/scalar_instruction.h"

#include <catch2/catch_test_macros.hpp>

using namespace vgpu;
using test::checkExamples;

constexpr uint64_t kOnes = ~uint64_t{0}, kTop = uint64_t{1} << 63;

TEST_CASE("integer products keep the half that is asked for", "[vm][integer]") {
  checkExamples({
      {"mul.hi.u16 %h0, %h1, %h2", {0xffff, 0xffff}, 0xfffe},
      {"mul.hi.s32 %r0, %r1, %r2", {0xffffffff, 1}, 0xffffffff},
      {"mul.hi.u64 %d0, %d1, %d2", {kOnes, kOnes}, kOnes - 1},
      {"mul.hi.s64 %d0, %d1, %d2", {kTop, 2}, kOnes},
      {"mul.wide.s16 %r0, %h1, %h2", {0x8000, 2}, 0xffff0000},
      {"mad.wide.s32 %d0, %r1, %r2, %d3", {0xffffffff, 3, 10}, 7},
      {"mad.wide.u32 %d0, %r1, %r2, %d3", {0xffffffff, 2, 2}, 0x200000000},
      {"mul24.lo.s32 %r0, %r1, %r2", {0x7f800000, 2}, 0xff000000},
      {"mul24.hi.u32 %r0, %r1, %r2", {0xff010000, 5}, 5},
      {"dp4a.s32.u32 %r0, %r1, %r2, %r3", {0xff010203, 0xff010101, 1000}, 751},
      {"dp2a.hi.s32.s32 %r0, %r1, %r2, %r3", {0xffff0100, 0x02030000, 0}, 766},
  });
}

TEST_CASE("16-bit arithmetic wraps at 16 bits", "[vm][integer]") {
  checkExamples({
      {"add.u16 %h5, %h1, %h2; shr.u16 %h0, %h5, 1", {0xffff, 3}, 1},
      {"add.u16 %h5, %h1, %h2; setp.eq.u16 %p0, %h5, 0", {0xffff, 1}, 1},
      {"not.b16 %h5, %h1; cvt.u32.u16 %r0, %h5", {0x00ff}, 0xff00},
      {"shl.b16 %h5, %h1, 8; mov.b32 %r0, {%h5, %h2}", {0x1234, 0}, 0x3400},
      {"add.u16x2 %r0, %r1, %r2", {0x0001ffff, 0x00010001}, 0x00020000},
      {"min.relu.s16x2 %r0, %r1, %r2", {0x0005ffff, 0x00070001}, 0x00050000},
  });
}

TEST_CASE("saturating integer arithmetic stops at the limits", "[vm][integer]") {
  checkExamples({
      {"add.sat.s32 %r0, %r1, %r2", {0x7fffffff, 1}, 0x7fffffff},
      {"sub.sat.s32 %r0, %r1, %r2", {0, 0x80000000}, 0x7fffffff},
      {"mad.hi.sat.s32 %r0, %r1, %r2, %r3", {0xffffffff, 1, 0x80000000}, 0x80000000},
      {"abs.s32 %r0, %r1", {0x80000000}, 0x80000000},
      {"sad.s32 %r0, %r1, %r2, %r3", {0xfffffffe, 3, 10}, 15},
  });
}

TEST_CASE("division by zero gives all ones, and the least integer over -1 is itself",
          "[vm][integer]") {
  checkExamples({
      {"div.s16 %h0, %h1, %h2", {7, 0}, 0xffff},
      {"div.u32 %r0, %r1, %r2", {7, 0}, 0xffffffff},
      {"rem.s32 %r0, %r1, %r2", {7, 0}, 0xffffffff},
      {"rem.u64 %d0, %d1, %d2", {7, 0}, kOnes},
      {"div.s32 %r0, %r1, %r2", {0x80000000, 0xffffffff}, 0x80000000},
      {"div.s64 %d0, %d1, %d2", {kTop, kOnes}, kTop},
      {"rem.s64 %d0, %d1, %d2", {kTop, kOnes}, 0},
      {"div.u32 %r0, %r1, %r2", {0xfffffffe, 0xffffffff}, 0},
      {"rem.s32 %r0, %r1, %r2", {0xfffffff9, 4}, 0xfffffffd},
  });
}

TEST_CASE("the carry flag links words, and means no borrow after a subtraction", "[vm][integer]") {
  checkExamples({
      {"add.cc.u32 %r1, %r1, %r2; addc.cc.u32 %r3, %r3, 0; addc.u32 %r0, 0, 0",
       {0xffffffff, 1, 0xffffffff},
       1},
      {"sub.cc.u64 %d5, %d1, %d2; subc.u64 %d0, 0, 0", {0, 1}, kOnes},
      {"sub.cc.u32 %r5, %r1, %r2; addc.u32 %r0, 0, 0", {5, 3}, 1},
      {"add.cc.u32 %r5, %r1, %r2; subc.u32 %r0, 0, 0", {5, 3}, 0xffffffff},
      {"mad.lo.cc.u32 %r5, %r1, %r1, %r1; madc.hi.u32 %r0, %r1, %r1, 0", {0xffffffff}, 0xffffffff},
  });
}

TEST_CASE("bfe and bfi stop at the width, with literal operands too", "[vm][bits]") {
  checkExamples({
      {"bfe.u32 %r0, %r1, 0, 32", {0x87654321}, 0x87654321},
      {"bfe.u32 %r0, %r1, 28, 8", {0x87654321}, 8},
      {"bfe.s32 %r0, %r1, 28, 8", {0x87654321}, 0xfffffff8},
      {"bfe.u32 %r0, %r1, 32, 1", {0x87654321}, 0},
      {"bfe.s32 %r0, %r1, 255, 1", {0x87654321}, 0xffffffff},
      {"bfe.s32 %r0, %r1, 31, 0", {0x87654321}, 0},
      {"bfe.s64 %d0, %d1, 64, 64", {kTop}, kOnes},
      {"bfi.b32 %r0, %r1, %r2, 0, 32", {1, 2}, 1},
      {"bfi.b32 %r0, %r1, %r2, 28, 8", {0xff, 0}, 0xf0000000},
      {"bfi.b32 %r0, %r1, %r2, 32, 8", {0xff, 2}, 2},
      {"bfi.b64 %d0, %d1, %d2, 63, 255", {1, 0}, kTop},
  });
}

TEST_CASE("a literal field past 32 bits gives what ptxas makes of it", "[vm][bits]") {
  checkExamples({
      {"bfe.s32 %r0, %r1, 32, 1", {1}, 0xffffffff},
      {"bfe.s32 %r0, %r1, %r2, %r3", {1, 32, 1}, 0},
      {"bfi.b32 %r0, %r1, %r2, 5, 32", {0, 0xffffffff}, 0xffffffff},
      {"bfi.b32 %r0, %r1, %r2, 5, 33", {0, 0xffffffff}, 0xffffffdf},
      {"bfi.b32 %r0, %r1, %r2, 8, 33", {0, 0xffffffff}, 0xff},
      {"bfi.b32 %r0, %r1, %r2, %r3, %r4", {0, 0xffffffff, 5, 32}, 0x1f},
  });
}

TEST_CASE("a field's length is one byte for 32 bits and whole for 64", "[vm][bits]") {
  checkExamples({
      {"bfe.u32 %r0, %r1, %r2, %r3", {0x1234, 0, 256}, 0},
      {"bfe.u64 %d0, %d1, %r2, %r3", {0x1234, 0, 256}, 0x1234},
      {"bfi.b64 %d0, %d1, %d2, %r3, %r4", {1, 2, 0, 256}, 1},
  });
}

TEST_CASE("bits are counted, found and reversed", "[vm][bits]") {
  checkExamples({
      {"popc.b64 %r0, %d1", {kOnes}, 64},
      {"clz.b32 %r0, %r1", {0}, 32},
      {"bfind.s32 %r0, %r1", {0xffffffff}, 0xffffffff},
      {"bfind.s32 %r0, %r1", {0xfffffeff}, 8},
      {"bfind.shiftamt.u64 %r0, %d1", {1}, 63},
      {"brev.b64 %d0, %d1", {0x13}, 0xc800000000000000},
      {"fns.b32 %r0, %r1, 3, 1", {0xaaaaaaaa}, 3},
      {"fns.b32 %r0, %r1, 2, -1", {0xaaaaaaaa}, 1},
      {"fns.b32 %r0, %r1, 2, 0", {0xaaaaaaaa}, 0xffffffff},
      {"szext.wrap.s32 %r0, %r1, 36", {0x18}, 0xfffffff8},
      {"bmsk.clamp.b32 %r0, %r1, %r2", {4, 40}, 0xfffffff0},
  });
}

TEST_CASE("a shift's count is clamped to the width", "[vm][shift]") {
  checkExamples({
      {"shl.b32 %r0, %r1, %r2", {1, 32}, 0},
      {"shl.b64 %d0, %d1, %r2", {1, 0x80000000}, 0},
      {"shr.s16 %h0, %h1, %r2", {0x8000, 16}, 0xffff},
      {"shr.s64 %d0, %d1, %r2", {kTop, 300}, kOnes},
      {"shf.l.clamp.b32 %r0, %r1, %r2, %r3", {1, 2, 33}, 1},
      {"shf.r.wrap.b32 %r0, %r1, %r2, %r3", {2, 1, 33}, 0x80000001},
  });
}

TEST_CASE("prmt picks bytes or their signs", "[vm][shift]") {
  checkExamples({
      {"prmt.b32 %r0, %r1, %r2, 0x8f41", {0x33221100, 0x87665544}, 0x00ff4411},
      {"prmt.b32 %r0, %r1, %r2, %r3", {0x33221100, 0x87665544, 0x8f41}, 0x00ff4411},
      {"prmt.b32.b4e %r0, %r1, %r2, %r3", {0x33221100, 0x77665544, 1}, 0x66770011},
  });
}

TEST_CASE("lop3 looks each bit up in its table", "[vm][logic]") {
  checkExamples({
      {"lop3.b32 %r0, %r1, %r2, %r3, 0x1e", {0xf0, 0xcc, 0xaa}, 0x1e},
      {"lop3.and.b32 _|%p0, %r1, %r2, %r3, 0x80, %p4", {1, 3, 5, 1}, 1},
      {"lop3.or.b32 %r5|%p0, %r1, %r2, %r3, 0x80, !%p4", {1, 2, 4, 1}, 0},
  });
}

TEST_CASE("predicates may be negated where they are read", "[vm][compare]") {
  checkExamples({
      {"selp.b32 %r0, %r1, %r2, !%p3", {10, 20, 1}, 20},
      {"selp.b64 %d0, %d1, %d2, !%p3", {10, 20, 0}, 10},
      {"and.pred %p0, %p1, !%p2", {1, 0}, 1},
      {"setp.lo.xor.u32 %p0, %r1, %r2, !%p3", {1, 0xffffffff, 0}, 0},
  });
}

TEST_CASE("both results of setp see the old value of a predicate that it overwrites",
          "[vm][compare]") {
  checkExamples({{"setp.lt.and.s32 %p3|%p0, %r1, %r2, %p3", {2, 1, 1}, 1}});
}

TEST_CASE("integer conversions cut, extend and saturate", "[vm][convert]") {
  checkExamples({
      {"cvt.u64.s8 %d0, %r1", {0x180}, 0xffffffffffffff80},
      {"cvt.u16.s8 %r0, %r1", {0x80}, 0xff80},
      {"cvt.s32.u32 %d0, %r1", {0x80000000}, 0xffffffff80000000},
      {"cvt.sat.u8.s32 %r0, %r1", {0xffffffff}, 0},
      {"cvt.sat.s32.u64 %r0, %d1", {kOnes}, 0x7fffffff},
      {"cvt.pack.sat.s4.s32.b32 %r0, %r1, %r2, %r3", {100, 0xffffff00, 0xabcdef12}, 0xcdef1278},
  });
}

TEST_CASE("video instructions work on selected bytes and halves", "[vm][video]") {
  checkExamples({
      {"vadd4.u32.u32.u32.sat %r0, %r1, %r2, %r3", {0x01ff80f0, 0x0101800f, 0}, 0x02ffffff},
      {"vabsdiff4.u32.u32.u32.add %r0, %r1, %r2, %r3", {0x01020304, 0x04030201, 100}, 108},
      {"vsub2.s32.s32.s32 %r0.h0, %r1.h01, %r2, %r3", {0x00050000, 7, 0xabcd1234}, 0xabcdfffe},
      {"vset2.s32.u32.lt %r0, %r1, %r2, %r3", {0xffff0002, 0xffff0001, 0}, 0x00010000},
      {"vadd.s32.s32.u32.max %r0, %r1.b1, %r2.h1, %r3", {0xff00, 0x00090000, 3}, 8},
      {"vmad.s32.s32.s32.shr7 %r0, -%r1.h0, %r2.b0, %r3", {0x100, 2, 0}, 0xfffffffc},
  });
}

TEST_CASE("arithmetic that ptxas rejects is rejected", "[vm][integer]") {
  for (const char* instruction :
       {"cvt.sat.s32.s16 %r0, %h1", "bfe.u32 %r0, %r1, 256, 1", "setp.lo.s32 %p0, %r1, %r2",
        "lop3.and.b32 %r0, %r1, %r2, %r3, 1, %p1", "vadd.u32.u32.u32 %r0.b1, %r1, %r2",
        "vadd.u32.u32.u32 %r0, %r1.b4, %r2", "vadd4.u32.u32.u32 %r0.b01, %r1, %r2, %r3",
        "vadd2.u32.u32.u32 %r0, %r1.h0, %r2, %r3", "vmad.s32.s32.s32 %r0, -%r1, %r2, -%r3"}) {
    CAPTURE(instruction);
    CHECK_THROWS_AS(test::evaluate(instruction, {}), ptx::Error);
  }
}
