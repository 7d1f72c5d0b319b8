#include "vgpu/vgpu.h"

#include <catch2/catch_test_macros.hpp>

namespace vgpu {
namespace {

struct Outcome {
  std::string printed;
  std::string fault; ///< The diagnostic's code.
  std::vector<uint64_t> results;
};

/// Runs the body in one thread. It leaves its results in the registers r0 and r1.
Outcome run(const std::string& body) {
  Outcome outcome;
  const Device device({.output = [&](std::string_view text) { outcome.printed += text; }});
  const Buffer results = device.upload(std::vector<uint64_t>(2));
  const Module module = device.load(R"(
    .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
    .extern .func (.param .b64 block) malloc(.param .b64 size);
    .extern .func free(.param .b64 block);
    .entry k(.param .u64 out) {
      .reg .u64 r<2>, p, q;
      .reg .u32 count;
      mov.u64 r0, 0;
      mov.u64 r1, 0;)" + body + R"(
      ld.param.u64 p, [out];
      st.global.v2.u64 [p], {r0, r1};
    })");
  try {
    module.kernel("k").launch({}, {results});
  } catch (const Error& error) {
    outcome.fault = error.code;
  }
  outcome.results = results.read<uint64_t>();
  return outcome;
}

} // namespace

TEST_CASE("vprintf reads its format and arguments through generic addresses") {
  const Outcome outcome = run(R"(
    .global .b8 format[] = {37, 100, 10, 0};
    .local .u32 argument;
    st.local.u32 [argument], -7;
    cvta.global.u64 p, format;
    cvta.local.u64 q, argument;
    call (count), vprintf, (p, q);
    cvt.u64.u32 r0, count;)");
  CHECK(outcome.printed == "-7\n");
  CHECK(outcome.results[0] == 1);
}

TEST_CASE("a format with no end is a fault") {
  CHECK(run(R"(
    .global .b8 format[] = {65, 66};
    cvta.global.u64 p, format;
    call (count), vprintf, (p, 0);)")
            .fault == "out-of-bounds");
}

TEST_CASE("the heap gives null when it is full, and reuses what is freed") {
  const Outcome outcome = run(R"(
    call (p), malloc, (6000000);
    call (r0), malloc, (6000000);
    call free, (p);
    call free, (0);
    call (p), malloc, (6000000);
    st.u64 [p + 5999992], 42;
    ld.u64 r1, [p + 5999992];)");
  CHECK(outcome.fault.empty());
  CHECK(outcome.results == std::vector<uint64_t>{0, 42});
}

TEST_CASE("misusing a heap block is a fault") {
  for (const std::string misuse :
       {"st.u32 [p + 8], 1;", "call free, (p); call free, (p);", "add.u64 p, p, 4; call free, (p);",
        "st.u32 [p], 1; call free, (p); st.u32 [p], 2;"}) {
    CAPTURE(misuse);
    CHECK(run("call (p), malloc, (8);" + misuse).fault == "out-of-bounds");
  }
}

} // namespace vgpu
