// Places in a module's text, and messages about them in the manner of clang.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace vgpu::ptx {

/// A stretch of a module's text, in bytes.
struct Range {
  uint32_t offset = 0;
  uint32_t length = 0;
};

struct Diagnostic {
  std::string code; ///< Names the kind for tests and tools, such as "unknown-register".
  std::string message;
  Range range;
  std::vector<std::string> notes;
};

/// The PTX is invalid, or a kernel needs something that vgpu lacks. `what()` is the rendered text.
class Error : public std::runtime_error {
public:
  Error(const std::string& rendered, std::vector<Diagnostic> diagnostics, bool unsupported = false)
      : std::runtime_error(rendered), diagnostics(std::move(diagnostics)),
        unsupported(unsupported) {}

  std::vector<Diagnostic> diagnostics;
  bool unsupported; ///< The PTX itself is valid.
};

} // namespace vgpu::ptx
