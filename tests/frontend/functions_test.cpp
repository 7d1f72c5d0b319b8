#include "tests/frontend/support.h"

namespace vgpu::ptx::test {

TEST_CASE("only the registers in use exist") {
  const Function function = readBody(".reg .b32 %big<2000000000>; mov.b32 %big1999999999, %r3;");
  REQUIRE(function.registers.size() == 2);
  CHECK(function.registers[0].name == "%big1999999999");
}

TEST_CASE("a block hides outer names and has its own labels") {
  const Function function = readBody(R"(
    mov.u32 u32, 0;
    { .reg .u64 u32; again: mov.u64 u32, 0; bra again; }
    { bra again; again: bra done; }
    done:)");
  CHECK(function.body[0].operands[0].index != function.body[1].operands[0].index);
  CHECK(function.body[2].operands[0].index == 1);
  CHECK(function.body[3].operands[0].index == 4);
  CHECK(function.body[4].operands[0].index == function.body.size());
  CHECK(codesIn("{ inner: ret; } bra inner;") == "unknown-label");
  CHECK(codesIn("{ .reg .b32 gone; } mov.b32 gone, 0;") == "unknown-name");
}

TEST_CASE("a scope declares each name once") {
  for (const char* body : {".reg .b32 u32;", ".reg .b32 %r2;", ".reg .b32 count;", "a: a: ret;"})
    CHECK(codesIn(body) == "duplicate-name");
}

TEST_CASE("malformed declarations are errors") {
  for (const char* body :
       {".reg .bf16 x;", ".reg .int x;", ".reg x;", ".reg .b32 x[4];", ".local .pred x;",
        ".local .b8 x[];", ".local .align 3 .b8 x;", ".shared .u32 x = 1;"}) {
    CAPTURE(body);
    CHECK(codesIn(body) == "bad-declaration");
  }
}

TEST_CASE("branch targets are a list of labels") {
  const Function function = readBody("list: .branchtargets b, a<2>; brx.idx u32, list; a0: ret; "
                                     "a1: ret; b: ret;");
  const std::vector<Operand>& labels = function.body[0].operands[1].elements;
  REQUIRE(labels.size() == 3);
  CHECK(labels[0].index == 3);
  CHECK(labels[2].index == 2);
}

TEST_CASE("a call has results, a target and arguments") {
  const Function function = readBody(R"(
    .param .b32 out;
    call.uni (out), helper, (7);
    shape: .callprototype _ (.param .b32 _, .param .b32 _);
    call u64, (u32, out), shape;
    some: .calltargets helper;
    call (u32), u64, (b64), some;)");
  const std::vector<Operand>& direct = function.body[0].operands;
  CHECK(direct[0].elements.at(0).kind == Kind::Variable);
  CHECK(direct[1].kind == Kind::Function);
  CHECK(direct[2].elements.at(0).type == Type::B64);
  const std::vector<Operand>& indirect = function.body[1].operands;
  CHECK(indirect[0].elements.empty());
  CHECK(indirect[1].kind == Kind::Register);
  CHECK(indirect[2].elements.size() == 2);
  CHECK(function.body[2].operands[0].elements.at(0).written);
}

TEST_CASE("a call must agree with the function") {
  for (const char* body : {"call helper, (u64);", "call (u32), helper, (u32);", "call k, (u32);",
                           "call (u32), helper, (u64, u64);", "call u64, ();", "call;"}) {
    CAPTURE(body);
    CHECK(codesIn(body) == "bad-call");
  }
}

TEST_CASE("a kernel's head gives its parameters and launch bounds") {
  const ModulePointer module = parse(R"(
    .version 9.0
    .target sm_90a, debug
    .file 2 "dir\\saxpy.cu", 1700000000, 512
    .visible .entry k(.param .u64 .ptr .global .align 1 x, .param .align 16 .b8 pair[32])
      .maxntid 16, 8 .pragma "nounroll"; .minnctapersm 2 .explicitcluster {
      .loc 2 14 5, function_name $L__info_string0, inlined_at 2 30 1
      ret;
    }
    .section .debug_str { $L__info_string0: .b8 1, 0 })");
  const Function& kernel = module->function(0);
  CHECK(kernel.debug);
  CHECK(kernel.variables.at(0).alignment == 8);
  CHECK(kernel.variables.at(1).alignment == 16);
  CHECK(kernel.variables.at(1).size == 32);
  CHECK(kernel.maxThreads == Extent{16, 8, 1});
  CHECK(kernel.minBlocksPerSm == 2);
  CHECK(kernel.explicitCluster);
  CHECK(kernel.body.at(0).source.line == 14);
  CHECK(module->sourceFile(kernel.body[0].source.file) == "dir\\saxpy.cu");
  CHECK(module->position(kernel.body[0].range).line == 8);
}

TEST_CASE("code from a library's header belongs to the user's line that called it") {
  const ModulePointer module = parse(R"(
    .version 9.0
    .target sm_90a
    .file 1 "main.cu"
    .file 2 "helpers.cuh"
    .file 3 "/cuda/include/atomics.hpp"
    .visible .entry k() {
      .loc 2 7 1, function_name $L__a, inlined_at 1 30 1
      ret;
      .loc 3 100 1, function_name $L__b, inlined_at 2 7 1
      .loc 3 200 1, function_name $L__c, inlined_at 3 100 1
      ret; // last
    })");
  const Function& kernel = module->function(0);
  CHECK(kernel.body.at(0).source.line == 7);
  CHECK(kernel.body.at(1).source.line == 7);
  CHECK(module->lineAt(kernel.body[1].range, 99) == "      ret; // last");
  CHECK(module->lineAt(kernel.body[1].range, 3) == "   ret");
}

TEST_CASE("GCC's way of writing PTX is read") {
  CHECK(codesOf(R"(
    .version 6.0
    .target sm_30
    .address_size 64
    // BEGIN GLOBAL FUNCTION DECL: next
    .extern .func (.param .u32 %value_out) next (.param .u64 %in_ar0);
    .extern .shared .u64 __nvptx_stacks[32];
    .const .align 1 .u8 $LC0[3] = {111,107,0 };
    .visible .func main$_omp_fn$0 (.param .u64 %in_ar0) .noreturn {
      .reg.u64 %ar0; .reg.pred %r23;
      ld.param.u64 %ar0, [%in_ar0];
    $L2:
      { .param .u32 %value_in; .param .u64 %out_arg1;
        st.param.u64 [%out_arg1], %ar0;
        call (%value_in),next,(%out_arg1); }
      @ ! %r23 bra $L2;
    }
    //:FUNC_MAP "main$_omp_fn$0"
  )")
            .empty());
}

} // namespace vgpu::ptx::test
