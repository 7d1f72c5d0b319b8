// Expected bits are an H100's, as tools/fit/record.py reads them.
#include "tests/vm/harness.h"

#include <catch2/catch_test_macros.hpp>

#include <bit>
#include <cmath>
#include <numeric>

using namespace vgpu::test;
using Bits = std::vector<uint64_t>;

namespace {

Bits resultsOf(const std::string& instruction, const Bits& inputs,
               const vgpu::vm::MachineOptions& machine = {}) {
  const std::string size = instruction.ends_with("64")   ? "64"
                           : instruction.ends_with("16") ? "16"
                                                         : "32";
  return runLanes(".reg .b" + size + " %x;" + instruction + " %x, %x;", {{"%x", inputs}}, machine)
      .u64("%x");
}

/// Of the results for the 65,536 inputs with this high half.
uint32_t checksum(const std::string& instruction, uint64_t high,
                  const vgpu::vm::MachineOptions& machine = {}) {
  Bits inputs(1 << 16);
  std::iota(inputs.begin(), inputs.end(), high << 16);
  uint32_t sum = 0;
  for (uint32_t factor = 1; const uint64_t result : resultsOf(instruction, inputs, machine)) {
    sum += result * factor;
    factor += 2;
  }
  return sum;
}

uint64_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }

Bits divide(const std::string& instruction, const Bits& dividends, const Bits& divisors) {
  return runLanes(".reg .b32 %a, %b;" + instruction + " %a, %a, %b;",
                  {{"%a", dividends}, {"%b", divisors}})
      .u64("%a");
}

} // namespace

TEST_CASE("each target gives the card's bits for whole runs of inputs", "[vm][approx]") {
  const std::map<std::string, std::pair<uint32_t, uint32_t>> sums{
      {"rcp", {0x4f1a7a59, 0x32259106}},  {"rsqrt", {0x47a4a845, 0xa63fab21}},
      {"sqrt", {0x31f9f3f3, 0xc6853ba5}}, {"ex2", {0xe4d3e02c, 0x20ddd6c7}},
      {"lg2", {0x8706955c, 0x1e336ae3}},  {"sin", {0xebfc314a, 0xdc07d938}},
      {"cos", {0x444de905, 0x1e13629a}},  {"tanh", {0x51384d00, 0x3177bf50}}};
  for (const vgpu::vm::Target target : vgpu::vm::supportedTargets()) {
    for (const auto& [name, sum] : sums) {
      CAPTURE(name, target);
      CHECK(checksum(name + ".approx.f32", 0x3f7c, {.target = target}) == sum.first);
      CHECK(checksum(name + ".approx.f32", 0x4049, {.target = target}) == sum.second);
    }
  }
}

TEST_CASE("special arguments leave their neighbours in a warp alone", "[vm][approx]") {
  for (const auto& machine : everyMachine()) {
    CHECK(resultsOf("rcp.approx.ftz.f32", {0x3f9a11c3, 0xc2f71e8b, 0x7e901991, 0x00401e6c},
                    machine) == Bits{0x3f54aef3, 0xbc049994, 0, 0x7f800000});
    CHECK(resultsOf("rsqrt.approx.ftz.f32", {0x40491df3, 0x00800000, 0xbf9a0a43}, machine) ==
          Bits{0x3f1069ab, 0x5f000000, 0x7fffffff});
    CHECK(resultsOf("sqrt.approx.ftz.f32", {0x3f9a11c3, 0x804016ec, 0x7f800000}, machine) ==
          Bits{0x3f8c6e59, 0x80000000, 0x7f800000});
    CHECK(resultsOf("ex2.approx.ftz.f32", {0xbe9a1092, 0xc2fd0b65, 0x430110cc, 0xff800000},
                    machine) == Bits{0x3f4fce4b, 0, 0x7f800000, 0});
    CHECK(resultsOf("lg2.approx.ftz.f32", {0x3f7c386f, 0x3f800000, 0}, machine) ==
          Bits{0xbcafc9d4, 0, 0xff800000});
    CHECK(resultsOf("sin.approx.f32", {0xbf1a0d6a, 0x33800000, 0x471206a5}, machine) ==
          Bits{0xbf10ebee, 0, 0xbf3d27b7});
    CHECK(resultsOf("cos.approx.f32", {0xbf1a0d6a, 0, 0x7f800000}, machine) ==
          Bits{0x3f5307b8, 0x3f800000, 0x7fffffff});
    CHECK(resultsOf("tanh.approx.f32", {0xbc1a0057, 0x00401e6c, 0x41201527}, machine) ==
          Bits{0xbc19ff38, 0x00401e6c, 0x3f800000});
  }
}

TEST_CASE("without .ftz, approximations take and give subnormals", "[vm][approx]") {
  CHECK(resultsOf("rcp.approx.f32", {bitsOf(0x1p-127F), bitsOf(0x1p127F)}) ==
        Bits{bitsOf(0x1p127F), bitsOf(0x1p-127F)});
  CHECK(resultsOf("rsqrt.approx.f32", {bitsOf(0x1p-140F)}) == Bits{bitsOf(0x1p70F)});
  CHECK(resultsOf("sqrt.approx.f32", {bitsOf(0x1p-140F)}) == Bits{bitsOf(0x1p-70F)});
  CHECK(resultsOf("ex2.approx.f32", {bitsOf(-140)}) == Bits{bitsOf(0x1p-140F)});
}

TEST_CASE("the 16-bit approximations give the card's bits for every input", "[vm][approx]") {
  CHECK(checksum("ex2.approx.f16", 0) == 0xd198da7d);
  CHECK(checksum("ex2.approx.ftz.bf16", 0) == 0x981036a3);
  CHECK(checksum("tanh.approx.f16", 0) == 0xde2b8d78);
  CHECK(checksum("tanh.approx.bf16", 0) == 0x90a97232);
  CHECK(resultsOf("ex2.approx.f16x2", {0x4000'bc00}) == Bits{0x4400'3800});
}

TEST_CASE("f64 approximations with .ftz use only the high word", "[vm][approx]") {
  const Bits inputs{0x40091f87'12345678, 0x0123ffde'00000000, 0x00041de6'00000000,
                    0xfff81532'00000000};
  CHECK(resultsOf("rcp.approx.ftz.f64", inputs) ==
        Bits{0x3fd4612d'00000000, 0x7eb999c5'00000000, 0x7ff00000'00000000, 0x7fffffff'00000000});
  CHECK(resultsOf("rsqrt.approx.ftz.f64", inputs) ==
        Bits{0x3fe20eb9'00000000, 0x5f543d24'00000000, 0x7ff00000'00000000, 0x7fffffff'00000000});
  const auto refined = resultsOf("rsqrt.approx.f64", {std::bit_cast<uint64_t>(3.0)});
  CHECK(std::abs(std::bit_cast<double>(refined[0]) - 1 / std::sqrt(3.0)) <= 0x1p-52);
}

TEST_CASE("only div.full copes with a huge divisor", "[vm][approx]") {
  const Bits huge{bitsOf(0x1p127F)};
  CHECK(divide("div.approx.f32", huge, huge) == Bits{0});
  CHECK(divide("div.full.f32", huge, huge) == Bits{bitsOf(1)});
}

TEST_CASE("a division multiplies by the reciprocal, and fuses with a sum", "[vm][approx]") {
  constexpr float divisor = std::bit_cast<float>(0x3f9a11c3),
                  inverse = std::bit_cast<float>(0x3f54aef3);
  const auto lanes = runLanes(R"ptx(
    .reg .b32 %a, %b, %c;
    { .reg .b32 quotient; div.full.f32 quotient, %a, %b; add.f32 %c, quotient, 0fbf800000; }
  )ptx",
                              {{"%a", {bitsOf(divisor)}}, {"%b", {bitsOf(divisor)}}});
  CHECK(lanes.u64("%c") == Bits{bitsOf(std::fma(divisor, inverse, -1.F))});
}

TEST_CASE("the reciprocal of a constant divisor is rounded correctly", "[vm][approx]") {
  int differences = 0;
  for (int divisor = 3; divisor < 100; divisor += 2) {
    const uint64_t bits = bitsOf(static_cast<float>(divisor));
    const auto lanes = runLanes(".reg .b32 %a; { .reg .b32 n; mov.b32 n, " + std::to_string(bits) +
                                    "; div.full.f32 %a, %a, n; }",
                                {{"%a", {bitsOf(1)}}});
    CHECK(lanes.u64("%a") == Bits{bitsOf(1 / static_cast<float>(divisor))});
    differences += lanes.u64("%a") != divide("div.full.f32", {bitsOf(1)}, {bits}) ? 1 : 0;
  }
  CHECK(differences > 0);
}
