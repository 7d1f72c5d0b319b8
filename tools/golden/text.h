// Compares what a program printed with what it should have.
#pragma once

#include "runtime/launch_file/compare.h"

#include <memory>

namespace vgpu::tools {

/// An ECMAScript regular expression.
class Pattern {
public:
  /// Throws if it is malformed.
  explicit Pattern(const std::string& expression);

  bool occursIn(const std::string& text) const;
  std::string replaceIn(const std::string& text, const char* replacement) const;

private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

struct TextRules {
  std::vector<Pattern> masks;                 ///< What they match in a line is not compared.
  std::optional<launch::Tolerance> tolerance; ///< For the numbers in a line.
};

/// The differing lines with some around them, or nothing. A BOM and the kind of line ending do not
/// count.
std::string diffText(std::string_view expected, std::string_view got, const TextRules& rules);

} // namespace vgpu::tools
