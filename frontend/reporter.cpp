#include "frontend/reporter.h"

#include "frontend/input_limits.h"
#include "frontend/source_text.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>

namespace vgpu::ptx {
namespace {

constexpr size_t kLongestName = 200;

} // namespace

void fail(std::string code, Range range, std::string message) {
  throw Failure({std::move(code), std::move(message), range});
}

void Reporter::add(Diagnostic diagnostic) {
  // A function that declares module variables is read twice.
  const auto samePlace = [&](const Diagnostic& each) {
    return each.range.offset == diagnostic.range.offset;
  };
  if (std::ranges::any_of(diagnostics_, samePlace))
    return;
  diagnostics_.push_back(std::move(diagnostic));
  if (diagnostics_.size() == limits::kErrors)
    finish();
}

void Reporter::finish() {
  if (diagnostics_.empty())
    return;
  std::ranges::stable_sort(diagnostics_, {}, [](const auto& each) { return each.range.offset; });
  std::string rendered;
  for (const Diagnostic& diagnostic : diagnostics_)
    rendered += text_.render(diagnostic);
  if (diagnostics_.size() == limits::kErrors)
    rendered += "note: stopped after " + counted(limits::kErrors, "error") + "\n";
  const bool valid = std::ranges::all_of(
      diagnostics_, [](const Diagnostic& each) { return each.code == "unsupported"; });
  throw Error(rendered, std::move(diagnostics_), valid);
}

std::string quote(std::string_view text) {
  return "'" + std::string(text.substr(0, kLongestName)) +
         (text.size() > kLongestName ? "...'" : "'");
}

std::string counted(uint64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string didYouMean(std::string_view written, std::span<const std::string> names,
                       std::string_view prefix) {
  if (written.size() > kLongestName)
    return "";
  const std::string* nearest = nullptr;
  unsigned least = (written.size() + 2) / 3 + 1;
  for (const std::string& name : names) {
    // Swapped letters are one slip, though they take two edits.
    const unsigned distance =
        std::ranges::is_permutation(written, name) && written.size() <= 8
            ? 1
            : llvm::StringRef(written).edit_distance_insensitive(name, true, least);
    if (name != written && distance < least && distance < written.size()) {
      least = distance;
      nearest = &name;
    }
  }
  return nearest ? "; did you mean " + quote(std::string(prefix) + *nearest) + "?" : "";
}

} // namespace vgpu::ptx
