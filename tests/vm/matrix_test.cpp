#include "tests/vm/warp_support.h"
#include "vm/numerics/formats.h"
#include "vm/numerics/tensor_core.h"

#include <catch2/catch_test_macros.hpp>
#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/CRC.h>

#include <random>

using namespace vgpu;
using namespace vgpu::test;
using vm::toBits;

namespace {

uint32_t half(float value) { return toBits(vm::fromFloat<vm::Half>(value)); }

/// One element of an m16n8k16 product of f16. The factors beyond those given are zero.
uint32_t dot(std::vector<float> a, std::vector<float> b, float c) {
  a.resize(8);
  b.resize(8);
  const auto pairs = [](const std::vector<float>& factors) {
    return tabulate<uint64_t>(32, [&](unsigned lane) {
      return half(factors[lane % 4 * 2]) | half(factors[lane % 4 * 2 + 1]) << 16;
    });
  };
  return runLanes(
             R"ptx(
    .reg .b32 %a, %b, %zero, %c, %d<4>;
    mov.b32 %zero, 0;
    mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
        {%d0, %d1, %d2, %d3}, {%a, %a, %zero, %zero}, {%b, %zero}, {%c, %c, %c, %c};
  )ptx",
             {{"%a", pairs(a)}, {"%b", pairs(b)}, {"%c", std::vector<uint64_t>(32, toBits(c))}})
      .u32("%d0")[0];
}

/// Random words. The masks keep floating-point elements finite, and near enough to each other.
struct Bits {
  uint32_t keep = ~0U, set = 0;
};
constexpr Bits kAny, kHalves{0x9fff9fff, 0x20002000}, kBrains{0x83ff83ff, 0x3c003c00},
    kFloats{0x83ffffff, 0x3c000000}, kEighths{0xb7b7b7b7}, kNearLimit{0xffff, 0x7fff0000};

struct Recording {
  std::string instruction, operands;
  Bits factors, sums;
  uint32_t checksum;
};

/// The CRC-32 of the results of a warpgroup. The operands are %r0 to %r15 for sums, %r16 to %r31
/// for factors, %r32 for sparse metadata, and the descriptors %x and %y.
uint32_t checksumOf(const Recording& recording, const vm::MachineOptions& machine,
                    uint64_t descriptor = 0x20'0008'0000) {
  constexpr unsigned kThreads = 128, kTileBytes = 32768, kRegisters = 33, kSums = 16;
  std::mt19937 random(1);
  const auto draw = [&](Bits bits) { return (random() & bits.keep) | bits.set; };
  Words in = tabulate(kTileBytes / 4, [&](unsigned) { return draw(recording.factors); });
  std::string loads, stores;
  for (unsigned index = 0; index < kRegisters; ++index) {
    const std::string name = "%r" + std::to_string(index);
    loads += "ld.global.b32 " + name + ", [%in+" + std::to_string(in.size() * 4) + "];";
    if (index < kSums)
      stores += "st.global.b32 [%out+" + std::to_string(index * kThreads * 4) + "], " + name + ";";
    for (unsigned thread = 0; thread < kThreads; ++thread)
      // The nibbles 4 and 14 are valid metadata for every type.
      in.push_back(index == 32 ? 0x44444444 + draw({0x11111111}) * 10
                               : draw(index < kSums ? recording.sums : recording.factors));
  }
  const Words out = runKernel(
      kernelWith(copyTile(true, kTileBytes) +
                     "mad.wide.u32 %in, %t, 4, %in; mad.wide.u32 %out, %t, 4, %out;" + loads +
                     "bfe.u32 %i, %s, 4, 14; cvt.u64.u32 %x, %i; add.u64 %x, %x, " +
                     std::to_string(descriptor) +
                     "; add.u64 %y, %x, 1024; wgmma.fence.sync.aligned;" + recording.instruction +
                     " " + recording.operands +
                     "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" + stores,
                 kTileBytes),
      in, Words(kSums * kThreads), {.block = {kThreads, 1, 1}}, machine);
  return llvm::crc32({reinterpret_cast<const uint8_t*>(out.data()), out.size() * 4});
}

std::string registers(unsigned first, unsigned count) {
  std::string list = "{%r" + std::to_string(first);
  for (unsigned index = first + 1; index < first + count; ++index)
    list += ", %r" + std::to_string(index);
  return list + "}";
}

std::string fragments(unsigned sums, unsigned a, unsigned b) {
  return registers(0, sums) + ", " + registers(16, a) + ", " + registers(24, b) + ", " +
         registers(0, sums);
}

void checkRecordings(const std::string& opcode, const std::vector<Recording>& recordings) {
  for (Recording recording : recordings) {
    recording.instruction = opcode + recording.instruction;
    for (const vm::Target target : vm::supportedTargets()) {
      CAPTURE(recording.instruction, recording.operands, nameOf(target));
      CHECK(checksumOf(recording, {.target = target}) == recording.checksum);
    }
  }
}

} // namespace

TEST_CASE("terms keep 25 bits below the largest, and are cut toward zero", "[vm][matrix]") {
  const float tiny = 0x1p-13F;
  CHECK(dot({1, -1, tiny}, {1, 1, 0x1p-12F}, 0) == toBits(0x1p-25F));
  CHECK(dot({1, -1, tiny}, {1, 1, tiny}, 0) == 0);
  CHECK(dot({1, -1, -tiny}, {1, 1, 0x1.cp-12F}, 0) == toBits(-0x1p-25F));
  // A product of 2.25 is not normalised, so it costs the others no bit.
  CHECK(dot({1.5, -1.5, tiny}, {1.5, 1.5, 0x1p-12F}, 0) == toBits(0x1p-25F));
}

TEST_CASE("an f32 sum is rounded once, toward zero", "[vm][matrix]") {
  const std::vector<float> small(4, 0x1p-12F), smaller(4, 0x1p-13F);
  CHECK(dot(small, smaller, 1) == toBits(1.0F) + 1);
  CHECK(dot({0x1p-12F}, {0x1.8p-12F}, 1) == toBits(1.0F));
}

TEST_CASE("a product's zeros are positive and its NaNs canonical", "[vm][matrix]") {
  CHECK(dot(std::vector(8, -0.0F), std::vector(8, 1.0F), -0.0F) == 0);
  CHECK(dot({INFINITY, 1}, {-2, 1}, 5) == toBits(-INFINITY));
  CHECK(dot({INFINITY}, {0}, 5) == 0x7fffffff);
  CHECK(dot({INFINITY}, {1}, -INFINITY) == 0x7fffffff);
}

TEST_CASE("every SIMD target accumulates as the scalar definition does", "[vm][matrix]") {
  using ptx::Type;
  using Side = vm::Panel::Side;
  std::mt19937 random(2);
  for (const vm::Target target : vm::supportedTargets())
    for (unsigned round = 0; round < 400; ++round) {
      const Type type = std::array{Type::F16, Type::BF16, Type::TF32, Type::E4M3}[round % 4];
      const Bits bits = std::array{kAny,
                                   kHalves,
                                   kBrains,
                                   kEighths,
                                   Bits{0x87ff87ff, 0x18001800},
                                   Bits{0x00010001, 0x3ffe3ffe},
                                   Bits{0x80038003}}[round % 7];
      const vm::Accumulation how{type == Type::E4M3 ? 13 : 25, round % 3 == 0};
      const Words words =
          tabulate(192, [&](unsigned) { return (random() & bits.keep) | bits.set; });
      const std::array<vm::Tile, 4> tiles{&words[0], &words[32], &words[64], &words[96]};

      const vm::TensorCore& core = vm::tensorCore(target);
      vm::Panel a, b;
      const int least = type == Type::F16 ? -14 : type == Type::E4M3 ? -6 : -126;
      core.unpack(type, least, Side::Left, std::span(tiles).first(2), a);
      core.unpack(type, least, Side::Right, std::span(tiles).last(2), b);
      const size_t count = 64 / vm::elementBits(type);
      const vm::Planes left(a.planes.data(), count), right(b.planes.data(), count);

      vm::SumTile<float> sums;
      const Words expected = tabulate(64, [&](unsigned index) {
        const uint32_t word = words[128 + index], lane = index % 32;
        const float addend =
            how.half ? toFloat(vm::lowOf<vm::Half>(word)) : vm::fromBits<float>(word);
        sums[index / 32][lane] = addend;
        return toBits(accumulateOne(left, right, lane / 4, lane % 4 * 2 + index / 32, how, addend));
      });
      core.accumulate(left, right, how, sums);
      CAPTURE(nameOf(target), round);
      REQUIRE(tabulate(64, [&](unsigned i) { return toBits(sums[i / 32][i % 32]); }) == expected);
    }
}

TEST_CASE("mma gives an H100's bits on random operands", "[vm][matrix]") {
  const std::string full = fragments(4, 4, 2), halves = fragments(2, 4, 2);
  checkRecordings(
      "mma.sync.aligned.",
      {{"m16n8k16.row.col.f32.f16.f16.f32", full, kHalves, kFloats, 0x1d08ce00},
       {"m16n8k16.row.col.f16.f16.f16.f16", halves, kHalves, kHalves, 0xfab6eb8e},
       {"m16n8k16.row.col.f32.bf16.bf16.f32", full, kBrains, kFloats, 0xc174e6e6},
       {"m16n8k16.row.col.f32.bf16.bf16.f32", full, kAny, kAny, 0xae1c691e},
       {"m16n8k8.row.col.f32.tf32.tf32.f32", full, kFloats, kFloats, 0xb691fa4f},
       {"m16n8k32.row.col.f32.e4m3.e5m2.f32", full, kEighths, kFloats, 0x3828284c},
       {"m16n8k32.row.col.f16.e5m2.e4m3.f16", halves, kEighths, kHalves, 0x03861250},
       {"m16n8k32.row.col.satfinite.s32.s8.u8.s32", full, kAny, kNearLimit, 0x946e1ed0},
       {"m16n8k64.row.col.s32.u4.s4.s32", full, kAny, kAny, 0x9d443584},
       {"m16n8k256.row.col.s32.b1.b1.s32.xor.popc", full, kAny, kAny, 0x99a1707d},
       {"m8n8k4.col.row.f32.f16.f16.f32", fragments(8, 2, 2), kHalves, kFloats, 0xc0198ffd},
       {"m8n8k4.row.col.f16.f16.f16.f16", fragments(4, 2, 2), kHalves, kHalves, 0x930abce3}});
}

TEST_CASE("sparse mma gives an H100's bits on random operands", "[vm][matrix]") {
  const std::string small = fragments(4, 2, 2) + ", %r32, ",
                    large = fragments(4, 4, 4) + ", %r32, ";
  checkRecordings(
      "mma.sp::ordered_metadata.sync.aligned.",
      {{"m16n8k16.row.col.f32.f16.f16.f32", small + "3", kHalves, kFloats, 0xa94342cf},
       {"m16n8k32.row.col.f32.f16.f16.f32", large + "1", kAny, kFloats, 0xe11e8922},
       {"m16n8k16.row.col.f32.tf32.tf32.f32", large + "0", kFloats, kFloats, 0x420c0d38},
       {"m16n8k64.row.col.f32.e4m3.e5m2.f32", large + "0", kEighths, kFloats, 0x9b32b714},
       {"m16n8k32.row.col.s32.s8.s8.s32", small + "1", kAny, kAny, 0xc0c56bd3},
       {"m16n8k128.row.col.s32.s4.u4.s32", large + "0", kAny, kAny, 0x5952ee7d}});
}

TEST_CASE("wgmma gives an H100's bits on random operands", "[vm][matrix]") {
  const std::string shared = registers(0, 16) + ", %x, %y, ";
  const std::string held = registers(0, 16) + ", " + registers(16, 4) + ", %y, ";
  checkRecordings(
      "wgmma.mma_async.",
      {{"sync.aligned.m64n32k16.f32.f16.f16", shared + "1, 1, 1, 0, 0", kHalves, kFloats,
        0xa842df40},
       {"sync.aligned.m64n64k16.f16.f16.f16", held + "1, -1, 1, 1", kHalves, kHalves, 0x87c4abcb},
       {"sync.aligned.m64n32k16.f32.bf16.bf16", shared + "0, -1, -1, 1, 0", kBrains, kAny,
        0x813ce5a4},
       {"sync.aligned.m64n32k8.f32.tf32.tf32", held + "1, 1, -1", kFloats, kFloats, 0x51e342ec},
       {"sync.aligned.m64n32k32.f32.e4m3.e5m2", shared + "1, -1, 1", kEighths, kFloats, 0x868c427d},
       {"sync.aligned.m64n64k32.f16.e4m3.e4m3", held + "1, 1, 1", kEighths, kHalves, 0x3ba30f63},
       {"sync.aligned.m64n32k32.s32.u8.s8.satfinite", shared + "1", kAny, kNearLimit, 0xaecfda37},
       {"sync.aligned.m64n32k256.s32.b1.b1.and.popc", held + "1", kAny, kAny, 0x11dba221},
       {"sp.sync.aligned.m64n32k32.f32.f16.f16", shared + "%r32, 1, 1, 1, 1, 1, 1", kHalves,
        kFloats, 0x1c3684ca},
       {"sp.sync.aligned.m64n32k64.f32.e4m3.e4m3", held + "%r32, 0, 1, 1, 1", kEighths, kFloats,
        0xf5af1ac4}});
}

TEST_CASE("wgmma reads each layout of shared memory as an H100 does", "[vm][matrix]") {
  struct Layout {
    uint64_t start, leading, stride, phase, swizzle;
    uint32_t checksum;
  };
  // A runs along K and B across it.
  const Recording product{"wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16",
                          registers(0, 16) + ", %x, %y, 0, 1, 1, 0, 1", kHalves, kFloats};
  for (const auto& [start, leading, stride, phase, swizzle, checksum] :
       std::vector<Layout>{{48, 272, 1040, 0, 0, 0xe26cff47},
                           {32, 2048, 1024, 0, 1, 0x571b6765},
                           {384, 4096, 1024, 3, 1, 0x18a087e6},
                           {32, 2048, 512, 0, 2, 0xb88dd84e},
                           {0, 2048, 256, 0, 3, 0x5c21483b}}) {
    CAPTURE(start, swizzle);
    CHECK(checksumOf(product, {},
                     start >> 4 | leading << 12 | stride << 28 | phase << 49 | swizzle << 62) ==
          checksum);
  }
  CHECK_THROWS_WITH(checksumOf(product, {}, uint64_t{0x400} << 32),
                    ContainsSubstring("out-of-bounds"));
}

TEST_CASE("an f64 product is a chain of multiply-adds in its rounding mode", "[vm][matrix]") {
  const auto first = [](const std::string& rounding) {
    return runLanes(".reg .f64 %a, %c, %d<2>; mov.f64 %a, 0d3E10000000000000; mov.f64 %c, 1.0;"
                    "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64" +
                    rounding + " {%d0, %d1}, {%a}, {%a}, {%c, %c};")
        .u64("%d0")[0];
  };
  CHECK(first("") == toBits(1.0));
  CHECK(first(".rp") == toBits(1.0) + 4);
}

TEST_CASE("wmma multiplies matrices of every shape and layout", "[vm][matrix]") {
  const auto a = [](unsigned row, unsigned k) { return static_cast<float>((row * 3 + k) % 7); };
  const auto b = [](unsigned k, unsigned column) {
    return static_cast<float>((k + column * k) % 11);
  };
  for (const auto& [m, n] : {std::pair{16U, 16U}, {32U, 8U}, {8U, 32U}})
    for (const bool byRows : {true, false}) {
      // A, B and D each fill a corner of a square of 32 by 32.
      const auto at = [&](auto element, unsigned i) {
        return byRows ? element(i / 32, i % 32) : element(i % 32, i / 32);
      };
      const auto d = [&](unsigned row, unsigned column) {
        float sum = 1;
        for (unsigned k = 0; k < 16; ++k)
          sum += a(row, k) * b(k, column);
        return row < m && column < n ? sum : 1;
      };
      const Words in = tabulate(1024, [&](unsigned i) {
        const auto element = [&](unsigned j) { return half(i < 512 ? at(a, j) : at(b, j - 1024)); };
        return element(2 * i) | element(2 * i + 1) << 16;
      });
      const std::string layout = byRows ? ".row" : ".col";
      const std::string tail =
          ".sync.aligned" + layout + ".m" + std::to_string(m) + "n" + std::to_string(n) + "k16";
      const std::string body = "wmma.load.a" + tail + ".f16 " + registers(16, 8) + ", [%in], 32;" +
                               "wmma.load.b" + tail + ".f16 " + registers(24, 8) +
                               ", [%in+2048], 32;" + "wmma.load.c" + tail + ".f32 " +
                               registers(0, 8) + ", [%out], 32;" + "wmma.mma" + layout + tail +
                               ".f32.f32 " + fragments(8, 8, 8) + ";" + "wmma.store.d" + tail +
                               ".f32 [%out], " + registers(0, 8) + ", 32;";
      CAPTURE(tail);
      CHECK(runKernel(kernelWith(body), in, Words(1024, toBits(1.0F))) ==
            tabulate(1024, [&](unsigned i) { return toBits(at(d, i)); }));
    }
}

TEST_CASE("ldmatrix, stmatrix and movmatrix move tiles of 8 by 8", "[vm][matrix]") {
  const auto in = tabulate<uint16_t>(128, [](unsigned i) { return i; });
  const auto through = [&](const std::string& middle) {
    return runKernel(kernelWith(copyTile(true, 256) + "mad.lo.u32 %r9, %t, 16, %s;" + middle +
                                "stmatrix.sync.aligned.m8n8.x2.shared.b16 [%r9], {%r1, %r0};" +
                                copyTile(false, 256)),
                     in, in);
  };
  const auto swappedAndTransposed =
      tabulate<uint16_t>(128, [](unsigned i) { return (i < 64 ? 64 : 0) + i % 8 * 8 + i / 8 % 8; });
  CHECK(through("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r0, %r1}, [%r9];") ==
        swappedAndTransposed);
  CHECK(through("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}, [%r9];"
                "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r0;"
                "movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r1;") == swappedAndTransposed);
  CHECK_THROWS_WITH(through("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}, [%r9+8];"),
                    ContainsSubstring("misaligned"));
}

TEST_CASE("matrix forms that ptxas rejects are rejected with a reason", "[vm][matrix]") {
  const auto run = [](const std::string& line) { runKernel(kernelWith(line), Words(1), Words(1)); };
  const std::string group = "wgmma.mma_async.sync.aligned.m64n16k8.f32.tf32.tf32 ";
  CHECK_THROWS_WITH(run(group + registers(0, 4) + ", %x, %y, 1, 1, 1;"),
                    ContainsSubstring("a list of 8, not of 4"));
  CHECK_THROWS_WITH(run(group + registers(0, 8) + ", %x, %y, 1, 2, 1;"),
                    ContainsSubstring("must be 1 or -1"));
  CHECK_THROWS_WITH(run("mma.sp.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 " + fragments(4, 2, 2) +
                        ", %r32, 2;"),
                    ContainsSubstring("selector must be from 0 to 1"));
}
