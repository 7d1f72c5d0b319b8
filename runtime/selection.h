// Which kernels, launches and blocks are analysed.
#pragma once

#include "vgpu/analysis.h"

#include <string_view>

namespace vgpu::rt {

class NumberSet {
public:
  /// Such as "0,4-7,100-". Empty text gives all numbers. `what` names the list in an error.
  NumberSet(std::string_view list, const char* what);

  bool all() const { return ranges_.empty(); }
  bool contains(uint64_t number) const;

private:
  std::vector<std::pair<uint64_t, uint64_t>> ranges_; // Both ends belong to each.
};

/// Whether the pattern, in which `*` stands for any text, is the whole of `name`.
bool matchesPattern(std::string_view pattern, std::string_view name);
/// The same for a kernel's symbol or its plain name, with or without template arguments.
bool matchesKernel(std::string_view pattern, const std::string& symbol);

class Selection {
public:
  explicit Selection(const AnalysisOptions& options);

  bool hasKernel(const std::string& symbol) const;

  const NumberSet launches; ///< They count the launches of the selected kernels.
  const NumberSet blocks;   ///< Block (x, y, z) is x + gridDim.x * (y + gridDim.y * z).

private:
  std::vector<std::string> kernels_;
};

} // namespace vgpu::rt
