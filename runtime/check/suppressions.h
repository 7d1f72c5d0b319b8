// A file of findings that the user does not want to hear of.
#pragma once

#include "vgpu/analysis.h"

namespace vgpu::rt {

class Suppressions {
public:
  /// An empty path gives none. Throws if the file cannot be read or a line is wrong.
  explicit Suppressions(const std::string& path);

  bool silence(const Finding& finding) const;

private:
  /// One line. A part that is left out matches anything.
  struct Rule {
    std::string kind, kernel, file;
    uint32_t line = 0;

    void add(std::string_view word);
    bool matches(const FindingSite& site) const;
  };

  std::vector<Rule> rules_;
};

} // namespace vgpu::rt
