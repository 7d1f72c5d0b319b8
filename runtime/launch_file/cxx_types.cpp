#include "runtime/launch_file/cxx_types.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Demangle/Demangle.h>

namespace vgpu::launch {

std::vector<std::string> cxxTypesOf(const std::string& kernel, size_t parameters) {
  std::vector<std::string> types(1);
  const std::string signature = llvm::demangle(kernel);
  int depth = 0;
  // Backwards, since template arguments before the list may have parentheses too.
  for (const char c : llvm::reverse(signature)) {
    depth -= c == '(' || c == '<';
    if (depth == 1 && c == ',')
      types.emplace(types.begin());
    else if (depth >= 1)
      types.front().insert(0, 1, c);
    depth += c == ')' || c == '>';
    if (depth == 0)
      break;
  }
  if (types.size() != parameters)
    types.assign(parameters, "");
  return types;
}

std::optional<ElementType> elementTypeOf(std::string_view cxxType) {
  const llvm::StringRef element = llvm::StringRef(cxxType).split('*').first.split(" const").first;
  const char* name = llvm::StringSwitch<const char*>(element.trim())
                         .Case("float", "f32")
                         .Case("double", "f64")
                         .Case("__half", "f16")
                         .Case("__nv_bfloat16", "bf16")
                         .Case("int", "s32")
                         .Case("unsigned int", "u32")
                         .Case("short", "s16")
                         .Case("unsigned short", "u16")
                         .Cases({"long", "long long"}, "s64")
                         .Cases({"unsigned long", "unsigned long long"}, "u64")
                         .Cases({"char", "signed char"}, "s8")
                         .Cases({"unsigned char", "bool"}, "u8")
                         .Default(nullptr);
  return name ? std::optional(ElementType::named(name)) : std::nullopt;
}

} // namespace vgpu::launch
