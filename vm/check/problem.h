// What the checker finds, in the terms of the VM.
#pragma once

#include "frontend/ir.h"

#include <functional>

namespace vgpu::vm::check {

struct ThreadName {
  ptx::Extent block, thread;
};

/// An instruction that takes part in a problem.
struct Witness {
  const ptx::Instruction* instruction = nullptr;
  std::string description; ///< Such as "4-byte shared store".
  std::optional<ThreadName> thread;
};

/// A place in memory, as the user would name it.
struct Spot {
  ptx::Space space = ptx::Space::Generic;
  std::string variable; ///< Such as "buffer 'x'". Empty if there is none.
  int64_t offset = 0;
  uint64_t variableBytes = 0, elementBytes = 1;

  /// Such as "element 3 (offset 12) of buffer 'x' (64 bytes)".
  std::string text() const;
};

struct Problem {
  std::string_view kind;
  std::string message;
  std::vector<Witness> witnesses; ///< The first is where it showed.
  Spot spot;
  std::string advice;
  std::vector<std::string> notes;
  bool fatal = false; ///< The launch is about to end with a Fault for it.
};

/// Returns false if the user does not want to hear of the problem.
using ProblemSink = std::function<bool(const Problem&)>;

} // namespace vgpu::vm::check
