// A module: one PTX text, or several linked together.
#pragma once

#include "frontend/form.h"
#include "frontend/ir.h"

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace vgpu::ptx {

struct Source {
  std::string name; ///< For messages, such as "saxpy.ptx".
  std::string text;
};

/// What is known of a function before its body is parsed.
struct FunctionEntry {
  std::string name;
  bool kernel = false;
  bool defined = false; ///< Otherwise only declared, as `vprintf` is.
};

/// A place in the PTX, counted from 1.
struct Position {
  std::string_view file;
  uint32_t line = 0, column = 0;
};

struct DebugData;

/// Safe to share between threads. Ranges count through all the sources, end to end.
class Module {
public:
  enum class Checking : uint8_t {
    BySize,     ///< Text under 128 KB is checked whole at once; larger text on first use.
    OnFirstUse, ///< For text that a compiler wrote into a binary.
    Whole,
  };

  /// Parses and links the sources. Throws Error with all that is wrong.
  static std::shared_ptr<const Module> parse(std::vector<Source> sources, const FormTable& forms,
                                             Checking checking = Checking::BySize);
  virtual ~Module() = default;

  /// Both lists are complete from the start.
  virtual std::span<const Variable> variables() const = 0;
  virtual std::span<const FunctionEntry> functions() const = 0;
  virtual std::optional<uint32_t> findFunction(std::string_view name) const = 0;
  /// Parses the function if this is its first use, which may throw Error. One that is only
  /// declared has its parameters and no body.
  virtual const Function& function(uint32_t index) const = 0;
  /// The functions that a pointer may lead to: those named other than as a call's target.
  virtual std::span<const uint32_t> addressTakenFunctions() const = 0;

  /// The highest `.target`, such as 90.
  virtual unsigned architecture() const = 0;
  virtual Position position(Range range) const = 0;
  virtual std::string_view textOf(Range range) const = 0;
  /// The line of PTX on which the range starts, up to `reach` bytes to either side of that place.
  virtual std::string_view lineAt(Range range, uint32_t reach) const = 0;
  /// The path in a `.file` directive, or nothing.
  virtual std::string_view sourceFile(uint32_t file) const = 0;
  /// For one of its functions. Throws Error if the `.section` data is malformed.
  virtual DebugData debugData(const Function& function) const = 0;
  /// The place, the message and its code, the line of text with a caret, then the notes.
  virtual std::string render(const Diagnostic& diagnostic) const = 0;
};

} // namespace vgpu::ptx
