// The expected layouts are an H100's.
#include "tests/vm/warp_support.h"
#include "vm/async/tensor_map.h"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <random>

using namespace vgpu::test;
using vgpu::vm::TensorMap;

namespace {

using Elements = std::vector<uint16_t>;
using Sizes = std::vector<uint32_t>;

constexpr uint16_t kUntouched = 0xeeee;
constexpr unsigned kTileElements = 1024, kTensorElements = 4096;

/// A packed tensor of u16. Its `address` is an offset into the test's buffer.
TensorMap mapOf(const Sizes& sizes, const Sizes& box, uint8_t interleave = 0) {
  TensorMap map{.rankLessOne = static_cast<uint32_t>(sizes.size() - 1),
                .element = TensorMap::Element::U16,
                .interleave = interleave};
  uint64_t stride = interleave != 0 ? 16 * interleave : 2;
  for (size_t dimension = 0; dimension < sizes.size(); ++dimension) {
    map.sizesLessOne[dimension] = sizes[dimension] - 1;
    map.strides[dimension] = stride = (stride * sizes[dimension] + 15) / 16 * 16;
  }
  std::ranges::transform(box, map.boxLessOne.begin(), TensorMap::lessOne);
  return map;
}

struct Outcome {
  Elements tile, tensor;
};

/// One thread runs `body` with the map at %y. The tensor's elements count from 1.
Outcome run(TensorMap map, const std::string& body) {
  Rig rig;
  const uint64_t tensor =
      rig.upload(tabulate<uint16_t>(kTensorElements, [](unsigned i) { return i + 1; }));
  map.address += tensor;
  const uint64_t tile = rig.upload(Elements(kTileElements, kUntouched));
  const uint64_t held = rig.upload(std::vector{map});
  rig.run(kernelWith("mov.b64 %y, %in; mov.b64 %in, %out;" + copyTile(true, 2 * kTileElements) +
                         body + copyTile(false, 2 * kTileElements),
                     2 * kTileElements),
          {.block = {1, 1, 1}}, {held, tile});
  return {rig.download<uint16_t>(tile), rig.download<uint16_t>(tensor)};
}

/// It ends only if the copy brings exactly `bytes`.
std::string loading(const std::string& modifiers, const std::string& corner, unsigned bytes,
                    const std::string& offsets = "", const std::string& to = "tile") {
  return "mbarrier.init.shared.b64 [gate], 1; mbarrier.arrive.expect_tx.shared.b64 %x, [gate], " +
         std::to_string(bytes) + "; cp.async.bulk.tensor." + modifiers +
         ".shared::cluster.global.mbarrier::complete_tx::bytes [" + to + "], [%y, " + corner +
         "], [gate]" + offsets + "; mbarrier.try_wait.shared.b64 %p, [gate], %x; @!%p trap;";
}

std::string storing(const std::string& opcode, const std::string& corner) {
  return opcode + ".global.shared::cta.bulk_group [%y, " + corner +
         "], [tile]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
}

/// The first element of each of `count` chunks of 16 bytes.
Elements chunks(const Elements& elements, unsigned count, unsigned first = 0) {
  return tabulate<uint16_t>(count, [&](unsigned chunk) { return elements[(first + chunk) * 8]; });
}

} // namespace

TEST_CASE("a tiled load fills what lies outside the tensor", "[vm][tensor-copy]") {
  TensorMap map = mapOf({61, 20}, {16, 2});
  CHECK(chunks(run(map, loading("2d", "{-8, -1}", 64)).tile, 5) ==
        Elements{0, 0, 0, 1, kUntouched});

  map.element = TensorMap::Element::F16;
  map.fillsWithNan = 1;
  const Elements tile = run(map, loading("2d", "{56, 19}", 64)).tile;
  CHECK(Elements(&tile[3], &tile[7]) == Elements{1276, 1277, 0x7ff7, 0x7ff7});
  CHECK(tile[16] == 0x7ff7);
}

TEST_CASE("element strides skip rows, but not elements of a row", "[vm][tensor-copy]") {
  TensorMap map = mapOf({64, 20}, {16, 5});
  map.stepsLessOne = {2, 1};
  CHECK(chunks(run(map, loading("2d", "{8, 2}", 96)).tile, 6) ==
        Elements{137, 145, 265, 273, 393, 401});
}

TEST_CASE("a swizzle goes by the shared address, and pads short rows", "[vm][tensor-copy]") {
  TensorMap map = mapOf({64, 20}, {32, 3});
  map.swizzle = 2;
  CHECK(chunks(run(map, loading("2d", "{8, 2}", 192, "", "tile+384")).tile, 12, 24) ==
        Elements{161, 153, 145, 137, 225, 217, 209, 201, 265, 273, 281, 289});

  map.boxLessOne[0] = 7;
  const Elements tile = run(map, loading("2d", "{8, 2}", 48)).tile;
  CHECK(Elements{tile[0], tile[8], tile[32], tile[72]} == Elements{137, kUntouched, 201, 265});
}

TEST_CASE("an interleaved box takes one group of channels", "[vm][tensor-copy]") {
  CHECK(chunks(run(mapOf({10, 6, 5}, {8, 3, 2}, 1), loading("3d", "{1, 2, 1}", 256)).tile, 3, 7) ==
        Elements{705, 1129, 1137});
}

TEST_CASE("im2col walks the box of pixels into the next image", "[vm][tensor-copy]") {
  TensorMap map = mapOf({32, 7, 6, 3}, {8, 17});
  map.im2col = 1;
  map.lowerCorner = {1, 0};
  map.upperCorner = {-2, -1};
  const Elements tile = run(map, loading("4d.im2col", "{0, 1, 1, 0}", 272, ", {1, 2}")).tile;
  CHECK(chunks(tile, 8) == Elements{737, 769, 801, 833, 961, 993, 1025, 1057});
  CHECK(chunks(tile, 2, 15) == Elements{0, 1857});
  CHECK_THROWS_WITH(run(map, loading("4d.im2col", "{0, 6, 0, 0}", 272, ", {0, 0}")),
                    ContainsSubstring("first pixel is outside"));
}

TEST_CASE("a store is clipped to the chunks that the tensor touches", "[vm][tensor-copy]") {
  const Elements tensor =
      run(mapOf({61, 20}, {16, 4}), storing("cp.async.bulk.tensor.2d", "{56, 18}")).tensor;
  CHECK(Elements{tensor[1207], tensor[1208], tensor[1215], tensor[1216]} ==
        Elements{1208, kUntouched, kUntouched, 1217});
  CHECK(Elements{tensor[1276], tensor[1336]} == Elements{kUntouched, 1337});
}

TEST_CASE("a store may end where its buffer does", "[vm][tensor-copy]") {
  Rig rig;
  TensorMap map = mapOf({5}, {8});
  map.address = rig.upload(Elements(5, 1));
  rig.run(kernelWith("mov.b64 %y, %in; st.shared.v4.b32 [tile], {0, 0, 0, 0};" +
                     storing("cp.async.bulk.tensor.1d", "{0}")),
          {.block = {1, 1, 1}}, {rig.upload(std::vector{map}), 0});
  CHECK(rig.download<uint16_t>(map.address) == Elements(5, 0));
}

TEST_CASE("a tensor reduction takes its type from the map", "[vm][tensor-copy]") {
  TensorMap map = mapOf({64, 20}, {8, 1});
  const std::string adding = storing("cp.reduce.async.bulk.tensor.2d.add", "{0, 0}");
  CHECK_THROWS_WITH(run(map, adding), ContainsSubstring("does not exist for"));
  map.element = TensorMap::Element::U32;
  CHECK(chunks(run(map, adding).tensor, 3) == Elements{kUntouched + 1, kUntouched + 9, 17});
}

TEST_CASE("a kernel can build a map in shared memory and publish it", "[vm][tensor-copy]") {
  std::string body = "ld.global.b64 %x, [%y];";
  for (unsigned offset = 0; offset < sizeof(TensorMap); offset += 16)
    body += "st.shared.v4.b32 [tile+" + std::to_string(1024 + offset) + "], {0, 0, 0, 0};";
  for (const char* edit :
       {"global_address.b64 [tile+1024], %x", "rank.b32 [tile+1024], 1",
        "elemtype.b32 [tile+1024], 1", "box_dim.b32 [tile+1024], 0, 8",
        "box_dim.b32 [tile+1024], 1, 3", "global_dim.b32 [tile+1024], 0, 16",
        "global_dim.b32 [tile+1024], 1, 4", "global_stride.b64 [tile+1024], 0, 64"})
    body += std::string("tensormap.replace.tile.shared::cta.b1024.") + edit + ";";
  body += "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
          " [%y], [tile+1024], 128;";
  CHECK(chunks(run(mapOf({8}, {8}), body + loading("2d", "{8, 2}", 48)).tile, 3) ==
        Elements{73, 105, 0});
}

TEST_CASE("a copy that the card refuses faults with the reason", "[vm][tensor-copy]") {
  const TensorMap map = mapOf({64, 200}, {16, 2});
  CHECK_THROWS_WITH(run(map, loading("2d", "{3, 0}", 64)),
                    ContainsSubstring("multiple of 16 bytes"));
  CHECK_THROWS_WITH(run(map, loading("1d", "{0}", 64)), ContainsSubstring("its rank is 2, not 1"));
  CHECK_THROWS_WITH(run(map, loading("2d", "{0, 0}", 64, "", "tile+64")),
                    ContainsSubstring("misaligned"));
  CHECK_THROWS_WITH(run(map, loading("2d", "{0, 100}", 64)), ContainsSubstring("out-of-bounds"));
  CHECK_THROWS_WITH(run(map, storing("cp.async.bulk.tensor.2d", "{0, -1}")),
                    ContainsSubstring("negative coordinate"));
}

TEST_CASE("a damaged map faults or stays inside its buffers", "[vm][tensor-copy]") {
  std::mt19937 random(3);
  unsigned faults = 0;
  constexpr unsigned kRounds = 300;
  for (unsigned round = 0; round < kRounds; ++round) {
    TensorMap map = mapOf({16, 6, 5}, {8, 3, 2}, round % 3);
    for (unsigned damage = 0; damage < 4; ++damage)
      std::as_writable_bytes(std::span(&map, 1))[random() % sizeof(map)] =
          std::byte(random() >> (24 + random() % 8));
    try {
      const Outcome outcome = run(map, storing("cp.async.bulk.tensor.3d", "{8, 1, 1}"));
      REQUIRE(outcome.tile == Elements(kTileElements, kUntouched));
    } catch (const vgpu::vm::Fault&) {
      ++faults;
    }
  }
  CHECK(faults > 0);
  CHECK(faults < kRounds);
}
