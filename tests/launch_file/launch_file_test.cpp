#include "runtime/launch_file/launch_file.h"
#include "runtime/launch_file/npy.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>
#include <random>

using namespace vgpu;
using namespace vgpu::launch;
using Catch::Matchers::ContainsSubstring;
using Words = std::vector<uint64_t>;

namespace {

std::string documentWith(const std::string& buffer, const std::string& arguments = "") {
  return R"({"ptx": "k.ptx", "buffers": {"x": )" + buffer +
         R"(}, "launches": [{"kernel": "k", "grid": [2, 3], "block": 4, "args": [)" + arguments +
         "]}]}";
}

LaunchFile parse(const std::string& text) { return LaunchFile::parse(text, "in/a.vgpu.json"); }

Words bitsOf(const std::string& buffer) {
  const BufferSpec spec = parse(documentWith(buffer)).buffers.at(0);
  Array array{spec.type, Bytes(spec.size())};
  spec.initialise(array.bytes);
  Words bits(spec.count);
  for (size_t index = 0; index < bits.size(); ++index)
    bits[index] = array.view().bits(index);
  return bits;
}

Array arrayOf(const char* type, const Words& bits) {
  Array array{ElementType::named(type)};
  for (const uint64_t element : bits)
    append(array.bytes, element, array.type.size);
  return array;
}

std::string difference(const Words& got, const Words& want,
                       std::optional<Tolerance> tolerance = {}) {
  return describeDifference("y", arrayOf("f32", got).view(), arrayOf("f32", want).view(),
                            tolerance);
}

/// Damaged input may be accepted or refused, but only with an Error. Returns how often it was.
int refusalsOfMutants(const std::string& original, void (*read)(const std::string&)) {
  std::mt19937 random(1);
  int refusals = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string mutant = original;
    mutant[random() % mutant.size()] =
        round % 2 ? static_cast<char>(random()) : original[random() % original.size()];
    if (round % 5 == 0)
      mutant.erase(random() % mutant.size(), random() % 20);
    try {
      read(mutant);
    } catch (const Error&) {
      ++refusals;
    }
  }
  return refusals;
}

} // namespace

TEST_CASE("random contents are SplitMix64's published outputs") {
  CHECK(bitsOf(R"({"type": "u64", "count": 3,
                   "random": {"seed": 0, "min": 0, "max": 18446744073709551615}})") ==
        Words{0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F});
}

TEST_CASE("f16 is rounded once, and bf16 by way of f32") {
  // Each lies just above a tie, by less than an f32 can hold.
  CHECK(bitsOf(R"({"type": "f16", "values": [1.000488281250001]})") == Words{0x3C01});
  CHECK(bitsOf(R"({"type": "bf16", "values": [1.003906250000001]})") == Words{0x3F80});
}

TEST_CASE("integers wrap when counted up, and may be given with either sign") {
  CHECK(bitsOf(R"({"type": "u8", "count": 3, "iota": 254})") == Words{254, 255, 0});
  CHECK(bitsOf(R"({"type": "u32", "values": [-1, 2.0]})") == Words{0xFFFFFFFF, 2});
}

TEST_CASE("non-finite numbers read as strings and as Python writes them") {
  CHECK(bitsOf(R"({"type": "f32", "values": [NaN, Infinity, -Infinity, "-inf", -0.0]})") ==
        Words{0x7FC00000, 0x7F800000, 0xFF800000, 0xFF800000, 0x80000000});
  CHECK(parse(R"({"ptx": "\"NaN.ptx", "launches": [{"kernel": "k", "grid": 1, "block": 1}]})")
            .module == "in/\"NaN.ptx");
}

TEST_CASE("a struct's fields lie end to end, with addresses filled in") {
  const LaunchSpec launch =
      parse(documentWith(R"({"type": "u8", "count": 8})",
                         R"({"struct": [{"u8": 7}, {"struct": [{"buffer": "x", "offset": 2}]}]})"))
          .launches.at(0);
  CHECK(launch.grid == Dim3{2, 3, 1});
  CHECK(launch.block == Dim3{4, 1, 1});
  CHECK(launch.arguments.at(0).resolve(Words{0x0500}) ==
        arrayOf("u8", {7, 2, 5, 0, 0, 0, 0, 0, 0}).bytes);
}

TEST_CASE("a bad buffer is refused with its key") {
  const auto [buffer, message] = GENERATE(table<const char*, const char*>({
      {R"({"type": "f32", "cuont": 1})", "buffers.x: unknown key 'cuont'; did you mean 'count'?"},
      {R"({"count": 1})", "buffers.x: the key 'type' is missing"},
      {R"({"type": "i32", "count": 1})", "buffers.x.type: unknown type 'i32'"},
      {R"({"type": "f32", "count": -1})", "buffers.x.count: expected a whole number"},
      {R"({"type": "f32", "count": 1e30})", "buffers.x.count: expected a whole number"},
      {R"({"type": "u8", "values": [1, 256]})", "buffers.x.values[1]: 256 does not fit in u8"},
      {R"({"type": "s32", "count": 1, "fill": 0.5})", "0.5 is not a whole number"},
      {R"({"type": "s64", "count": 1, "fill": 1e300})", "does not fit in s64"},
      {R"({"type": "f32", "count": 1, "fill": 1, "iota": 0})", "'fill' and 'iota' both"},
      {R"({"type": "f32", "count": 3, "values": [1]})", "count: 'values' has 1 element"},
      {R"({"type": "f32", "count": 1, "count": 2})", "the key \"count\" is there twice"},
      {R"({"type": "u8", "count": 1, "random": {"seed": 1, "min": 2, "max": 1}})",
       "min is greater"},
      {R"({"file": "absent.npy"})", "buffers.x.file: cannot read 'in/absent.npy'"},
  }));
  CHECK_THROWS_WITH(parse(documentWith(buffer)), ContainsSubstring(message));
}

TEST_CASE("a bad document is refused with the cause") {
  const std::string buffer = R"({"type": "u8", "count": 1})";
  CHECK_THROWS_WITH(parse(documentWith(buffer, R"("X")")),
                    ContainsSubstring("launches[0].args[0]: no buffer is named 'X'; did you mean"));
  CHECK_THROWS_WITH(parse(documentWith(buffer, "4")), ContainsSubstring(R"({"TYPE": value})"));
  CHECK_THROWS_WITH(parse("{\n\"ptx\": ,}"), ContainsSubstring("line 2"));
  CHECK_THROWS_WITH(parse(R"({"version": 2, "new": 1})"), ContainsSubstring("up to version 1"));
  CHECK_THROWS_WITH(parse(std::string(100000, '[')), ContainsSubstring("nested more than"));
  CHECK_THROWS_WITH(parse(std::string("\xFF\xFE{\0}\0", 6)), ContainsSubstring("UTF-16"));
}

TEST_CASE("a BOM and CRLF make no difference") {
  CHECK(parse("\xEF\xBB\xBF" + documentWith("\r\n\t{\"type\": \"u8\", \"count\": 5}\r\n"))
            .buffers.at(0)
            .count == 5);
}

TEST_CASE("a difference is given in ULPs, across zero too") {
  CHECK(difference({0x3F800000, 0x00000001}, {0x3F800000, 0x80000001}) ==
        "buffer 'y' differs in 1 of 2 elements, by up to 2 ULPs\n"
        "  y[1] is 1e-45, expected -1e-45 (2 ULPs apart)");
}

TEST_CASE("bits must be equal unless there is a tolerance") {
  CHECK_FALSE(difference({0}, {0x80000000}).empty());
  CHECK_THAT(difference({0x7FFFFFFF}, {0x7FC00000}), ContainsSubstring("0x7fffffff"));
  CHECK(difference({0, 0x7FFFFFFF}, {0x80000000, 0x7FC00000}, Tolerance{}).empty());
}

TEST_CASE("a tolerance is relative to the expected value, and does not reach infinity") {
  const Tolerance half{.relative = 0.5};
  CHECK(half.allows(1, 2));
  CHECK_FALSE(half.allows(2, 1));
  CHECK(half.allows(HUGE_VAL, HUGE_VAL));
  CHECK_FALSE(half.allows(1, HUGE_VAL));
  CHECK_FALSE(half.allows(std::nan(""), 1));
}

TEST_CASE("every 16-bit float prints as text that reads back the same") {
  const ElementType type = ElementType::named(GENERATE("f16", "bf16"));
  int wrong = 0;
  for (uint64_t bits = 0; bits <= 0xFFFF; ++bits)
    wrong +=
        !std::isnan(valueOf(type, bits)) && encode(type, parseNumber(toText(type, bits))) != bits;
  CHECK(wrong == 0);
  CHECK(toText(type, roundTo(type, 0.1)) == "0.1");
}

TEST_CASE("damaged launch files and .npy files are refused cleanly") {
  CHECK(
      refusalsOfMutants(
          documentWith(R"({"type": "f16", "count": 4, "random": {"seed": 1, "min": 0, "max": 9}})",
                       R"("x", {"struct": [{"s32": -1}]})"),
          [](const std::string& text) { parse(text); }) > 0);

  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }";
  const std::string npy = std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) +
                          '\0' + header + "aAbBcCdDeEfF";
  CHECK(parseNpy(npy).view().bits(1) == ('c' << 8 | 'C'));
  CHECK(refusalsOfMutants(npy, [](const std::string& text) { parseNpy(text); }) > 0);
}
