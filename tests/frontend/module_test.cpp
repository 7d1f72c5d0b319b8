#include "tests/frontend/support.h"

#include <algorithm>
#include <thread>

namespace vgpu::ptx::test {

using Bytes = std::vector<uint8_t>;
using Texts = std::vector<std::string>;

TEST_CASE("initialisers fill arrays end to end, and may give their size") {
  const ModulePointer module = parse(R"(
    .global .b8 text[] = {104, 105, 0};
    .const .u16 grid[2][2] = {{1}, {2, -1}};
    .global .f32 half = 0.5;)");
  const auto variables = module->variables();
  CHECK(variables[0].size == 3);
  CHECK(variables[0].initial == Bytes{104, 105, 0});
  CHECK(variables[1].size == 8);
  CHECK(variables[1].initial == Bytes{1, 0, 2, 0, 255, 255});
  CHECK(variables[2].initial == Bytes{0, 0, 0, 0x3F});
  for (const char* text :
       {".global .u8 x[2] = {1, 2, 3};", ".global .u8 x[2] = {1,2,3};", ".global .u8 x[2] = 1;",
        ".global .f32 x = 1;", ".shared .u8 s; .global .u64 x = s;"})
    CHECK(codesOf(text) == "bad-initialiser");
}

TEST_CASE("addresses in an initialiser are relocations") {
  const ModulePointer module = parse(R"(
    .func f() { ret; }
    .global .u32 data[4];
    .global .u64 pointers[2] = {f, generic(data) + 8};
    .global .u8 packed[2] = {0xff00(0x1234), 0xff0000(data + 1)};)");
  const std::vector<Relocation>& whole = module->variables()[1].relocations;
  CHECK(whole.at(0).target.kind == Kind::Function);
  CHECK(whole.at(1).offset == 8);
  CHECK(whole[1].generic);
  CHECK(whole[1].target.value == 8);
  const Variable& packed = module->variables()[2];
  CHECK(packed.initial[0] == 0x12);
  CHECK(packed.relocations.at(0).bytes == 1);
  CHECK(packed.relocations[0].firstByte == 2);
}

TEST_CASE("a function is parsed on first use, and its globals are known before") {
  const ModulePointer module = parse(R"(
    .entry good() { .global .u32 seen = 5; .reg .u32 x; ld.global.u32 x, [seen]; }
    .entry bad() { nonsense; })",
                                     Module::Checking::OnFirstUse);
  CHECK(module->variables().size() == 1);
  CHECK(module->function(0).body.at(0).operands[1].elements[0].kind == Kind::ModuleVariable);
  CHECK_THROWS_AS(module->function(1), Error);
  CHECK_THROWS_AS(module->function(1), Error);
}

TEST_CASE("threads may ask for the same functions at once") {
  const ModulePointer module =
      parse(kernelWith("call (u32), helper, (u64);"), Module::Checking::OnFirstUse);
  std::array<const Function*, 4> seen{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (const Function*& each : seen)
      threads.emplace_back([&] { each = &module->function(0); });
  }
  CHECK(std::ranges::count(seen, &module->function(0)) == 4);
}

TEST_CASE("a function's address is taken by any mention but a call") {
  const ModulePointer module = parse(R"(
    .func called() { ret; } .func moved() { ret; } .func listed() { ret; }
    .global .u64 table[1] = {listed};
    .entry k() { .reg .u64 x; call called; mov.u64 x, moved; /* called */ })");
  CHECK(std::ranges::equal(module->addressTakenFunctions(), std::array{1U, 2U}));
}

TEST_CASE("an alias has its original's body") {
  const ModulePointer module = parse(".func f() { ret; } .func g(); .alias g, f;");
  CHECK(module->function(module->findFunction("g").value()).body.size() == 1);
  CHECK(codesOf(".func g(); .alias g, f;") == "bad-directive");
}

TEST_CASE("linking resolves external names and keeps internal ones apart") {
  const ModulePointer module = parseAll({
      R"(.extern .func far(); .extern .func missing(); .extern .global .u32 shared[];
         .global .u32 own; .weak .global .u8 choice = 1; .common .global .u8 pool[4];
         .visible .entry k() { call far; })",
      R"(.visible .global .u32 shared[2]; .global .u32 own; .visible .global .u8 choice = 2;
         .common .global .u8 pool[9];
         .visible .func far() { ret; })",
  });
  const auto variables = module->variables();
  const auto named = [&](const char* name) {
    return *std::ranges::find(variables, name, &Variable::name);
  };
  CHECK(variables.size() == 5);
  CHECK(named("shared").size == 8);
  CHECK(named("choice").initial == Bytes{2});
  CHECK(named("pool").size == 9);
  CHECK(!module->functions()[module->findFunction("missing").value()].defined);
  const Function& far = module->function(module->function(0).body[0].operands[1].index);
  CHECK(module->position(far.body.at(0).range).file == "b.ptx");
  CHECK(module->position(far.body[0].range).line == 3);
}

TEST_CASE("sources must agree about a name") {
  CHECK(codesOf(Texts(2, ".visible .func f() { ret; }")) == "duplicate-name");
  CHECK(codesOf(Texts(2, ".visible .global .u32 x;")) == "duplicate-name");
  CHECK(codesOf(Texts(2, ".weak .func f() { ret; }")).empty());
  for (const char* other : {".extern .global .u64 x;", ".extern .const .u32 x;",
                            ".extern .func x();", ".extern .func f(.param .b32 a);"})
    CHECK(codesOf(Texts{".visible .global .u32 x; .visible .func f() { ret; }", other}) ==
          "conflicting-declaration");
}

} // namespace vgpu::ptx::test
