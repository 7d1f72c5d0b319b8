// Expected values were read from an H100, or follow from the manual where they are whole numbers.
#include "frontend/diagnostic.h"
#include "tests/vm/harness.h"
#include "vm/textures/texture.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <bit>

using namespace vgpu;
using Catch::Matchers::ContainsSubstring;
using vm::AddressMode;
using vm::ChannelKind;
using vm::Geometry;
using Floats = std::vector<float>;
using Words = std::vector<uint32_t>;
using Size = std::array<uint32_t, 3>;

namespace {

constexpr vm::TexelFormat kFloat{ChannelKind::Float, 4, 1}, kFloat4{ChannelKind::Float, 4, 4};
constexpr vm::TexelFormat kWord{ChannelKind::Unsigned, 4, 1};
constexpr std::array kClamped{AddressMode::Clamp, AddressMode::Clamp, AddressMode::Clamp};

class TextureRig : public test::Rig {
public:
  explicit TextureRig(vm::Target target = vm::supportedTargets().back()) : Rig({.target = target}) {
    launch.textures = &table;
  }

  template <class T> vm::Level level(const std::vector<T>& texels, const Size& size) {
    const uint64_t pitch = texels.size() * sizeof(T) / size[1] / size[2];
    return {upload(texels), size, pitch, pitch * size[1]};
  }

  /// Each texel holds its x, its y, its z and `number`.
  vm::Level ramp(const Size& size, unsigned number = 0) {
    Floats texels;
    for (uint32_t index = 0; index < size[0] * size[1] * size[2]; ++index) {
      for (const uint32_t part :
           {index % size[0], index / size[0] % size[1], index / size[0] / size[1], number})
        texels.push_back(static_cast<float>(part));
    }
    return level(texels, size);
  }

  uint64_t add(const vm::Texture& texture) {
    return handle = table.insert(std::make_shared<vm::Texture>(texture));
  }

  /// Runs the code with the last handle in `t`, and returns r0 to r3 of each thread.
  template <class T = float>
  std::vector<T> evaluate(const std::string& code, uint32_t threads = 1) {
    const uint64_t out = allocate(16 * threads);
    run(".entry k(.param .u64 handle, .param .u64 out) { .reg .b64 t, at; .reg .b32 i, r<4>;"
        "ld.param.u64 t, [handle]; ld.param.u64 at, [out]; mov.u32 i, %tid.x;"
        "mov.b32 r0, 0; mov.b32 r1, 0; mov.b32 r2, 0; mov.b32 r3, 0;" +
            code + "; mad.wide.u32 at, i, 16, at; st.global.v4.b32 [at], {r0, r1, r2, r3}; }",
        {.block = {threads, 1, 1}}, {handle, out});
    return download<T>(out);
  }

  /// `more` follows the coordinates' bracket.
  template <class T = float>
  std::vector<T> fetch(const std::string& name, const Floats& at, const std::string& more = "") {
    return evaluate<T>(name + " {r0, r1, r2, r3}, [t, " + listOf(at) + "]" + more);
  }

  static std::string listOf(const Floats& values) {
    std::string list;
    for (const float value : values) {
      std::array<char, 16> literal{};
      std::snprintf(literal.data(), literal.size(), "0f%08x", std::bit_cast<uint32_t>(value));
      list += (list.empty() ? "{" : ", ") + std::string(literal.data());
    }
    return list + "}";
  }

  vm::TextureTable table;
  uint64_t handle = 0;
};

/// The bits of a 2 x 2 texture, filtered at these 256ths between its texels.
template <class T>
void checkFilter(ChannelKind kind, const std::vector<T>& texels, float across, float up,
                 uint32_t expected, bool srgb = false) {
  for (const vm::Target target : vm::supportedTargets()) {
    TextureRig rig(target);
    rig.add({Geometry::Plane,
             {kind, sizeof(T), 1},
             {rig.level(texels, {2, 2, 1})},
             {.addressModes = kClamped, .linear = true, .srgb = srgb}});
    CHECK(rig.fetch<uint32_t>("tex.2d.v4.f32.f32", {0.5F + across / 256, 0.5F + up / 256}) ==
          Words{expected, 0, 0, 0});
  }
}

void addMipmap(TextureRig& rig, const vm::Sampling& sampling) {
  vm::Texture texture{Geometry::Plane, kFloat4, {}, sampling};
  for (unsigned number = 0; number < 7; ++number)
    texture.levels.push_back(rig.ramp({64U >> number, 64U >> number, 1}, number));
  rig.add(texture);
}

/// Four by two words, which count up from 10.
uint64_t addSurface(TextureRig& rig) {
  const vm::Level level = rig.level(Words{10, 11, 12, 13, 14, 15, 16, 17}, {4, 2, 1});
  rig.add({Geometry::Plane, kWord, {level}, {}, true});
  return level.address;
}

} // namespace

TEST_CASE("linear filtering has the card's bits in every format", "[vm][texture]") {
  using enum ChannelKind;
  checkFilter<uint32_t>(Float, {0xbd5a50ea, 0x393e396b, 0xc290a49d, 0xb9d34b7a}, 131, 162,
                        0xc1b29f02);
  checkFilter<uint16_t>(Float, {0x350a, 0xb258, 0xb878, 0xae23}, 249, 139, 0xbe136000);
  checkFilter<uint8_t>(Unsigned, {0x31, 0x14, 0xd7, 0xbc}, 211, 185, 0x3f12d193);
  checkFilter<uint8_t>(Signed, {0xd6, 0xef, 0x36, 0x43}, 244, 12, 0xbde4c1ca);
  checkFilter<uint16_t>(Unsigned, {0xbea4, 0xedda, 0xe71b, 0x1b4a}, 150, 159, 0x3f183e98);
  checkFilter<uint16_t>(Signed, {0x79fb, 0xd96b, 0xcc75, 0x36ca}, 229, 174, 0x3e386971);
  checkFilter<uint8_t>(Unsigned, {0x01, 0xda, 0x45, 0x12}, 129, 158, 0x3e1ca000, true);
}

TEST_CASE("the eight weights in a volume are whole 256ths", "[vm][texture]") {
  const Floats weights{34, 36, 46, 48, 19, 20, 26, 27};
  for (size_t corner = 0; corner < weights.size(); ++corner) {
    Floats texels(8);
    texels[corner] = 256;
    TextureRig rig;
    rig.add({Geometry::Volume,
             kFloat,
             {rig.level(texels, {2, 2, 2})},
             {.addressModes = kClamped, .linear = true}});
    CHECK(rig.fetch("tex.3d.v4.f32.f32", {259 / 256.F, 274 / 256.F, 220 / 256.F, 0})[0] ==
          weights[corner]);
  }
}

TEST_CASE("address modes say what lies outside a texture", "[vm][texture]") {
  const auto columnAt = [](AddressMode mode, bool normalized, float x) {
    TextureRig rig;
    rig.add({Geometry::Line,
             kFloat4,
             {rig.ramp({37, 1, 1})},
             {.addressModes = {mode, mode},
              .normalizedCoordinates = normalized,
              .border = {std::bit_cast<uint32_t>(-9.F)}}});
    return rig.fetch("tex.1d.v4.f32.f32", {x})[0];
  };
  CHECK(columnAt(AddressMode::Wrap, true, -1e-20F) == 36);
  CHECK(columnAt(AddressMode::Wrap, true, 70000.3F) == 10);
  CHECK(columnAt(AddressMode::Mirror, true, -1000000.3F) == 11);
  CHECK(columnAt(AddressMode::Clamp, true, 1e30F) == 36);
  CHECK(columnAt(AddressMode::Border, false, 37) == -9);
  CHECK(columnAt(AddressMode::Border, false, std::bit_cast<float>(0x7fffffff)) == 0);
  // Without normalized coordinates, nothing repeats.
  CHECK(columnAt(AddressMode::Wrap, false, 40) == 36);
}

TEST_CASE("layers are clamped, and offsets move by whole texels", "[vm][texture]") {
  TextureRig rig;
  rig.add({Geometry::Planes, kFloat4, {rig.ramp({7, 5, 4})}, {.addressModes = kClamped}});
  CHECK(rig.evaluate("tex.a2d.v4.f32.f32 {r0, r1, r2, r3}, [t, {9, 0f40200000, 0f40200000, 0}],"
                     "{3, -2}") == Floats{5, 0, 3, 0});
}

TEST_CASE("an index outside linear memory reads zero", "[vm][texture]") {
  TextureRig rig;
  const std::vector<int16_t> texels{-7, 8};
  rig.add({Geometry::Buffer,
           {ChannelKind::Signed, 2, 1},
           {rig.level(texels, {2, 1, 1})},
           {.addressModes = kClamped, .readAsInteger = true}});
  CHECK(rig.evaluate<int32_t>("sub.s32 r0, i, 1; tex.1d.v4.s32.s32 {r0, r1, r2, r3}, [t, {r0}]",
                              4) == std::vector{0, 0, 0, 0, -7, 0, 0, 0, 8, 0, 0, 0, 0, 0, 0, 0});
}

TEST_CASE("a level is biased, clamped and blended in 256ths", "[vm][texture]") {
  TextureRig rig;
  addMipmap(rig, {.addressModes = kClamped,
                  .normalizedCoordinates = true,
                  .linearBetweenLevels = true,
                  .levelBias = 0.7F,
                  .maxLevel = 4.6F});
  CHECK(rig.fetch("tex.level.2d.v4.f32.f32", {0, 0}, ", 1.0")[3] == 435 / 256.F);
  CHECK(rig.fetch("tex.level.2d.v4.f32.f32", {0, 0}, ", 9.0")[3] == 1177 / 256.F);
  CHECK(rig.fetch("tex.2d.v4.f32.f32", {0, 0})[3] == 0);
  addMipmap(rig, {.addressModes = kClamped, .normalizedCoordinates = true, .maxLevel = 9});
  CHECK(rig.fetch("tex.level.2d.v4.f32.f32", {0.5F, 0.25F}, ", 2.5") == Floats{4, 2, 0, 3});
  CHECK(rig.evaluate<uint32_t>("txq.level.width.b32 r0, [t], 2; txq.height.b32 r1, [t];"
                               "txq.num_mipmap_levels.b32 r2, [t]") == Words{16, 64, 7, 0});
}

TEST_CASE("gradients choose the level, to within 2/256 of the card's", "[vm][texture]") {
  TextureRig rig;
  addMipmap(rig, {.addressModes = kClamped,
                  .normalizedCoordinates = true,
                  .linear = true,
                  .linearBetweenLevels = true,
                  .maxLevel = 9});
  const auto levelFor = [&](const Floats& dx, const Floats& dy) {
    const std::string gradients = ", " + TextureRig::listOf(dx) + ", " + TextureRig::listOf(dy);
    return 256 * rig.fetch("tex.grad.2d.v4.f32.f32", {0, 0}, gradients)[3];
  };
  CHECK(std::abs(levelFor({-0.016776793F, 0}, {0, 0}) - 26) <= 2);
  CHECK(std::abs(levelFor({0.07047868F, -0.14800385F}, {0, 0}) - 886) <= 2);
  CHECK(std::abs(levelFor({-0.023802534F, -0.03865136F}, {-0.02424941F, -0.018936928F}) - 436) <=
        2);
}

TEST_CASE("a direction picks a cube's face, and a seamless filter crosses its edges",
          "[vm][texture]") {
  TextureRig rig;
  rig.add({Geometry::Cube,
           kFloat4,
           {rig.ramp({4, 4, 6})},
           {.addressModes = kClamped, .normalizedCoordinates = true}});
  const Floats nearEdge{-0.7235509F, 0.67064255F, 0.2563518F, 0};
  CHECK(rig.fetch("tex.cube.v4.f32.f32", nearEdge) == Floats{2, 0, 1, 0});
  CHECK(rig.fetch("tex.cube.v4.f32.f32", {-0.21392545F, -0.475354F, -0.7408783F, 0}) ==
        Floats{2, 3, 5, 0});
  rig.add({Geometry::Cube,
           kFloat4,
           {rig.ramp({4, 4, 6})},
           {.addressModes = kClamped,
            .normalizedCoordinates = true,
            .linear = true,
            .seamless = true}});
  CHECK(rig.fetch("tex.cube.v4.f32.f32", nearEdge) == Floats{1.421875, 0.78515625, 1.35546875, 0});
  CHECK(rig.fetch("tex.cube.v4.f32.f32", {-0.6863602F, 0.8858979F, -0.6934586F, 0}) ==
        Floats{0.1875, 0, 2.140625, 0});
}

TEST_CASE("tld4 gathers a channel, and f16 results are rounded", "[vm][texture]") {
  TextureRig rig;
  rig.add({Geometry::Plane,
           kFloat,
           {rig.level(Floats{1.0007F, 2, 3, 4}, {2, 2, 1})},
           {.addressModes = kClamped}});
  CHECK(rig.fetch("tld4.r.2d.v4.f32.f32", {1, 1}) == Floats{3, 4, 2, 1.0007F});
  CHECK(rig.evaluate<uint32_t>("tex.2d.v2.f16x2.f32 {r0, r1}, [t, {r2, r2}]")[0] == 0x3c01);
}

TEST_CASE("the lanes of a warp may name different textures", "[vm][texture]") {
  TextureRig rig;
  for (const float value : {5.F, 6.F})
    rig.add({Geometry::Line,
             kFloat,
             {rig.level(Floats{value}, {1, 1, 1})},
             {.addressModes = kClamped}});
  CHECK(rig.evaluate(".reg .b64 own; cvt.u64.u32 own, i; sub.u64 own, t, own;"
                     "tex.1d.v4.f32.f32 {r0, r1, r2, r3}, [own, {r0}]",
                     2) == Floats{6, 0, 0, 0, 5, 0, 0, 0});
}

TEST_CASE("a fetch reaches no memory that the kernel was not given", "[vm][texture]") {
  TextureRig rig;
  const vm::Level tooLong{rig.upload(Floats{1, 2}), {1000, 1, 1}};
  rig.add({.geometry = Geometry::Line, .format = kFloat, .levels = {tooLong}, .contiguous = false});
  CHECK(rig.fetch("tex.1d.v4.f32.f32", {1.5F})[0] == 2);
  CHECK_THROWS_AS(rig.fetch("tex.1d.v4.f32.f32", {2.5F}), vm::Fault);
  rig.add({Geometry::Line, kFloat, {tooLong}, {.addressModes = kClamped}});
  CHECK_THROWS_AS(rig.fetch("tex.1d.v4.f32.f32", {2.5F}), vm::Fault);
  rig.table.erase(rig.handle);
  CHECK_THROWS_WITH(rig.fetch("tex.1d.v4.f32.f32", {0}), ContainsSubstring("not a texture object"));
  CHECK_THROWS_AS(rig.fetch("tex.3d.v4.f32.f32", {0, 0}), ptx::Error);
}

TEST_CASE("a surface's boundary mode clamps, gives zero or traps", "[vm][surface]") {
  TextureRig rig;
  addSurface(rig);
  CHECK(rig.evaluate<uint32_t>("suld.b.2d.v2.b32.trap {r0, r1}, [t, {8, 1}];"
                               "suld.b.2d.b32.clamp {r2}, [t, {40, -3}];"
                               "suld.b.2d.b32.zero {r3}, [t, {0, 2}]") == Words{16, 17, 13, 0});
  CHECK_THROWS_WITH(rig.evaluate("suld.b.2d.b32.trap {r0}, [t, {16, 0}]"),
                    ContainsSubstring("(16 bytes, 0, 0): the surface has 4 x 2 x 1 texels"));
  CHECK_THROWS_WITH(rig.evaluate("suld.b.2d.b32.zero {r0}, [t, {6, 0}]"),
                    ContainsSubstring("not a multiple of 4"));
}

TEST_CASE("stores and reductions change a surface's texels", "[vm][surface]") {
  TextureRig rig;
  const uint64_t texels = addSurface(rig);
  rig.evaluate("sust.b.2d.b8.trap [t, {1, 0}], {1}; sust.b.2d.b32.zero [t, {16, 0}], {99};"
               "sured.b.add.2d.u32.trap [t, {4, 0}], i; sured.b.min.2d.s32.trap [t, {8, 0}], -1;"
               "sured.p.min.2d.b32.trap [t, {3, 0}], -1",
               64);
  CHECK(rig.download(texels) == Words{266, 11 + 2016, 0xffffffff, 13, 14, 15, 16, 17});
}

TEST_CASE("a formatted store saturates, and clears the channels that it lacks", "[vm][surface]") {
  TextureRig rig;
  const vm::Level level = rig.level(std::vector<int8_t>(8, 1), {2, 1, 1});
  rig.add({Geometry::Line, {ChannelKind::Signed, 1, 4}, {level}, {.readAsInteger = true}, true});
  rig.evaluate("sust.p.1d.v2.b32.trap [t, {1}], {-300, 34067}");
  CHECK(rig.download<int8_t>(level.address) == std::vector<int8_t>{1, 1, 1, 1, -128, 127, 0, 0});
}
