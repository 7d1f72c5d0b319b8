#include "frontend/names.h"

#include <llvm/Demangle/Demangle.h>

#include <algorithm>
#include <memory>

namespace vgpu::ptx {

std::string plainName(const std::string& symbol) {
  llvm::ItaniumPartialDemangler demangler;
  if (!symbol.starts_with("_Z") || demangler.partialDemangle(symbol.c_str()))
    return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      demangler.isFunction() ? demangler.getFunctionName(nullptr, nullptr)
                             : demangler.finishDemangle(nullptr, nullptr),
      std::free);
  std::string plain = name ? name.get() : symbol;
  // Numba hangs a hundred characters of these on each kernel.
  for (size_t tag = 0; (tag = plain.find("[abi:", tag)) != std::string::npos;)
    plain.erase(tag, std::min(plain.find(']', tag), plain.size()) - tag + 1);
  return plain;
}

} // namespace vgpu::ptx
