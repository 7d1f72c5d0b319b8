#include "tests/vm/scalar_instruction.h"

#include <catch2/catch_test_macros.hpp>
#include <llvm/ADT/ScopeExit.h>

#include <cfenv>

using namespace vgpu;
using test::checkExamples;

TEST_CASE("f32 and 16-bit arithmetic gives the canonical NaN", "[vm][float]") {
  checkExamples({
      {"add.f32 %r0, %r1, %r2", {0xffc00005, 0}, 0x7fffffff},
      {"neg.f32 %r0, %r1", {0x7fc00005}, 0x7fffffff},
      {"sqrt.rn.f32 %r0, %r1", {0xbf800000}, 0x7fffffff},
      {"copysign.f32 %r0, %r1, %r2", {0x80000000, 0x7fc00005}, 0xffc00005},
      {"mul.f16x2 %r0, %r1, %r2", {0x7c003c00, 0x00004000}, 0x7fff4000},
      {"abs.bf16 %h0, %h1", {0xffc5}, 0x7fff},
  });
}

TEST_CASE("f64 arithmetic keeps a NaN's sign and payload", "[vm][float]") {
  constexpr uint64_t signalling = 0xfff0000000000002, quieted = 0xfff8000000000002;
  constexpr uint64_t other = 0x7ff8000000000005;
  checkExamples({
      {"sub.f64 %d0, %d1, %d2", {0, signalling}, quieted},
      {"abs.f64 %d0, %d1", {signalling}, quieted},
      {"mul.f64 %d0, %d1, %d2", {other, signalling}, quieted},
      {"div.rn.f64 %d0, %d1, %d2", {other, signalling}, other},
      {"fma.rn.f64 %d0, %d1, %d2, %d3", {other, 0, signalling}, quieted},
      {"div.rn.f64 %d0, %d1, %d2", {0, 0}, 0xfff8000000000000},
  });
}

TEST_CASE(".ftz flushes what is subnormal at full precision, and keeps the sign", "[vm][float]") {
  checkExamples({
      {"mul.ftz.f32 %r0, %r1, %r2", {0x80800000, 0x3f000000}, 0x80000000},
      {"mul.ftz.f32 %r0, %r1, %r2", {0x00800000, 0x3f7fffff}, 0},
      {"mul.f32 %r0, %r1, %r2", {0x00800000, 0x3f7fffff}, 0x00800000},
      {"mul.ftz.f16 %h0, %h1, %h2", {0x0400, 0x3bff}, 0},
      {"add.ftz.f32 %r0, %r1, %r2", {0x007fffff, 0x007fffff}, 0},
      // Each instruction of a run has its own way with subnormals.
      {"add.f32 %r5, %r1, %r1; mul.rn.ftz.f32 %r6, %r2, %r1; add.f32 %r0, %r5, %r6",
       {3, 0x40000000},
       6},
      {"mul.rn.ftz.f32 %r5, %r1, %r2; add.ftz.f32 %r6, %r5, %r1; sub.f32 %r0, %r6, %r1",
       {3, 0x40000000},
       0x80000003},
      {"setp.eq.ftz.f32 %p0, %r1, %r2", {1, 0x80000002}, 1},
      {"cvt.rpi.ftz.s32.f32 %r0, %r1", {1}, 0},
      {"cvt.rp.ftz.f16.f32 %h0, %r1", {1}, 1},
      {"cvt.rp.ftz.bf16.f32 %h0, %r1", {1}, 0},
  });
}

TEST_CASE("a directed rounding holds for its own instruction only", "[vm][float]") {
  constexpr uint64_t one = 0x3ff0000000000000, three = 0x4008000000000000;
  checkExamples({
      {"div.rp.f64 %d0, %d1, %d2", {one, three}, 0x3fd5555555555556},
      {"div.rp.f64 %d5, %d1, %d2; div.rn.f64 %d0, %d1, %d2", {one, three}, 0x3fd5555555555555},
      {"sub.rm.f32 %r0, %r1, %r1", {0x3f800000}, 0x80000000},
      {"cvt.rz.f32.s32 %r0, %r1", {2147483647}, 0x4effffff},
      {"cvt.rz.f32.s32 %r0, 2147483647", {}, 0x4effffff},
      {"cvt.rm.f64.u64 %d0, %d1", {0}, 0},
  });
}

TEST_CASE("the caller's rounding mode changes no result, and is kept", "[vm][float]") {
  const llvm::scope_exit restore([] { std::fesetround(FE_TONEAREST); });
  std::fesetround(FE_UPWARD);
  checkExamples({
      {"add.f32 %r0, %r1, %r2", {0x3f800000, 1}, 0x3f800000},
      {"add.f32 %r0, 0f3f800000, 0f00000001", {}, 0x3f800000},
      {"cvt.rn.f16.f32 %h0, %r1", {0x32800000}, 0},
      {"cvt.rni.s32.f32 %r0, %r1", {0x40200000}, 2},
      {"div.u32 %r0, %r1, %r2", {0xfffffffe, 0xffffffff}, 0},
  });
  CHECK(std::fegetround() == FE_UPWARD);
}

TEST_CASE(".sat and .relu turn -0 into +0", "[vm][float]") {
  checkExamples({
      {"add.sat.f32 %r0, %r1, %r1", {0x80000000}, 0},
      {"add.sat.f32 %r0, %r1, %r1", {0x7fc00000}, 0},
      {"mul.sat.f16x2 %r0, %r1, %r1", {0x40003800}, 0x3c003400},
      {"fma.rn.relu.bf16x2 %r0, %r1, %r2, %r1", {0x7fc08000, 0x3f803f80}, 0x7fff0000},
  });
}

TEST_CASE("min and max order zeros, and drop a NaN unless told to keep it", "[vm][float]") {
  checkExamples({
      {"min.f32 %r0, %r1, %r2", {0, 0x80000000}, 0x80000000},
      {"max.f16x2 %r0, %r1, %r2", {0x7e008000, 0xbc000000}, 0xbc000000},
      {"max.NaN.f32 %r0, %r1, %r2", {0x3f800000, 0xffc00000}, 0x7fffffff},
      {"max.xorsign.abs.f32 %r0, %r1, %r2", {0xbf800000, 0x40000000}, 0xc0000000},
  });
}

TEST_CASE("fma.oob gives zero for a factor from outside a tensor", "[vm][float]") {
  checkExamples({
      {"fma.rn.oob.f16 %h0, %h1, %h2, %h3", {0x3c00, 0xfff7, 0x3c00}, 0},
      {"fma.rn.oob.f16 %h0, %h1, %h2, %h3", {0x3c00, 0x3c00, 0x7ff7}, 0x7fff},
  });
}

TEST_CASE("a 16-bit fma rounds once", "[vm][float]") {
  // Each product is a tie, which the least subnormal breaks.
  checkExamples({
      {"fma.rn.f16 %h0, %h1, %h2, %h3", {0x3e00, 0x6403, 0x0001}, 0x6605},
      {"fma.rn.bf16 %h0, %h1, %h2, %h3", {0x3fc0, 0x7003, 0x0001}, 0x7045},
  });
}

TEST_CASE("a product fuses with its sum unless either names a rounding", "[vm][float]") {
  // (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46, which a rounded product loses.
  const std::vector<uint64_t> operands{0x3f800001, 0x3f800002};
  checkExamples({
      {"mul.f32 %r5, %r1, %r1; sub.f32 %r0, %r5, %r2; mov.b32 %r5, 0", operands, 0x28800000},
      {"mul.f32 %r5, %r1, %r1; sub.f32 %r0, %r2, %r5; mov.b32 %r5, 0", operands, 0xa8800000},
      {"mul.rn.f32 %r5, %r1, %r1; sub.f32 %r0, %r5, %r2; mov.b32 %r5, 0", operands, 0},
      {"mul.ftz.f32 %r5, %r1, %r1; sub.f32 %r0, %r5, %r2; mov.b32 %r5, 0", operands, 0},
      {"mul.f32 %r5, %r1, %r1; neg.ftz.f32 %r5, %r5; add.f32 %r0, %r5, %r2; mov.b32 %r5, 0",
       operands, 0},
      {"mul.bf16 %h5, %h1, %h1; sub.bf16 %h0, %h5, %h2; mov.b16 %h5, 0", {0x3f81, 0x3f82}, 0x3880},
  });
}

TEST_CASE("comparisons with a NaN hold only if they are unordered", "[vm][compare]") {
  constexpr uint64_t nan = 0x7fc00000;
  checkExamples({
      {"setp.ne.f32 %p0, %r1, %r2", {nan, 0}, 0},
      {"setp.ltu.f32 %p0, %r1, %r2", {nan, 0}, 1},
      {"set.geu.f32.f32 %r0, %r1, %r2", {nan, 0}, 0x3f800000},
      {"set.lt.u32.f16x2 %r0, %r1, %r2", {0x00007e00, 0x3c003c00}, 0xffff0000},
      {"set.eq.bf16x2.bf16x2 %r0, %r1, %r2", {0x7fc08000, 0x7fc00000}, 0x3f80},
      {"slct.b32.f32 %r0, %r1, %r2, %r3", {10, 20, nan}, 20},
      {"slct.b32.f32 %r0, %r1, %r2, %r3", {10, 20, 0x80000000}, 10},
      {"testp.normal.f32 %p0, %r1", {0}, 1},
  });
}

TEST_CASE("conversions to integers saturate, and a NaN gives zero or the top bit",
          "[vm][convert]") {
  checkExamples({
      {"cvt.rzi.s32.f32 %r0, %r1", {0x4f000000}, 0x7fffffff},
      {"cvt.rni.u32.f32 %r0, %r1", {0xbf800000}, 0},
      {"cvt.rni.s8.f16 %r0, %h1", {0xc100}, 0xfffffffe},
      {"cvt.rzi.s32.f32 %r0, %r1", {0x7fc00000}, 0},
      {"cvt.rzi.u64.f32 %d0, %r1", {0x7fc00000}, 0x8000000000000000},
      {"cvt.rzi.u8.f64 %r0, %d1", {0x7ff8000000000000}, 0x80},
  });
}

TEST_CASE("conversions between floats treat NaNs as the card does", "[vm][convert]") {
  checkExamples({
      {"cvt.f32.f16 %r0, %h1", {0xfc02}, 0x7fffffff},
      {"cvt.f32.bf16 %r0, %h1", {0xff82}, 0xff820000},
      {"cvt.f64.f16 %d0, %h1", {0xfc02}, 0xfff8080000000000},
      {"cvt.f64.f32 %d0, %r1", {0xff800002}, 0xfff8000040000000},
      {"cvt.ftz.f64.f32 %d0, %r1", {0xff800002}, 0x7fffffffe0000000},
      {"cvt.rn.f16.f64 %h0, %d1", {0xfff4000000000000}, 0xff00},
      {"cvt.rn.tf32.f32 %r0, %r1", {0xff800002}, 0x7fffe000},
      {"cvt.rna.tf32.f32 %r0, %r1", {0xff800002}, 0xff800000},
      {"cvt.rna.satfinite.tf32.f32 %r0, %r1", {0x7fc00005}, 0x7fbfe000},
  });
}

TEST_CASE("narrow floats pack with the first operand on top, and can stay finite",
          "[vm][convert]") {
  checkExamples({
      {"cvt.rn.f16x2.f32 %r0, %r1, %r2", {0x3f800000, 0x47800000}, 0x3c007c00},
      {"cvt.rn.satfinite.relu.f16x2.f32 %r0, %r1, %r2", {0xbf800000, 0x7f800000}, 0x7bff},
      {"cvt.rn.satfinite.e4m3x2.f32 %h0, %r1, %r2", {0xff800000, 0xffc00000}, 0xfe7f},
      {"cvt.rn.satfinite.e5m2x2.f16x2 %h0, %r1", {0x7c003c80}, 0x7b3c},
      {"cvt.rn.f16x2.e4m3x2 %r0, %h1", {0x7eff}, 0x5f007fff},
      {"cvt.rna.tf32.f32 %r0, %r1", {0x3f801000}, 0x3f802000},
      {"cvt.rn.tf32.f32 %r0, %r1", {0x3f801000}, 0x3f800000},
  });
}

TEST_CASE("bf16 converts to and from 8-bit integers", "[vm][float]") {
  const auto lanes = test::runLanes(R"ptx(
    .reg .b16 %h, %back; .reg .b8 %byte;
    cvt.rzi.s8.bf16 %byte, %h; cvt.rn.bf16.s8 %back, %byte;
  )ptx",
                                    {{"%h", {0xc020, 0x4400}}}); // -2.5 and 512
  CHECK(lanes.u32("%byte") == std::vector<uint32_t>{0xfe, 0x7f});
  CHECK(lanes.u32("%back") == std::vector<uint32_t>{0xc000, 0x42fe});
}
