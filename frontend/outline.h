// A quick scan that finds a module's functions, so that each can be parsed when it is first needed.
#pragma once

#include "frontend/syntax.h"

#include <functional>

namespace vgpu::ptx {

struct FunctionOutline {
  syntax::Word linkage, name;
  Range range; ///< Of all its text.
  bool kernel = false;
  bool defined = false;
  /// Its body may declare `.global` or `.const` variables, which belong to the module.
  bool mayHaveModuleVariables = false;
};

struct SectionOutline {
  std::string_view name;
  Range data; ///< Between its braces.
};

struct Outline {
  std::vector<FunctionOutline> functions;
  /// The text between the functions, without `.section` data.
  std::vector<Range> directives;
  std::vector<SectionOutline> sections;
};

/// Reports a comment or a function that never ends.
Outline outline(const SourceText& text, Range source, Reporter& reporter);

/// Directives, names, numbers and single characters, without comments.
std::vector<syntax::Word> wordsIn(const SourceText& text, Range range);

/// Visits the names in a function's body, apart from those in `call` instructions.
void forEachNameOutsideCalls(const SourceText& text, const FunctionOutline& function,
                             const std::function<void(std::string_view)>& visit);

} // namespace vgpu::ptx
