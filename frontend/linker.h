// Reads what lies outside the functions of each source, and joins the sources' names.
#pragma once

#include "frontend/module.h"
#include "frontend/outline.h"
#include "frontend/symbol.h"

#include <map>

namespace vgpu::ptx {

/// One source.
struct Unit {
  SymbolTable symbols;
  unsigned architecture = 90;
  bool hasTarget = false;
  unsigned version = 90; ///< Of the ISA, times ten.
  bool debug = false;
  uint32_t firstFile = 0; ///< Added to its `.file` numbers, to keep the sources' apart.
  std::vector<SectionOutline> sections;
};

struct FunctionText {
  FunctionOutline outline;
  uint32_t unit = 0;
};

struct LinkedFunction {
  FunctionText chosen;              ///< The definition, if there is one.
  std::vector<FunctionText> others; ///< They must agree with it.
};

struct Linked {
  std::vector<Unit> units;
  std::vector<Variable> variables;
  /// These two are in step.
  std::vector<FunctionEntry> entries;
  std::vector<LinkedFunction> functions;
  /// The module variables that functions declare, by their declarator's offset and their name.
  std::map<std::pair<uint32_t, std::string>, Symbol> functionVariables;
  std::map<uint32_t, std::string> files;
};

/// Reports what is wrong. The result is then incomplete, but consistent.
Linked link(const SourceText& text, Reporter& reporter);

} // namespace vgpu::ptx
