#include "frontend/source_text.h"

#include "frontend/input_limits.h"

#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>

namespace vgpu::ptx {
namespace {

[[noreturn]] void refuse(const Source& source, const std::string& code, const std::string& why) {
  throw Error(source.name + ": error: " + why + " [" + code + "]\n", {{code, why}});
}

bool looksLikeUtf16(std::string_view text) {
  const bool unmarked = text.size() >= 4 && (text[0] == 0) != (text[1] == 0) &&
                        (text[0] == 0) == (text[2] == 0) && (text[1] == 0) == (text[3] == 0);
  return unmarked || text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
}

std::string_view cleanText(const Source& source) {
  std::string_view text = source.text;
  if (looksLikeUtf16(text))
    refuse(source, "encoding", "the text is UTF-16; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF"))
    text.remove_prefix(3);
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

/// Control characters would act on the reader's terminal.
std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char c) { return (c < ' ' && c != '\t' && c != '\n') || c == 0x7F; },
      '?');
  return result;
}

} // namespace

SourceText::SourceText(std::vector<Source> sources) {
  for (Source& source : sources) {
    const std::string_view text = cleanText(source);
    if (text_.size() + text.size() > limits::kTextBytes)
      refuse(source, "limit",
             "a module may have at most " + std::to_string(limits::kTextBytes >> 20) +
                 " MiB of PTX");
    extents_.push_back({static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(text.size())});
    text_.append(text).push_back('\n');
    names_.push_back(std::move(source.name));
  }
}

Position SourceText::position(Range range) const {
  if (extents_.empty())
    return {};
  std::call_once(linesCounted_, [this] {
    for (size_t start = 0; start < text_.size(); start = text_.find('\n', start) + 1)
      lineStarts_.push_back(start);
  });
  const auto lineOf = [this](uint32_t offset) {
    return std::ranges::upper_bound(lineStarts_, offset) - 1;
  };
  const auto extent = std::ranges::upper_bound(extents_, range.offset, {}, &Range::offset) - 1;
  const auto line = lineOf(range.offset);
  return {names_[extent - extents_.begin()],
          static_cast<uint32_t>(line - lineOf(extent->offset) + 1), range.offset - *line + 1};
}

std::string_view SourceText::lineAt(Range range, uint32_t reach) const {
  const uint32_t before = std::min(position(range).column - 1, reach);
  const std::string_view line = all().substr(range.offset - before, before + reach);
  return line.substr(0, line.find_first_of("\r\n", before));
}

std::string SourceText::render(const Diagnostic& diagnostic) const {
  // Mangled names and tables make lines far wider than a screen.
  constexpr unsigned kContext = 120;
  const Position place = position(diagnostic.range);
  const std::string_view line = lineAt(diagnostic.range, kContext);
  const unsigned before = std::min(place.column - 1, kContext);

  std::string result = std::string(place.file) + ":" + std::to_string(place.line) + ":" +
                       std::to_string(place.column) + ": ";
  llvm::raw_string_ostream stream(result);
  const std::pair<unsigned, unsigned> marked(before, before + diagnostic.range.length);
  const std::string message =
      diagnostic.message + (diagnostic.code.empty() ? "" : " [" + diagnostic.code + "]");
  const llvm::SourceMgr manager;
  llvm::SMDiagnostic(manager, {}, "", static_cast<int>(place.line), static_cast<int>(before),
                     llvm::SourceMgr::DK_Error, message, line, marked)
      .print(nullptr, stream, /*ShowColors=*/false);
  for (const std::string& note : diagnostic.notes)
    stream << "note: " << note << '\n';
  return printable(result);
}

} // namespace vgpu::ptx
