// An operand whose names are resolved, but which no form has judged yet.
#pragma once

#include "frontend/constant.h"
#include "frontend/ir.h"

namespace vgpu::ptx {

struct Argument {
  Operand::Kind kind = Operand::Kind::Absent;
  Range range;
  uint32_t index = 0;
  uint64_t value = 0;
  Type type = Type::B32;        ///< Of a register or special register, as declared.
  Space space = Space::Generic; ///< Of a variable.
  Constant constant;            ///< Of an Immediate.
  char negation = 0;            ///< '!' or '-'.
  bool afterBar = false;        ///< It is the `p` of `d|p`.
  bool indexed = false;         ///< An Address written `name[index]`, which `mov` takes too.
  std::string_view selector;
  std::vector<Argument> elements;

  bool isVariable() const {
    return kind == Operand::Kind::Variable || kind == Operand::Kind::ModuleVariable;
  }
};

/// Thrown for an operand that is valid PTX, but that the IR cannot express.
struct UnsupportedOperand : std::exception {
  explicit UnsupportedOperand(std::string obstacle) : obstacle(std::move(obstacle)) {}
  std::string obstacle; ///< See Instruction::obstacle.
};

} // namespace vgpu::ptx
