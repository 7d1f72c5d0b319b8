// The files that show a report: the HTML page, and the trace for Perfetto.
#include "runtime/profile/presentation.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MemoryBuffer.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

namespace vgpu::rt {
namespace {

/// All of web/, as one page with this mark where its data goes.
constexpr std::string_view kPage =
#include "generated/page.inc"
    ;
constexpr std::string_view kDataMark = "{{data}}";

constexpr size_t kMostDataBytes = 4'500'000;
constexpr size_t kLongestString = 2000, kLongestSourceLine = 300;
constexpr uintmax_t kLargestSource = 16 << 20;
constexpr unsigned kContextLines = 6;

/// Within a script element, only `<` can end the data.
std::string embeddable(const Json& json) {
  const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  return llvm::join(llvm::split(text, '<'), "\\u003c");
}

/// Keeps the entries with the greatest values of a field, in their order. Returns how many go.
size_t keepGreatest(Json& list, const char* field, size_t count) {
  if (list.size() <= count)
    return 0;
  std::vector<std::pair<double, size_t>> ranks;
  for (const Json& entry : list)
    ranks.emplace_back(-entry.value(field, 0.0), ranks.size());
  std::ranges::sort(ranks);
  ranks.resize(count);
  std::ranges::sort(ranks, {}, &std::pair<double, size_t>::second);
  Json kept = Json::array();
  for (const auto& [value, index] : ranks)
    kept.push_back(std::move(list[index]));
  return std::exchange(list, std::move(kept)).size() - count;
}

void shortenStrings(Json& json) {
  if (auto* text = json.get_ptr<std::string*>(); text && text->size() > kLongestString)
    *text = text->substr(0, kLongestString) + "...";
  if (json.is_structured())
    for (Json& element : json)
      shortenStrings(element);
}

/// PTX may name any file, and the page may be passed on, so only what looks like source is read.
std::vector<std::string> readSource(const std::filesystem::path& path) {
  static const std::set<std::string> kSuffixes{".cu",  ".cuh", ".c",   ".cc",  ".cpp",
                                               ".cxx", ".h",   ".hpp", ".inl", ".py",
                                               ".jl",  ".rs",  ".cl",  ".f90"};
  std::error_code error;
  if (!kSuffixes.contains(path.extension()) || file_size(path, error) > kLargestSource)
    return {};
  const auto file = llvm::MemoryBuffer::getFile(path.string());
  std::vector<std::string> lines;
  if (!file)
    return lines;
  llvm::StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  for (const llvm::StringRef line : llvm::split(text, '\n'))
    lines.push_back(line.rtrim().take_front(kLongestSourceLine).str());
  return lines;
}

class Sources {
public:
  /// The lines around those that the kernel ran: a file's index, a number and the text.
  Json excerptFor(const Json& kernel) {
    std::set<std::pair<size_t, unsigned>> wanted;
    for (const Json& line : kernel.at("lines")) {
      const unsigned number = line.at("line");
      const unsigned first = std::max(number, kContextLines + 1) - kContextLines;
      for (unsigned offset = 0; offset <= number - first + kContextLines / 2; ++offset)
        wanted.emplace(line.at("file"), first + offset);
    }
    Json excerpt = Json::array();
    for (const auto& [file, number] : wanted)
      if (const auto& lines = linesOf(kernel.at("files").at(file)); number - 1 < lines.size())
        excerpt.push_back({file, number, lines[number - 1]});
    return excerpt;
  }

private:
  const std::vector<std::string>& linesOf(const std::string& path) {
    const auto [entry, added] = files_.try_emplace(path);
    if (added)
      entry->second = readSource(path);
    return entry->second;
  }

  std::map<std::string, std::vector<std::string>> files_;
};

/// Cuts each list to what matters most in it. `room` is the most instructions for all kernels.
void trim(Json& run, size_t room) {
  const auto cut = [&](Json& owner, const char* list, const char* field, size_t count) {
    if (!owner.contains(list))
      owner[list] = Json::array();
    const std::string key = std::string("cut_") + list;
    const size_t gone = owner.value(key, size_t{0}) + keepGreatest(owner[list], field, count);
    owner[key] = gone;
  };
  cut(run, "kernels", "estimated_seconds", room / 400 + 1);
  cut(run, "launches", "estimated_seconds", room / 100);
  cut(run, "advice", "saved_seconds", room / 200);
  cut(run, "activities", "seconds", room / 100);
  cut(run, "findings", "", room / 100);
  cut(run, "timeline", "", room / 4);
  for (Json& kernel : run["kernels"]) {
    const size_t share = room / std::min<size_t>(run["kernels"].size(), 8);
    cut(kernel, "instructions", "share", share);
    cut(kernel, "lines", "share", share / 4);
  }
}

/// Of an earlier run, the page needs only the totals.
Json totalsOf(Json run) {
  trim(run, 16'000);
  for (const char* list : {"launches", "timeline", "findings", "advice"})
    run.erase(list);
  for (Json& kernel : run["kernels"])
    for (const char* part : {"instructions", "lines", "masks", "files"})
      kernel.erase(part);
  return run;
}

} // namespace

std::string pageOf(const Json& report, const Json& baseline) {
  Json data = {{"run", report}, {"baseline", baseline.is_null() ? baseline : totalsOf(baseline)}};
  shortenStrings(data);
  Sources sources;
  std::string text;
  for (size_t room = 16'000; text.empty() || text.size() > kMostDataBytes; room /= 2) {
    // Nothing of an honest report is left by then.
    if (room == 0)
      data = {{"run", Json::object()}};
    trim(data["run"], room);
    for (Json& kernel : data["run"]["kernels"])
      kernel["source"] = sources.excerptFor(kernel);
    text = embeddable(data);
  }
  return std::string(kPage).replace(kPage.find(kDataMark), kDataMark.size(), text);
}

std::string traceOf(const Json& report) {
  Json events = Json::array();
  std::set<std::pair<uint64_t, uint64_t>> streams;
  for (const Json& span : report.value("timeline", Json::array())) {
    // Perfetto takes 0 for the idle task.
    const uint64_t device = span.at("device"), stream = span.at("stream");
    const Json track = {{"pid", device + 1}, {"tid", stream + 1}};
    const auto add = [&](Json event) {
      event.update(track);
      events.push_back(std::move(event));
    };
    if (streams.emplace(device, stream).second)
      for (const auto& [what, name] :
           {std::pair{"process_name", "Device " + std::to_string(device)},
            {"thread_name", "Stream " + std::to_string(stream)}})
        add({{"ph", "M"}, {"name", what}, {"args", {{"name", name}}}});
    add({{"ph", "X"},
         {"name", span.at("name")},
         {"cat", span.at("kind")},
         {"ts", span.at("start").get<double>() * 1e6},
         {"dur", span.at("seconds").get<double>() * 1e6},
         {"args", {{"bytes", span.at("bytes")}}}});
  }
  const Json trace = {{"traceEvents", std::move(events)}, {"displayTimeUnit", "ns"}};
  return trace.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace vgpu::rt
