// The profile in a terminal.
#include "runtime/profile/presentation.h"

#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/Path.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace vgpu::rt {
namespace {

using llvm::formatv;
using Row = std::vector<std::string>;

constexpr size_t kKernelsShown = 8, kLinesShown = 4, kChangesShown = 3, kLongestName = 36;

std::string timeText(double seconds) {
  if (seconds < 1e-3)
    return formatv("{0:F1} us", seconds * 1e6);
  return seconds < 1 ? formatv("{0:F2} ms", seconds * 1e3).str()
                     : formatv("{0:F2} s", seconds).str();
}

/// Control characters would act on the terminal.
std::string printable(std::string text, size_t longest = SIZE_MAX) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text.size() > longest ? text.substr(0, longest - 3) + "..." : text;
}

std::string placeText(const std::string& file, const Json& line) {
  return formatv("{0}:{1}", printable(llvm::sys::path::filename(file).str()), line.get<unsigned>());
}

/// The first row is the heading. `sides` has `l` or `r` for each column.
std::string tableText(const std::vector<Row>& rows, std::string_view sides) {
  std::vector<size_t> widths(sides.size());
  for (const Row& row : rows)
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  std::string text = "\n";
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += "  " + (sides[column] == 'l' ? row[column] + padding : padding + row[column]);
    }
    text += llvm::StringRef(line).rtrim().str() + "\n";
  }
  return rows.size() > 1 ? text : "";
}

/// The entries of a list with the greatest values of a field.
std::vector<const Json*> greatest(const Json& list, const char* field, size_t count) {
  std::vector<const Json*> entries;
  for (const Json& entry : list)
    entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(),
                           [&](const Json* entry) { return entry->at(field).get<double>(); });
  entries.resize(std::min(entries.size(), count));
  return entries;
}

/// Sectors for each request of global memory, and bank conflicts.
Row memoryCells(const Json& owner) {
  uint64_t requests = 0, sectors = 0;
  std::optional<uint64_t> conflicts;
  for (const Json& traffic : owner.value("traffic", Json::array())) {
    const auto cost = traffic.at("cost").get<uint64_t>();
    if (traffic.at("unit") == "wavefronts") {
      conflicts = conflicts.value_or(0) + cost - traffic.at("ideal").get<uint64_t>();
    } else if (traffic.at("kind").get<std::string>().starts_with("global")) {
      requests += traffic.at("requests").get<uint64_t>();
      sectors += cost;
    }
  }
  return {requests ? formatv("{0:F1}", 1.0 * sectors / requests).str() : "-",
          conflicts ? formatv("{0:N}", *conflicts).str() : "-"};
}

std::string kernelTable(const std::vector<const Json*>& kernels) {
  std::vector<Row> rows{{"Kernel", "Launches", "Duration", "Bound by", "Occupancy", "Threads/Warp",
                         "Sectors/Req", "Bank Conflicts"}};
  for (const Json* kernel : kernels) {
    const Json& lanes =
        kernel->at("metrics").at("smsp__thread_inst_executed_per_inst_executed.ratio");
    const Row memory = memoryCells(*kernel);
    rows.push_back({printable(kernel->at("name"), kLongestName), kernel->at("launches").dump(),
                    timeText(kernel->at("estimated_seconds")), kernel->at("bound"),
                    formatv("{0:P0}", kernel->at("occupancy").at("achieved").get<double>()),
                    formatv("{0:F1}", lanes.get<double>()), memory[0], memory[1]});
  }
  return tableText(rows, "lrrlrrrr");
}

std::string lineTable(const Json& kernel) {
  const bool source = !kernel.at("lines").empty();
  std::vector<Row> rows{{"Hottest in " + printable(kernel.at("name"), kLongestName), "Time",
                         "Threads/Warp", "Sectors/Req", "Bank Conflicts"}};
  for (const Json* line :
       greatest(kernel.at(source ? "lines" : "instructions"), "share", kLinesShown)) {
    const Row memory = memoryCells(*line);
    rows.push_back(
        {source ? placeText(kernel.at("files").at(line->at("file").get<size_t>()), line->at("line"))
                : "PTX line " + line->at("ptx_line").dump(),
         formatv("{0:P0}", line->at("share").get<double>()),
         formatv("{0:F1}", line->at("threads").get<double>() / line->at("warps").get<double>()),
         memory[0], memory[1]});
  }
  return tableText(rows, "lrrrr");
}

std::string transferTable(const Json& activities) {
  std::vector<Row> rows{{"Transfer", "Count", "Duration", "Size"}};
  for (const Json& activity : activities)
    if (activity.at("kind") != "kernel")
      rows.push_back({activity.at("kind"), activity.at("count").dump(),
                      timeText(activity.at("seconds")),
                      formatv("{0:F2} MB", activity.at("bytes").get<double>() / 1e6)});
  return tableText(rows, "lrrr");
}

std::string changesText(const Json& advice) {
  std::string text = advice.empty() ? "" : "\nThe changes worth most:\n";
  unsigned number = 0;
  for (const Json* each : greatest(advice, "saved_seconds", kChangesShown)) {
    std::string place = printable(each->at("kernel"), kLongestName);
    if (each->contains("source"))
      place += ", line " + each->at("source").at("line").dump();
    else if (each->contains("ptx_line"))
      place += ", PTX line " + each->at("ptx_line").dump();
    const double saved = each->at("saved_seconds");
    text += formatv("  {0}. {1}: {2} ({3})\n", ++number, place.empty() ? "host" : place,
                    printable(each->at("message")),
                    saved < 1e-7 ? "too little to show at this size" : "saves " + timeText(saved));
  }
  return text;
}

} // namespace

std::string summaryOf(const Json& report) {
  if (report.value("activities", Json::array()).empty())
    return {};
  std::string text = formatv(
      "\nProfile, with times estimated for the {0}. The device is busy for {1}.\n",
      report.at("card").at("name").get<std::string>(), timeText(report.at("device_busy_seconds")));
  const Json& all = report.at("kernels");
  const std::vector<const Json*> kernels = greatest(all, "estimated_seconds", kKernelsShown);
  text += kernelTable(kernels);
  if (all.size() > kernels.size())
    text += formatv("  and {0} shorter\n", all.size() - kernels.size());
  if (std::ranges::any_of(kernels, [](const Json* kernel) {
        return kernel->at("profiled_blocks") != kernel->at("blocks");
      }))
    text += "  Counts are of the blocks that were profiled; times are for the whole grid.\n";
  if (!kernels.empty())
    text += lineTable(*kernels.front());
  return text + transferTable(report.at("activities")) + changesText(report.at("advice"));
}

} // namespace vgpu::rt
