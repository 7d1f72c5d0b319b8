#include "runtime/stream_order.h"
#include "vgpu/vgpu.h"

#include <catch2/catch_test_macros.hpp>

using namespace vgpu;

namespace {

constexpr const char* kEveryThreadWrites = R"ptx(.version 8.0
.target sm_90
.address_size 64
.entry overwrite(.param .u64 out) {
  .reg .u64 %address;
  .reg .u32 %thread;
  ld.param.u64 %address, [out];
  mov.u32 %thread, %tid.x;
  st.global.u32 [%address+8], %thread;
})ptx";

} // namespace

TEST_CASE("findings reach the caller as data, once for each bug", "[runtime][check]") {
  unsigned calls = 0;
  const Device device({.analysis = {.check = true, .onFinding = [&](const Finding&) { ++calls; }}});
  const Kernel kernel = device.load(kEveryThreadWrites).kernel("overwrite");
  const Buffer out = device.allocate(16, "out");

  kernel.launch({.block = {1}}, {out});
  CHECK(device.findings().empty());
  kernel.launch({.block = {64}}, {out});
  kernel.launch({.block = {64}}, {out});

  REQUIRE(device.findings().size() == 1);
  const Finding finding = device.findings().front();
  CHECK(calls == 1);
  CHECK(finding.kind == "race");
  CHECK(finding.space == "global");
  CHECK(finding.variable == "buffer 'out'");
  CHECK(finding.offset == 8);
  CHECK(finding.site.ptxLine == 9);
  CHECK(finding.site.thread != finding.related.at(0).thread);
}

TEST_CASE("a bad access is both an error and a finding", "[runtime][check]") {
  const Device device({.analysis = {.check = true}});
  const Kernel kernel = device.load(kEveryThreadWrites).kernel("overwrite");

  CHECK_THROWS_AS(kernel.launch({}, {device.allocate(8)}), Error);
  CHECK(device.findings().at(0).kind == "out-of-bounds");
}

TEST_CASE("clocks stay short though the host never waits for its streams", "[check]") {
  vgpu::rt::StreamOrder order;
  for (uint64_t stream = 0; stream < 1000; ++stream)
    order.advance(stream, order.openTrack(), {});
  CHECK(order.tracks() == 256);
}
