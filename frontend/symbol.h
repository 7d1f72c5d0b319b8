// What a name stands for.
#pragma once

#include "frontend/ir.h"
#include "frontend/syntax.h"

#include <unordered_map>

namespace vgpu::ptx {

struct Symbol {
  enum class Kind : uint8_t {
    Register,
    Variable,
    ModuleVariable,
    Function,
    Label,
    Opaque, ///< A `.texref`, `.surfref` or `.samplerref`.
  };
  static constexpr uint32_t kUnused = UINT32_MAX;

  Kind kind = Kind::Register;
  /// As in Operand. A register has none until it is used; a vector's components follow it.
  uint32_t index = kUnused;
  Type type = Type::B32;
  unsigned vectorLength = 1;
  Space space = Space::Generic;
  const syntax::Label* label = nullptr;
};

using SymbolTable = std::unordered_map<std::string, Symbol>;

} // namespace vgpu::ptx
