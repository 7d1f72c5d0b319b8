#include "vgpu/profile.h"

#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <random>
#include <set>

namespace vgpu {
namespace {

using Json = nlohmann::json;

DeviceOptions profiling() { return {.analysis = {.profile = true}}; }

/// `%t` is the thread's number in the grid, `%data` a buffer, and `%tile` 16 KB of shared memory.
std::string kernelWith(const std::string& body) {
  return R"(.version 8.0
    .target sm_90
    .address_size 64
    .visible .entry k(.param .u64 data) {
      .shared .align 16 .b8 tile[16384];
      .reg .b32 %t, %tile, %r<8>;
      .reg .b64 %data, %d<4>;
      .reg .pred %p;
      ld.param.u64 %data, [data];
      mov.u32 %tile, tile;
      mov.u32 %r0, %ctaid.x;
      mov.u32 %r1, %ntid.x;
      mov.u32 %t, %tid.x;
      mad.lo.u32 %t, %r0, %r1, %t;
    )" + body +
         "ret; }";
}

Device run(const std::string& body, const LaunchOptions& shape = {.block = {32}},
           const std::vector<uint32_t>& data = std::vector<uint32_t>(1 << 16),
           const DeviceOptions& options = profiling()) {
  const Device device(options);
  device.load(kernelWith(body)).kernel("k").launch(shape, {device.upload(data)});
  return device;
}

LaunchProfile profileOf(const Device& device) { return launchProfiles(device).at(0); }
Json kernelOf(const Device& device) { return Json::parse(device.report()).at("kernels").at(0); }

std::string sharedLoad(const std::string& type, const std::string& result, unsigned stride) {
  return "mad.lo.u32 %r2, %t, " + std::to_string(stride) + ", %tile; ld.shared." + type + " " +
         result + ", [%r2];";
}

std::string globalLoad(unsigned stride, unsigned offset = 0) {
  return "mad.wide.u32 %d0, %t, " + std::to_string(stride) + ", %data; ld.global.u32 %r3, [%d0+" +
         std::to_string(offset) + "];";
}

TEST_CASE("a shared load takes a wavefront for each word that one bank must deliver") {
  for (const auto& [stride, wavefronts] : {std::pair{0U, 1U}, {4, 1}, {8, 2}, {128, 32}, {132, 1}})
    CHECK(profileOf(run(sharedLoad("u32", "%r3", stride))).counters.at("shared_load_wavefronts") ==
          wavefronts);
}

TEST_CASE("wide shared loads go in groups of lanes, which are twice as large when paired") {
  CHECK(profileOf(run(sharedLoad("u64", "%d0", 8))).counters.at("shared_load_wavefronts") == 2);
  CHECK(profileOf(run(sharedLoad("u64", "%d0", 0))).counters.at("shared_load_wavefronts") == 1);
}

TEST_CASE("a global load takes each sector that it touches") {
  CHECK(profileOf(run(globalLoad(4))).counters.at("global_load_sectors") == 4);
  CHECK(profileOf(run(globalLoad(4, 4))).counters.at("global_load_sectors") == 5);
  CHECK(profileOf(run(globalLoad(64))).counters.at("global_load_sectors") == 32);
}

TEST_CASE("a load that overwrites its own address is counted where it read") {
  const Device device = run("mad.wide.u32 %d0, %t, 8, %data; ld.global.u64 %d0, [%d0];");
  CHECK(profileOf(device).counters.at("global_load_sectors") == 8);
}

TEST_CASE("lanes whose guard is false, and warps with no other, count for nothing") {
  const Device device = run(R"(setp.lt.u32 %p, %t, 40;
    mad.wide.u32 %d0, %t, 4, %data;
    @%p st.global.u32 [%d0], %t;)",
                            {.block = {128}});
  CHECK(profileOf(device).counters.at("global_store_requests") == 2);
  CHECK(profileOf(device).counters.at("global_store_sectors") == 5);
}

TEST_CASE("scattered lanes cost what a plain count of their words and sectors gives") {
  std::mt19937 random(1);
  std::vector<uint32_t> words(4096);
  std::ranges::generate(words, [&] { return random() % 300; });
  uint64_t wavefronts = 0, sectors = 0;
  for (auto warp = words.begin(); warp != words.end(); warp += 32) {
    std::array<std::set<uint32_t>, 32> banks;
    std::set<uint32_t> touched;
    for (const uint32_t word : std::span(warp, 32)) {
      banks[word % 32].insert(word);
      touched.insert(word / 8);
    }
    wavefronts += std::ranges::max(banks, {}, &std::set<uint32_t>::size).size();
    sectors += 4 + touched.size();
  }
  for (const unsigned dispatchWarps : {1, 3, 8}) {
    DeviceOptions options = profiling();
    options.dispatchWarps = dispatchWarps;
    const Device device = run(globalLoad(4) + R"(
      mad.lo.u32 %r2, %r3, 4, %tile;
      st.shared.u32 [%r2], %t;
      mad.wide.u32 %d0, %r3, 4, %data;
      ld.global.u32 %r4, [%d0];)",
                              {.grid = {16}, .block = {256}}, words, options);
    CHECK(profileOf(device).counters.at("shared_store_wavefronts") == wavefronts);
    CHECK(profileOf(device).counters.at("global_load_sectors") == sectors);
  }
}

TEST_CASE("a branch that splits a warp shows in the lanes, the branches and the masks") {
  const Device device = run(R"(setp.lt.u32 %p, %t, 8;
    @%p bra done;
    add.u32 %r2, %t, 1;
    done:)",
                            {.block = {64}});
  const LaunchProfile profile = profileOf(device);
  CHECK(profile.metrics.at("smsp__inst_executed.sum") == 2 * 10);
  CHECK(profile.metrics.at("smsp__thread_inst_executed_per_inst_executed.ratio") == 632.0 / 20);
  CHECK(profile.metrics.at("smsp__sass_average_branch_targets_threads_uniform.pct") == 50);
  const Json steps = kernelOf(device).at("masks").at("steps");
  REQUIRE(steps.size() == 3);
  CHECK(steps[1].at("lanes") == 0xffffff00);
  CHECK(steps[2].at("lanes") == 0xffffffff);
}

TEST_CASE("occupancy names its limit, and counts waves and the tail") {
  const Json occupancy = kernelOf(run("st.shared.u32 [%tile], %t;",
                                      {.grid = {600}, .block = {128}, .sharedBytes = 40'000}))
                             .at("occupancy");
  CHECK(occupancy.at("limiter") == "shared memory");
  CHECK(occupancy.at("blocks_per_sm") == 4);
  CHECK(occupancy.at("theoretical") == 0.25);
  CHECK(occupancy.at("blocks_in_last_wave") == 600 - 4 * 132);
}

TEST_CASE("a sample of blocks gives its own counts, and the whole grid's time") {
  const std::string body = globalLoad(4);
  const LaunchOptions shape{.grid = {256}, .block = {256}};
  DeviceOptions options = profiling();
  options.analysis.blocks = "0-15";
  const LaunchProfile sample = profileOf(run(body, shape, std::vector<uint32_t>(1 << 16), options));
  CHECK(sample.counters.at("global_load_requests") == 16 * 8);
  CHECK(std::abs(sample.estimatedSeconds / profileOf(run(body, shape)).estimatedSeconds - 1) <
        0.01);
}

TEST_CASE("data that overflows the L2 comes from DRAM, and data that fits does not") {
  const auto dramBytes = [](uint32_t megabytes) {
    const std::vector<uint32_t> data(megabytes << 18);
    const Device device = run(globalLoad(64), {.grid = {megabytes * 64}, .block = {256}}, data);
    return profileOf(device).metrics.at("dram__bytes.sum");
  };
  CHECK(dramBytes(8) == 0);
  CHECK(dramBytes(80) == 80 << 20);
}

TEST_CASE("a page stays under 5 MB however long the kernel is") {
  std::string body = "mad.wide.u32 %d0, %t, 4, %data;\n";
  for (unsigned copy = 0; copy < 15'000; ++copy)
    body += "ld.global.u32 %r3, [%d0];\n";
  const std::string report = run(body).report();
  REQUIRE(report.size() > 5'000'000);
  CHECK(htmlReport(report, report).size() < 5'000'000);
}

TEST_CASE("text that is not a report is refused") {
  for (const std::string& text : {std::string("{"), std::string("[]"), std::string(100'000, '['),
                                  std::string(R"({"format": "vgpu-report", "version": 99})")})
    CHECK_THROWS_AS(htmlReport(text), Error);
}

} // namespace
} // namespace vgpu
