// Why a launch ended early.
#pragma once

#include "frontend/ir.h"

#include <stdexcept>
#include <string>
#include <vector>

namespace vgpu::vm {

enum class FaultKind : uint8_t {
  OutOfBounds,
  Misaligned,
  IllegalInstruction, ///< An operand that the hardware refuses, such as barrier 16.
  BadCall,            ///< An indirect call or branch that leads nowhere.
  StackOverflow,
  Trap,
  Assertion,
  Deadlock,
  Unsupported,
  Stopped, ///< On the host's request. The notes say where the threads were.
};

/// The code in diagnostics, such as "out-of-bounds".
std::string_view nameOf(FaultKind kind);

/// `what()` is the whole diagnostic, with the line of PTX and the notes.
class Fault : public std::runtime_error {
public:
  Fault(FaultKind kind, const std::string& rendered) : std::runtime_error(rendered), kind(kind) {}

  FaultKind kind;
  ptx::Space space = ptx::Space::Generic; ///< Of a bad access.
  ptx::Extent block{}, thread{};
  uint32_t ptxLine = 0;
  std::string sourceFile;
  uint32_t sourceLine = 0;
};

} // namespace vgpu::vm
