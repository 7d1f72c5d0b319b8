// Limits on the two things for which the passes' work grows faster than a function's length.
#pragma once

#include "frontend/ir.h"

#include <stdexcept>
#include <string>

namespace vgpu::vm {

constexpr unsigned kDeepestLoops = 500;
/// The values that are live at the start of a basic block, summed over a function's blocks.
constexpr size_t kMostLiveValues = 20'000'000;

/// compileKernel turns it into a diagnostic at the function.
struct TooComplex : std::runtime_error {
  TooComplex(const ptx::Function& function, const std::string& reason)
      : std::runtime_error("'" + function.name + "' is too complex: " + reason),
        range(function.range) {}

  ptx::Range range;
};

} // namespace vgpu::vm
