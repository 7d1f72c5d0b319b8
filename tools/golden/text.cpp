#include "tools/golden/text.h"

#include "tools/support.h"

#include <charconv>
#include <regex>

namespace vgpu::tools {

struct Pattern::Compiled {
  std::regex expression;
};

Pattern::Pattern(const std::string& expression) try
    : compiled_(std::make_shared<Compiled>(std::regex(expression))) {
} catch (const std::regex_error& error) {
  throw badInput("'{0}' is not a regular expression: {1}", expression, error.what());
}

bool Pattern::occursIn(const std::string& text) const {
  return std::regex_search(text, compiled_->expression);
}

std::string Pattern::replaceIn(const std::string& text, const char* replacement) const {
  return std::regex_replace(text, compiled_->expression, replacement);
}

namespace {

using Lines = std::vector<std::string>;

constexpr size_t kContextLines = 2, kMostLinesShown = 40, kLongestLineShown = 200;
/// How far ahead the diff looks for the two texts to agree again.
constexpr size_t kLookahead = 100;

Lines linesOf(StringRef text, const TextRules& rules) {
  text.consume_front("\xEF\xBB\xBF");
  Lines lines;
  while (!text.empty()) {
    const auto [line, rest] = text.split('\n');
    lines.push_back(line.rtrim('\r').str());
    for (const Pattern& mask : rules.masks)
      lines.back() = mask.replaceIn(lines.back(), "<masked>");
    text = rest;
  }
  return lines;
}

/// Takes a number off the front, with the spaces that pad it into a column.
std::optional<double> takeNumber(StringRef& text) {
  const StringRef digits = text.ltrim(' ');
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc())
    return std::nullopt;
  text = digits.drop_front(end - digits.begin());
  return value;
}

bool agreeWithin(StringRef expected, StringRef got, const launch::Tolerance& tolerance) {
  while (!expected.empty() && !got.empty()) {
    StringRef expectedRest = expected, gotRest = got;
    const auto want = takeNumber(expectedRest), have = takeNumber(gotRest);
    if (want && have ? !tolerance.allows(*have, *want) : expected[0] != got[0])
      return false;
    expected = want && have ? expectedRest : expected.drop_front();
    got = want && have ? gotRest : got.drop_front();
  }
  return expected.empty() && got.empty();
}

class Differ {
public:
  Differ(StringRef expected, StringRef got, const TextRules& rules)
      : expected_(linesOf(expected, rules)), got_(linesOf(got, rules)),
        tolerance_(rules.tolerance) {}

  std::string diff() {
    size_t want = 0, have = 0, shownUpTo = 0;
    while (want < expected_.size() || have < got_.size()) {
      if (agree(want, have)) {
        ++want, ++have;
        continue;
      }
      if (shown_.size() >= kMostLinesShown) {
        shown_.emplace_back("...");
        break;
      }
      const auto [missing, extra] = distanceToAgreement(want, have);
      shown_.push_back(formatv("@@ line {0} @@", want + 1));
      const size_t context = std::min(kContextLines, want - shownUpTo);
      show(' ', expected_, want - context, context);
      show('-', expected_, want, missing);
      show('+', got_, have, extra);
      shownUpTo = want += missing;
      have += extra;
    }
    return llvm::join(shown_, "\n");
  }

private:
  bool agree(size_t want, size_t have) const {
    if (want >= expected_.size() || have >= got_.size())
      return false;
    return expected_[want] == got_[have] ||
           (tolerance_ && agreeWithin(expected_[want], got_[have], *tolerance_));
  }

  /// The fewest lines to skip in each text; all that are left if they do not agree again soon.
  std::pair<size_t, size_t> distanceToAgreement(size_t want, size_t have) const {
    for (size_t skipped = 1; skipped <= kLookahead; ++skipped)
      for (size_t missing = 0; missing <= skipped; ++missing)
        if (agree(want + missing, have + skipped - missing))
          return {missing, skipped - missing};
    return {expected_.size() - want, got_.size() - have};
  }

  void show(char mark, const Lines& lines, size_t first, size_t count) {
    constexpr size_t kMostInARow = kMostLinesShown / 2;
    for (size_t index = first; index < first + std::min(count, kMostInARow); ++index)
      shown_.push_back(mark + lines[index].substr(0, kLongestLineShown) +
                       (lines[index].size() > kLongestLineShown ? "..." : ""));
    if (count > kMostInARow)
      shown_.push_back(formatv("{0}... and {1} more", mark, count - kMostInARow));
  }

  Lines expected_, got_, shown_;
  std::optional<launch::Tolerance> tolerance_;
};

} // namespace

std::string diffText(std::string_view expected, std::string_view got, const TextRules& rules) {
  return Differ(expected, got, rules).diff();
}

} // namespace vgpu::tools
