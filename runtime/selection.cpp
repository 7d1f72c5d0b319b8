#include "runtime/selection.h"

#include "runtime/module.h"
#include "runtime/status.h"

#include <llvm/ADT/StringExtras.h>

#include <fnmatch.h>

#include <algorithm>

namespace vgpu::rt {

NumberSet::NumberSet(std::string_view list, const char* what) {
  if (list.empty())
    return;
  for (const llvm::StringRef item : llvm::split(list, ',')) {
    const auto [from, to] = item.split('-');
    uint64_t first = 0, last = UINT64_MAX;
    const bool bad = from.trim().getAsInteger(10, first) ||
                     (!to.trim().empty() && to.trim().getAsInteger(10, last));
    if (bad || last < first) {
      throw Failure(Status::InvalidValue,
                    text("cannot select ", what, " '", list, "': write a list such as 0,4-7"));
    }
    ranges_.emplace_back(first, item.contains('-') ? last : first);
  }
}

bool NumberSet::contains(uint64_t number) const {
  return all() || std::ranges::any_of(ranges_, [&](const auto& range) {
           return number >= range.first && number <= range.second;
         });
}

bool matchesPattern(std::string_view pattern, std::string_view name) {
  return fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), 0) == 0;
}

bool matchesKernel(std::string_view pattern, const std::string& symbol) {
  const std::string plain = plainName(symbol);
  return matchesPattern(pattern, symbol) || matchesPattern(pattern, plain) ||
         matchesPattern(pattern, plain.substr(0, plain.find('<')));
}

Selection::Selection(const AnalysisOptions& options)
    : launches(options.launches, "launches"), blocks(options.blocks, "blocks") {
  for (const llvm::StringRef pattern : llvm::split(options.kernels, ','))
    if (!pattern.trim().empty())
      kernels_.push_back(pattern.trim().str());
}

bool Selection::hasKernel(const std::string& symbol) const {
  return kernels_.empty() || std::ranges::any_of(kernels_, [&](const std::string& pattern) {
           return matchesKernel(pattern, symbol);
         });
}

} // namespace vgpu::rt
