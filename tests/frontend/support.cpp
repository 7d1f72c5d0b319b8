#include "tests/frontend/support.h"

namespace vgpu::ptx::test {
namespace {

std::string checkSelector(const Instruction& instruction) {
  return instruction.operands[1].selector == "b9" ? "there is no byte 9" : "";
}

Error errorOf(const std::vector<std::string>& texts) {
  try {
    parseAll(texts);
    return {"", {}};
  } catch (const Error& error) {
    return error;
  }
}

} // namespace

const FormTable& forms() {
  static const FormTable table({
      {"{add,sub}.{u16,u32,s32,u64,s64}", "=T, T, T"},
      {"{add,sub}.{rn,rz}?.ftz?.{f16,f32,f64}", "=T, T, T"},
      {"mul.{lo,hi}.{u32,s32}", "=T, T, T"},
      {"mul.wide.{u32,s32}", "=W, T, T"},
      {"mov.{v2,v4}?.{pred,b16,b32,b64,u16,u32,u64,s64,f32,f64}", "=T*V, &T*V"},
      {"mov.{b32,b64}", "=T, T/"},
      {"mov.{b32,b64}", "=T_/, T"},
      {"cvt.f32.f16", "=T+, T1+"},
      {"cvt.{u32,u64}.{u16,u32}", "=T+, T1+"},
      {"ld.{global,shared,local,const,param}?.{v2,v4}?.{u8,u32,u64,f32}", "=T+_*V, [a]"},
      {"st.{global,shared,local,param}?.{v2,v4}?.{u8,u32,u64,f32}", "[a], T+*V"},
      {"setp.{eq,lt}.and?.u32", "=pred_|pred, T, T, !pred?"},
      {"shfl.sync?.b32", "=T|pred, T"},
      {"cp.shared.global", "[a:shared], [a:global], #u32, u32?, b64?"},
      {"tex.v2.f32", "=T*2, [u64, s32*]"},
      {"wgmma.m64n{8,16}k16.row.col", ""},
      {"vmad.s32", "=T, -T.sel", checkSelector},
      {"bra.uni?", "label"},
      {"brx.idx", "u32, labels"},
      {"call.uni?", "call"},
      {"ret", ""},
  });
  return table;
}

ModulePointer parse(const std::string& text, Module::Checking checking) {
  return Module::parse({{"a.ptx", text}}, forms(), checking);
}

ModulePointer parseAll(const std::vector<std::string>& texts) {
  std::vector<Source> sources;
  sources.reserve(texts.size());
  for (const std::string& text : texts)
    sources.push_back({std::string(1, static_cast<char>('a' + sources.size())) + ".ptx", text});
  return Module::parse(sources, forms(), Module::Checking::Whole);
}

std::string kernelWith(const std::string& body) {
  return R"(
    .global .u32 table[8];
    .shared .u32 tile[8];
    .func (.param .b32 result) helper(.param .b64 argument);
    .entry k(.param .u32 count) {
      .reg .pred p, q;
      .reg .b16 b16; .reg .u16 u16; .reg .f16 f16;
      .reg .b32 b32, %r<4>; .reg .u32 u32; .reg .s32 s32; .reg .f32 f32;
      .reg .b64 b64; .reg .u64 u64; .reg .f64 f64;
  )" + body +
         "\n}";
}

Function readBody(const std::string& body) {
  const ModulePointer module = parse(kernelWith(body));
  return module->function(module->findFunction("k").value());
}

std::string codesOf(const std::vector<std::string>& texts) {
  std::string codes;
  for (const Diagnostic& diagnostic : errorOf(texts).diagnostics)
    codes += (codes.empty() ? "" : " ") + diagnostic.code;
  return codes;
}

std::string reportOf(const std::string& text) { return errorOf({text}).what(); }

std::string messageIn(const std::string& body) {
  return errorOf({kernelWith(body)}).diagnostics.at(0).message;
}

} // namespace vgpu::ptx::test
