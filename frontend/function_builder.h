// From a function's syntax to its checked IR.
#pragma once

#include "frontend/calls.h"
#include "frontend/linker.h"

namespace vgpu::ptx {

/// What lies around a function.
struct Surroundings {
  const FormTable& forms;
  const Linked& module;
  const Unit& unit;
  Callees callees;
};

/// Reports what is wrong. The result is then of no use.
Function buildFunction(const FunctionOutline& outline, const syntax::Function& written,
                       const Surroundings& surroundings, Reporter& reporter);

} // namespace vgpu::ptx
