#include "runtime/check/suppressions.h"

#include "runtime/launch_file/input.h"
#include "runtime/selection.h"
#include "runtime/status.h"

#include <llvm/ADT/StringExtras.h>

namespace vgpu::rt {
namespace {

using launch::badInput;

const std::vector<std::string>& kinds() {
  static const std::vector<std::string> all{
      "race",          "out-of-bounds", "misaligned", "use-after-free",    "double-free",
      "uninitialized", "bad-mask",      "deadlock",   "barrier-divergence"};
  return all;
}

/// A pattern may leave out leading folders.
bool matchesFile(const std::string& pattern, const std::string& path) {
  return matchesPattern(pattern, path) || matchesPattern("*/" + pattern, path);
}

} // namespace

void Suppressions::Rule::add(std::string_view word) {
  const auto [key, value] = llvm::StringRef(word).split('=');
  if (value.empty() || (key != "kind" && key != "kernel" && key != "source"))
    throw badInput("expected kind=KIND, kernel=NAME or source=FILE[:LINE], and not '{0}'", word);
  if (key == "kernel") {
    kernel = value;
  } else if (key == "kind") {
    if (!llvm::is_contained(kinds(), value))
      throw badInput("unknown kind '{0}'{1}", value, launch::suggest(value, kinds()));
    kind = value;
  } else {
    const auto [name, number] = value.rsplit(':');
    if (!number.empty() && (number.getAsInteger(10, line) || line == 0))
      throw badInput("'{0}' is not a line's number", number);
    file = name;
  }
}

bool Suppressions::Rule::matches(const FindingSite& site) const {
  const auto isAt = [&](const std::string& path, uint32_t number) {
    return matchesFile(file, path) && (line == 0 || line == number);
  };
  return (kernel.empty() || matchesKernel(kernel, site.kernel)) &&
         (file.empty() || isAt(site.sourceFile, site.sourceLine) ||
          isAt(site.ptxFile, site.ptxLine));
}

Suppressions::Suppressions(const std::string& path) {
  if (path.empty())
    return;
  const auto contents = launch::readFile(path);
  llvm::StringRef lines = contents->getBuffer();
  lines.consume_front("\xEF\xBB\xBF");
  for (unsigned number = 0; const llvm::StringRef line : llvm::split(lines, '\n')) {
    llvm::SmallVector<llvm::StringRef> words;
    llvm::SplitString(line.split('#').first, words);
    Rule rule;
    launch::withPlace(text(path, ":", ++number), [&] {
      for (const llvm::StringRef word : words)
        rule.add(word);
    });
    if (!words.empty())
      rules_.push_back(rule);
  }
}

bool Suppressions::silence(const Finding& finding) const {
  return llvm::any_of(rules_, [&](const Rule& rule) {
    const auto matches = [&](const FindingSite& site) { return rule.matches(site); };
    return (rule.kind.empty() || rule.kind == finding.kind) &&
           (matches(finding.site) || llvm::any_of(finding.related, matches));
  });
}

} // namespace vgpu::rt
