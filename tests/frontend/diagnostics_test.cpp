#include "frontend/input_limits.h"
#include "tests/frontend/support.h"

#include <algorithm>
#include <random>

namespace vgpu::ptx::test {
namespace {

std::string repeated(const std::string& text, size_t times) {
  std::string result;
  for (size_t count = 0; count < times; ++count)
    result += text;
  return result;
}

} // namespace

TEST_CASE("an error has its place, its line and a caret") {
  CHECK(reportOf(".entry k() {\r\n  .reg .u32 sum;\r\n  add.u32 sum, smu, 1;\r\n}") ==
        "a.ptx:3:16: error: 'smu' is not declared; did you mean 'sum'? [unknown-name]\n"
        "  add.u32 sum, smu, 1;\n"
        "               ^~~\n");
}

TEST_CASE("messages say what was probably meant") {
  CHECK(messageIn("addd.u32 u32, 1, 1;") == "unknown instruction 'addd'; did you mean 'add'?");
  CHECK(messageIn("ld.glboal.u32 u32, [u64];") ==
        "'ld' has no modifier '.glboal'; did you mean '.global'?");
  CHECK(messageIn("mul.u32 u32, 1, 1;") == "'mul.u32' needs one of .lo, .hi, .wide");
  CHECK(messageIn("Loop: bra loop;") == "unknown label 'loop'; did you mean 'Loop'?");
  CHECK(messageIn("mov.u32 u32, %ctaidd.x;") ==
        "'%ctaidd' is not declared; did you mean '%ctaid'?");
  CHECK(messageIn("mov.b32 %r4, 0;") == "'%r4' is not declared: %r<4> runs from %r0 to %r3");
  CHECK(messageIn("add.u32 u32, f32, 1;") ==
        "'add.u32' needs .u32 here, but this register is .f32");
  CHECK(messageIn("add.u32 u32, , 1;") == "expected an operand before ','");
  CHECK(messageIn("mov.u32 u32, 1\n ret;") == "expected ';'");
}

TEST_CASE("several errors are reported in one go, up to a limit") {
  CHECK(codesIn("mov.u32 u32, [;\n mov.u32 %x, 1\n jump;\n") ==
        "syntax unknown-register syntax unknown-instruction");
  CHECK(codesOf(".global .u32;\n.entry a() { x; }\n.entry b(.param) {}") ==
        "syntax unknown-instruction syntax");
  CHECK(std::ranges::count(codesIn(repeated("x;", 1000)), ' ') == limits::kErrors - 1);
}

TEST_CASE("text that stops short is an error") {
  for (const char* text : {".entry k() {", ".entry k(", ".entry k()", ".entry", "/* open",
                           ".file 1 \"open", ".section .debug {", ".entry a() { .entry b() {}"}) {
    CAPTURE(text);
    CHECK(codesOf(text) == "syntax");
  }
  CHECK(codesOf("// nothing\n") == "empty");
}

TEST_CASE("files read as people save them") {
  using namespace std::string_literals;
  const ModulePointer module =
      parse("\xEF\xBB\xBF// gr\xC3\xBC\xC3\x9F \xFF {\r\n.entry k()\r\n{\r\n\tret;\r\n}\0\0"s);
  CHECK(module->position(module->function(0).body.at(0).range).line == 4);
  CHECK(codesOf("\xFF\xFE.\0e\0"s) == "encoding");
  CHECK(codesOf(".\0e\0n\0"s) == "encoding");
  CHECK(codesIn("ret\xC2\xA0;") == "syntax");
}

TEST_CASE("32-bit modules are refused") { CHECK(codesOf(".address_size 32") == "address-size"); }

TEST_CASE("input past a limit is refused") {
  constexpr size_t kMany = 100000;
  for (const std::string& body :
       {repeated("{", kMany) + repeated("}", kMany), "mov.u32 u32, " + repeated("(", kMany) + ";",
        "mov.u32 u32, " + repeated("-", kMany) + "1;",
        "mov.u32 u32, " + repeated("1+", kMany) + "1;",
        "mov.u32 u32, " + repeated("1?1:", kMany) + "1;", std::string(".local .u32 x<2000000000>;"),
        std::string(".global .u64 x[4294967296][4294967296];")})
    CHECK(codesIn(body) == "limit");
}

TEST_CASE("a long list of targets cannot be used without end") {
  const std::string list = "a: list: .branchtargets a" + repeated(", a", 2047) + ";";
  CHECK(codesIn(list + repeated("brx.idx u32, list;", limits::kTargets / 2048 + 1)) == "limit");
}

TEST_CASE("damaged text gives a module or an Error, and nothing else") {
  const std::string original = kernelWith(R"(
    .global .u64 p[2][1] = {{generic(table) + 4}, {0xff(helper)}};
    l: .branchtargets m; s: .callprototype (.param .b32 _) _ ();
    .loc 1 2 3
    m: @!p ld.v2.u32 {u32, _}, [u64 + (1 ? 2 : 3)]; call (u32), u64, (), s; brx.idx u32, l;)");
  std::mt19937 random(1);
  unsigned refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string text = original;
    const std::string piece = text.substr(random() % text.size(), random() % 8);
    text.replace(random() % text.size(), random() % 8, piece);
    refused += codesOf(text).empty() ? 0 : 1;
  }
  CHECK(refused > 1000);
}

} // namespace vgpu::ptx::test
