#include "frontend/debug_data.h"

#include "frontend/constant.h"
#include "frontend/reporter.h"

#include <unordered_map>

namespace vgpu::ptx {
namespace {

using syntax::Word;

class Assembler {
public:
  Assembler(const SourceText& text, DebugData& data) : text_(text), data_(data) {}

  void run(std::span<const SectionOutline> sections) {
    // The first pass only finds the offsets of labels, which may be used before they are defined.
    for (const bool last : {false, true}) {
      resolving_ = last;
      data_.sections.clear();
      for (const SectionOutline& section : sections)
        assemble(wordsIn(text_, section.data), data_.sections[std::string(section.name)]);
    }
  }

private:
  void assemble(std::span<const Word> words, std::string& bytes) {
    unsigned size = 1;
    while (!words.empty()) {
      const std::string_view first = words.front().text;
      const std::optional<Type> type = first[0] == '.' ? typeNamed(first.substr(1)) : std::nullopt;
      if (words.size() > 1 && words[1].text == ":") {
        offsets_[first] = bytes.size();
        words = words.subspan(2);
      } else if (type || first == ",") {
        size = type ? std::min<unsigned>(bytesOf(*type), sizeof(uint64_t)) : size;
        words = words.subspan(1);
      } else {
        const uint64_t value = takeSum(words);
        bytes.append(reinterpret_cast<const char*>(&value), size);
      }
    }
  }

  uint64_t takeSum(std::span<const Word>& words) {
    const auto isSign = [&] { return words[0].text == "+" || words[0].text == "-"; };
    uint64_t sum = 0;
    do {
      const bool negative = words[0].text == "-";
      if (isSign() && words.size() > 1)
        words = words.subspan(1);
      sum += negative ? -valueOf(words[0]) : valueOf(words[0]);
      words = words.subspan(1);
    } while (!words.empty() && isSign());
    return sum;
  }

  uint64_t valueOf(Word word) {
    const char first = word.text[0];
    if (first == '.' || !resolving_) // A section's name stands for its start.
      return 0;
    if (first >= '0' && first <= '9')
      return integerLiteral(word);
    if (const auto label = offsets_.find(word.text); label != offsets_.end())
      return label->second;
    const auto [entry, added] = numbers_.try_emplace(word.text, data_.symbols.size() + 1);
    if (added)
      data_.symbols.emplace_back(word.text);
    return entry->second << DebugData::kSymbolShift;
  }

  const SourceText& text_;
  DebugData& data_;
  bool resolving_ = false;
  std::unordered_map<std::string_view, uint64_t> offsets_, numbers_;
};

} // namespace

std::string_view DebugData::symbolAt(uint64_t address) const {
  const uint64_t index = (address >> kSymbolShift) - 1;
  return index < symbols.size() ? symbols[index] : std::string_view();
}

DebugData readDebugData(const SourceText& text, Range function,
                        std::span<const SectionOutline> sections) {
  DebugData data;
  Reporter reporter(text);
  reporter.attempt([&] { Assembler(text, data).run(sections); });
  const std::optional<syntax::Function> written = syntax::parseFunction(text, function, reporter);
  reporter.finish();
  for (uint32_t instructions = 0; const syntax::Statement& statement : written.value().body) {
    instructions += std::holds_alternative<syntax::Instruction>(statement) ? 1 : 0;
    if (const auto* label = std::get_if<syntax::Label>(&statement))
      data.labels.emplace(label->name.text, instructions);
  }
  return data;
}

} // namespace vgpu::ptx
