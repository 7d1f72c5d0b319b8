// How the C++ API reports failure.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#define VGPU_API __attribute__((visibility("default")))

namespace vgpu {

enum class ErrorKind : uint8_t {
  InvalidArgument, ///< An option, a range, a launch's shape or its arguments.
  NotFound,        ///< No kernel, variable or file has that name.
  OutOfMemory,
  InvalidModule, ///< The PTX is wrong, or a binary holds none.
  Unsupported,   ///< The PTX is valid, but vgpu cannot run it.
  Fault,         ///< A kernel did something that it must not.
  Stopped,       ///< The caller stopped the launch. The message says where the threads were.
};

/// The thread that faulted.
struct FaultSite {
  std::array<uint32_t, 3> block{}, thread{};
  uint32_t ptxLine = 0;
  std::string sourceFile; ///< Empty if the PTX has no line information.
  uint32_t sourceLine = 0;
};

/// `what()` is ready to print. A diagnostic about PTX has its place, "error:", a caret and notes;
/// any other message is one plain sentence.
class VGPU_API Error : public std::runtime_error {
public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind(kind) {}

  ErrorKind kind;
  /// Names a diagnostic about PTX, such as "out-of-bounds". Empty for a plain sentence.
  std::string code;
  std::optional<FaultSite> site;
};

} // namespace vgpu
