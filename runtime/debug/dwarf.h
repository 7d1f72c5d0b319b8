// The variables of a function that was compiled with `-G`.
#pragma once

#include "frontend/debug_data.h"
#include "runtime/debug/value.h"

namespace vgpu::debug {

/// Indices into a function's body.
struct Stretch {
  uint32_t begin = 0, end = UINT32_MAX;

  bool holds(uint32_t instruction) const { return instruction >= begin && instruction < end; }
};

struct SourceVariable {
  enum class Role : uint8_t { Global, Parameter, Local };

  /// Where it is for a stretch of the code.
  struct Home {
    enum class Kind : uint8_t {
      Register,   ///< In the register `name`.
      AtRegister, ///< At the generic address in that register, plus `offset`.
      AtSymbol,   ///< At the PTX variable `name`, plus `offset`.
      Constant,   ///< It is `offset`.
    };
    Kind kind;
    std::string name;
    uint64_t offset = 0;
    Stretch stretch;
  };

  std::string name;
  Role role;
  TypePtr type;
  Stretch scope;
  std::vector<Home> homes;
};

/// Those of inner scopes come later. What is malformed is left out.
std::vector<SourceVariable> readVariables(ptx::DebugData data);

} // namespace vgpu::debug
