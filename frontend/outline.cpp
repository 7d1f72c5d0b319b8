#include "frontend/outline.h"

#include "frontend/reporter.h"
#include "frontend/source_text.h"

#include <array>

namespace vgpu::ptx {
namespace {

using syntax::Word;

constexpr auto kWordCharacters = [] {
  std::array<bool, 256> table{};
  for (const char c : std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                       "0123456789_$%"))
    table[static_cast<unsigned char>(c)] = true;
  return table;
}();

bool inWord(char c) { return kWordCharacters[static_cast<unsigned char>(c)]; }

/// Splits text roughly as the grammar's lexer does, many times as fast.
class Scanner {
public:
  Scanner(const SourceText& text, Range range)
      : text_(text.all().substr(0, range.offset + range.length)), at_(range.offset) {}

  /// A directive, a name with its modifiers, a string or one character; empty at the end.
  Word next() {
    skipBlanks();
    const uint32_t start = at_;
    if (at_ < text_.size()) {
      const char first = text_[at_++];
      if (first == '"')
        skipString();
      else if (first == '.' || inWord(first))
        while (inWord(peek()) || (peek() == '.' && first != '.'))
          ++at_;
    }
    return {text_.substr(start, at_ - start), {start, at_ - start}};
  }

  Range since(uint32_t start) const { return {start, at_ - start}; }

private:
  char peek(uint32_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  bool atLineEnd() const { return at_ == text_.size() || peek() == '\n' || peek() == '\r'; }

  void skipBlanks() {
    for (;;) {
      const char c = peek();
      if (c == ' ' || (c >= '\t' && c <= '\r')) {
        ++at_;
      } else if (c == '/' && peek(1) == '/') {
        while (!atLineEnd())
          ++at_;
      } else if (c == '/' && peek(1) == '*') {
        const size_t end = text_.find("*/", at_ + 2);
        if (end == std::string_view::npos)
          fail("syntax", {at_, 2}, "this comment is never closed");
        at_ = end + 2;
      } else {
        return;
      }
    }
  }

  void skipString() {
    while (!atLineEnd()) {
      const char c = text_[at_++];
      if (c == '"')
        return;
      if (c == '\\' && !atLineEnd())
        ++at_;
    }
  }

  std::string_view text_;
  uint32_t at_;
};

bool isLinkage(std::string_view word) {
  return word == ".visible" || word == ".extern" || word == ".weak";
}

bool startsFunction(std::string_view word) { return word == ".entry" || word == ".func"; }

/// Moves past the brace that matches `open`. Returns whether `.global` or `.const` came by.
bool skipBlock(Scanner& scanner, Word open) {
  bool moduleSpaces = false;
  for (size_t depth = 1; depth > 0;) {
    const std::string_view word = scanner.next().text;
    if (word.empty() || startsFunction(word))
      fail("syntax", open.range, "this '{' has no matching '}'");
    depth += word == "{" ? 1 : 0;
    depth -= word == "}" ? 1 : 0;
    moduleSpaces |= word == ".global" || word == ".const";
  }
  return moduleSpaces;
}

FunctionOutline scanFunction(Scanner& scanner, Word linkage, Word keyword) {
  FunctionOutline function{linkage};
  function.kernel = keyword.text == ".entry";
  int parentheses = 0;
  Word word = scanner.next();
  // The semicolon after a string ends a `.pragma`.
  for (bool afterString = false;
       !word.text.empty() && word.text != "{" && (word.text != ";" || afterString);
       word = scanner.next()) {
    parentheses += word.text == "(" ? 1 : word.text == ")" ? -1 : 0;
    afterString = word.text.front() == '"';
    if (parentheses == 0 && function.name.text.empty() && inWord(word.text.front()))
      function.name = word;
  }
  if (function.name.text.empty())
    fail("syntax", keyword.range, "expected a function's name after " + quote(keyword.text));
  function.defined = word.text == "{";
  if (function.defined)
    function.mayHaveModuleVariables = skipBlock(scanner, word);
  function.range = scanner.since((linkage.text.empty() ? keyword : linkage).range.offset);
  return function;
}

SectionOutline scanSection(Scanner& scanner, Word keyword) {
  // The name is one word or several, such as `.nv.info`.
  const Word name = scanner.next();
  Word word = name;
  while (word.text.starts_with('.') || (!word.text.empty() && inWord(word.text.front())))
    word = scanner.next();
  if (word.text != "{")
    fail("syntax", keyword.range, "expected a name and '{' after '.section'");
  skipBlock(scanner, word);
  const Range rest = scanner.since(word.range.offset + 1);
  return {name.text, {rest.offset, rest.length - 1}};
}

void scanSource(Scanner scanner, Outline& result) {
  std::optional<uint32_t> directivesStart;
  const auto endDirectives = [&](uint32_t end) {
    if (directivesStart && *directivesStart < end)
      result.directives.push_back({*directivesStart, end - *directivesStart});
    directivesStart.reset();
  };
  Word previous;
  for (Word word = scanner.next(); !word.text.empty(); previous = word, word = scanner.next()) {
    if (startsFunction(word.text)) {
      const Word linkage = isLinkage(previous.text) ? previous : Word{};
      result.functions.push_back(scanFunction(scanner, linkage, word));
      endDirectives(result.functions.back().range.offset);
    } else if (word.text == ".section") {
      endDirectives(word.range.offset);
      result.sections.push_back(scanSection(scanner, word));
    } else if (!directivesStart) {
      directivesStart = word.range.offset;
    }
  }
  endDirectives(previous.range.offset + previous.range.length);
}

} // namespace

Outline outline(const SourceText& text, Range source, Reporter& reporter) {
  Outline result;
  const bool scanned = reporter.attempt([&] { scanSource(Scanner(text, source), result); });
  if (scanned && result.functions.empty() && result.directives.empty())
    reporter.add({"empty", "there is no PTX in this text", {source.offset, 0}});
  return result;
}

std::vector<Word> wordsIn(const SourceText& text, Range range) {
  Scanner scanner(text, range);
  std::vector<Word> words;
  for (Word word = scanner.next(); !word.text.empty(); word = scanner.next())
    words.push_back(word);
  return words;
}

void forEachNameOutsideCalls(const SourceText& text, const FunctionOutline& function,
                             const std::function<void(std::string_view)>& visit) {
  Scanner scanner(text, function.range);
  bool inBody = false;
  bool inCall = false;
  for (std::string_view word = scanner.next().text; !word.empty(); word = scanner.next().text) {
    inBody |= word == "{";
    inCall = word == "call" || word.starts_with("call.") || (inCall && word != ";");
    if (inBody && !inCall && inWord(word.front()))
      visit(word);
  }
}

} // namespace vgpu::ptx
