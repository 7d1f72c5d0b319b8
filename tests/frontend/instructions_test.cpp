// Which instructions are valid is as ptxas 13 judges them.
#include "tests/frontend/support.h"

namespace vgpu::ptx::test {
namespace {

std::vector<Operand> operandsOf(const std::string& instruction) {
  return readBody(instruction).body.at(0).operands;
}

uint64_t constantIn(const std::string& type, const std::string& expression) {
  const std::string target = type == "s64" ? "u64" : type == "pred" ? "p" : type;
  return operandsOf("mov." + type + " " + target + ", " + expression + ";").at(1).value;
}

void checkCodes(std::initializer_list<std::pair<std::string, std::string>> cases) {
  for (const auto& [body, codes] : cases) {
    CAPTURE(body);
    CHECK(codesIn(body) == codes);
  }
}

} // namespace

TEST_CASE("modifiers come in any order, but types, spaces and layouts keep theirs") {
  checkCodes({{"add.f32.ftz.rn f32, f32, f32;", ""},
              {"ld .global .u32 u32, [u64];", ""},
              {"wgmma.row.m64n16k16.col;", ""},
              {"cvt.f16.f32 f16, f32;", "bad-modifier"},
              {"cp.global.shared [u64], [u32], 4;", "bad-modifier"},
              {"wgmma.m64n16k16.col.row;", "bad-modifier"},
              {"add.rn.rz.f32 f32, f32, f32;", "bad-modifier"},
              {"add.ftz.u32 u32, u32, u32;", "bad-modifier"},
              {"mul.u32 u32, u32, u32;", "missing-modifier"},
              {"add.u33 u32, u32, u32;", "unknown-modifier"},
              {"plus.u32 u32, u32, u32;", "unknown-instruction"}});
}

TEST_CASE("registers and literals must suit the instruction's type") {
  checkCodes({{"add.u32 b32, s32, 1;", ""},
              {"mov.b32 f32, 0f3F800000;", ""},
              {"mul.wide.s32 u64, u32, -1;", ""},
              {"ld.global.u8 u64, [u64];", ""},
              {"st.global.f32 [u64], b64;", ""},
              {"add.u32 u32, f32, 1;", "operand-type"},
              {"add.u32 u32, u64, 1;", "operand-type"},
              {"add.f16 f16, u16, f16;", "operand-type"},
              {"mul.wide.s32 u32, u32, 1;", "operand-type"},
              {"st.global.f32 [u64], f64;", "operand-type"},
              {"add.f32 f32, f32, 1;", "operand-type"},
              {"add.u32 u32, u32, 1.0;", "operand-type"},
              {"add.f16 f16, f16, 1.0;", "operand-type"},
              {"ld.global.v2.u32 {u32, u64}, [u64];", "operand-type"},
              {"@u32 ret;", "operand-type"}});
}

TEST_CASE("each operand must be of the kind that its role takes") {
  checkCodes({{"add.u32 u32, u32;", "operand-count"},
              {"add.u32 1, u32, u32;", "operand-kind"},
              {"add.u32 _, u32, u32;", "operand-kind"},
              {"add.u32 u32|p, u32, u32;", "operand-kind"},
              {"add.u32 u32, -u32, u32;", "operand-kind"},
              {"add.u32 u32, u32.b0, u32;", "operand-kind"},
              {"add.u64 u64, table, 4;", "operand-kind"},
              {"add.u32 u32, %tid.x, 1;", "operand-kind"},
              {"cvt.u64.u32 u64, %tid.x; mov.u16 u16, %ntid.y;", ""},
              {"mov.u16 u16, %laneid;", "operand-type"},
              {"mov.u32 %tid.x, 1;", "operand-kind"},
              {"cp.shared.global [u32], [u64], u32;", "operand-kind"},
              {"ld.global.v4.u32 {u32, s32}, [u64];", "vector-length"},
              {"mov.b64 {_, _}, b64;", "operand-kind"},
              {"vmad.s32 s32, s32.b9;", "bad-instruction"},
              {"bra u32;", "operand-kind"}});
}

TEST_CASE("an address must suit its state space") {
  checkCodes({{"ld.shared.u32 u32, [u32+-4]; ld.u32 u32, [tile]; ld.local.u32 u32, [16];", ""},
              {"ld.global.u32 u32, u64;", "operand-kind"},
              {"ld.global.u32 u32, [u32];", "operand-type"},
              {"ld.shared.u32 u32, [f32];", "operand-type"},
              {"ld.global.u32 u32, [16];", "operand-kind"},
              {"ld.global.u32 u32, [u64-4];", "syntax"},
              {"ld.shared.u32 u32, [table];", "wrong-space"},
              {"ld.u32 u32, [count];", "wrong-space"},
              {"st.param.u32 [count], 1;", "read-only"}});
}

TEST_CASE("an address has its base and its offset in bytes") {
  const Operand sum = operandsOf("ld.global.u32 u32, [u64 + 1 << 4];")[1];
  CHECK(sum.kind == Kind::Address);
  CHECK(sum.value == 16);
  CHECK(sum.elements.at(0).kind == Kind::Register);

  const Operand element = operandsOf("ld.global.u32 u32, table[3];")[1];
  CHECK(element.value == 12);
  CHECK(element.elements.at(0).kind == Kind::ModuleVariable);

  const Operand taken = operandsOf("mov.u64 u64, table[3];")[1];
  CHECK(taken.kind == Kind::ModuleVariable);
  CHECK(taken.value == 12);

  const Operand texture = operandsOf("tex.v2.f32 {f32, b32}, [u64, {s32, 1}];")[1];
  CHECK(texture.elements.at(1).elements.size() == 2);
}

TEST_CASE("an operand keeps its position whatever is left out") {
  const auto plain = operandsOf("setp.eq.u32 p, u32, 1;");
  REQUIRE(plain.size() == 5);
  CHECK(!plain[1].present());
  CHECK(!plain[4].present());

  const auto full = operandsOf("setp.eq.and.u32 _|q, u32, 1, !p;");
  CHECK(full[0].kind == Kind::Sink);
  CHECK(full[1].written);
  CHECK(full[4].negated);

  const auto skipped = operandsOf("cp.shared.global [u32], [u64], 16, b64;");
  CHECK(!skipped[3].present());
  CHECK(skipped[4].present());
}

TEST_CASE("vectors are lists of scalar registers") {
  const Function function = readBody(R"(
    .reg .v4 .u32 v;
    mov.v4.u32 v, %tid;
    mov.u32 u32, v.b;
    mov.b64 {b16, _, u16, f16}, b64;
    ld.global.u32 {u32}, [u64];)");
  const Operand& specials = function.body[0].operands[1];
  REQUIRE(specials.elements.size() == 4);
  CHECK(specials.elements[2].kind == Kind::Special);
  CHECK(specials.elements[2].value == 2);
  CHECK(function.registers.at(function.body[1].operands[1].index).name == "v.z");
  CHECK(function.body[2].operands[0].type == Type::B16);
  CHECK(function.body[3].operands[0].kind == Kind::Register);
  CHECK(codesIn(".reg .v2 .u32 v; mov.u32 u32, v.z;") == "bad-selector");
}

TEST_CASE("integer constants follow C, with an unsigned remainder") {
  const std::pair<const char*, int64_t> cases[] = {
      {"017", 15},    {"0b101", 5},     {"0XfFU", 255},       {"WARP_SZ", 32},
      {"3+4*5", 23},  {"10-3-2", 5},    {"-7/2", -3},         {"-7 % 4", 1},
      {"-64>>3", -8}, {"6&3|8^1", 11},  {"-1<1U", 0},         {"(.u64)-1>>60", 15},
      {"1.5<2.5", 1}, {"0?5:1?6:7", 6}, {"!9 || ~0 && 2", 1}, {"(1<<63)/-1", INT64_MIN}};
  for (const auto& [text, value] : cases) {
    CAPTURE(text);
    CHECK(static_cast<int64_t>(constantIn("s64", text)) == value);
  }
  CHECK(constantIn("u16", "-1") == 0xFFFF);
  CHECK(constantIn("pred", "2") == 1);
}

TEST_CASE("a decimal is a double, rounded to the instruction's type") {
  CHECK(constantIn("f32", "0.1") == 0x3DCCCCCD);
  CHECK(constantIn("f32", "1e39") == 0x7F800000);
  CHECK(constantIn("f32", "-(.25 + 2.)") == 0xC0100000);
  CHECK(constantIn("f32", "0d3FF0000010000000") == 0x3F800000);
  CHECK(constantIn("f64", "1.0/3.0") == 0x3FD5555555555555);
  CHECK(constantIn("f64", "0f7F800000") == 0x7F800000);
}

TEST_CASE("malformed constants are errors") {
  checkCodes({{"mov.u32 u32, 09;", "bad-literal"},
              {"mov.u64 u64, 18446744073709551616;", "bad-literal"},
              {"mov.f32 f32, 0f3F80;", "bad-literal"},
              {"mov.u32 u32, 1/0;", "bad-constant"},
              {"mov.f32 f32, 1.0+1;", "bad-constant"},
              {"mov.u32 u32, 1+u32;", "bad-constant"}});
}

TEST_CASE("valid PTX that has no form is kept, with the reason") {
  const Function function = readBody(R"(
    .global .texref picture;
    tcgen05.fence::before_thread_sync;
    add.f32x2 b64, b64, b64;
    multimem.st.u32 [u64], u32;
    tex.v2.f32 {f32, b32}, [picture, {1}];
    ret;)");
  CHECK(function.body[0].form == Instruction::kUnsupported);
  CHECK(whyUnsupported(function.body[1]).starts_with("'add.f32x2' needs sm_100"));
  CHECK(whyUnsupported(function.body[2]) == "'multimem.st.u32' is not supported by vgpu");
  CHECK(function.body[3].obstacle.starts_with("uses the reference 'picture'"));
  CHECK(function.body[4].form != Instruction::kUnsupported);
}

TEST_CASE("shuffles need .sync from sm_70 on") {
  const std::string kernel = kernelWith("shfl.b32 b32, b32;");
  CHECK(codesOf(".target sm_60" + kernel).empty());
  CHECK(codesOf(".target sm_70" + kernel) == "missing-modifier");
}

} // namespace vgpu::ptx::test
