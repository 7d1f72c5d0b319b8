// Collects a module's errors, so that several are shown in one go.
#pragma once

#include "frontend/diagnostic.h"

#include <span>
#include <string_view>

namespace vgpu::ptx {

class SourceText;

/// Abandons one statement. Reporter::attempt catches it.
struct Failure : std::exception {
  explicit Failure(Diagnostic diagnostic) : diagnostic(std::move(diagnostic)) {}
  Diagnostic diagnostic;
};

[[noreturn]] void fail(std::string code, Range range, std::string message);

class Reporter {
public:
  explicit Reporter(const SourceText& text) : text_(text) {}

  /// Throws Error once there are too many.
  void add(Diagnostic diagnostic);
  /// Throws Error if there are any.
  void finish();

  /// Returns whether the step ran to its end.
  template <class Step> bool attempt(const Step& step) {
    try {
      step();
      return true;
    } catch (Failure& failure) {
      add(std::move(failure.diagnostic));
      return false;
    }
  }

private:
  const SourceText& text_;
  std::vector<Diagnostic> diagnostics_;
};

/// In quotes, and shortened if it is very long.
std::string quote(std::string_view text);
/// Such as "1 operand" or "3 operands".
std::string counted(uint64_t count, std::string_view noun);
/// "; did you mean 'PREFIXname'?" for the nearest of the names, or nothing if none is near.
std::string didYouMean(std::string_view written, std::span<const std::string> names,
                       std::string_view prefix = "");

} // namespace vgpu::ptx
