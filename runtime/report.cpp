#include "runtime/report.h"

#include "runtime/launch_file/input.h"
#include "runtime/status.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>

namespace vgpu::rt {
namespace {

namespace fs = std::filesystem;

/// Later launches are only counted, so that a long run's memory does not grow.
constexpr size_t kMostLaunches = 10'000;

Json emptyReport() {
  return {{"format", "vgpu-report"},
          {"version", kReportVersion},
          {"launches", Json::array()},
          {"omitted_launches", 0},
          {"findings", Json::array()}};
}

Json jsonOf(const FindingSite& site) {
  Json json = {{"description", site.description}};
  if (site.kernel.empty())
    return json;
  json.update({{"kernel", site.kernel}, {"ptx_file", site.ptxFile}, {"ptx_line", site.ptxLine}});
  if (site.hasThread)
    json.update({{"block", site.block}, {"thread", site.thread}});
  if (!site.sourceFile.empty())
    json["source"] = {{"file", site.sourceFile}, {"line", site.sourceLine}};
  return json;
}

std::string placeOf(const FindingSite& site) {
  if (site.kernel.empty())
    return site.description;
  return site.sourceFile.empty() ? text(site.kernel, ":", site.ptxLine)
                                 : text(site.sourceFile, ":", site.sourceLine);
}

/// The copies of a line that unrolling, inlining or templates make all have the same one.
std::string identityOf(const Finding& finding) {
  std::set<std::string> places{placeOf(finding.site)};
  if (!finding.related.empty())
    places.insert(placeOf(finding.related.front()));
  std::string identity = text(finding.kind, " ", finding.space);
  for (const std::string& place : places)
    identity += " " + place;
  return identity;
}

Json jsonOf(const Finding& finding) {
  Json json = {{"kind", finding.kind}, {"space", finding.space}, {"message", finding.message}};
  json.update(jsonOf(finding.site));
  if (!finding.variable.empty())
    json["variable"] = finding.variable;
  if (finding.offset)
    json["offset"] = *finding.offset;
  json["related"] = Json::array();
  for (const FindingSite& site : finding.related)
    json["related"].push_back(jsonOf(site));
  json.update(
      {{"advice", finding.advice}, {"identity", identityOf(finding)}, {"text", finding.text}});
  return json;
}

void join(Json& whole, const Json& part) {
  for (const auto& [key, value] : part.items()) {
    Json& joined = whole[key];
    if (joined.is_null())
      joined = value;
    else if (joined.is_array())
      joined.insert(joined.end(), value.begin(), value.end());
    else if (joined.is_number_float())
      joined = joined.get<double>() + value.get<double>();
    else if (joined.is_number() && key != "version")
      joined = joined.get<uint64_t>() + value.get<uint64_t>();
  }
}

} // namespace

Report::Report(const std::string& path) {
  if (path.empty())
    return;
  // The program may change its folder before it ends.
  path_ = fs::absolute(path);
  if (fs::is_directory(path_))
    path_ += text("/", std::chrono::system_clock::now().time_since_epoch().count(), "-", getpid(),
                  ".json");
}

void Report::addLaunch(Json entry) {
  const std::lock_guard lock(mutex_);
  if (launches_.size() < kMostLaunches)
    launches_.push_back(std::move(entry));
  else
    ++omittedLaunches_;
}

bool Report::addFinding(const Finding& finding) {
  const std::string identity = identityOf(finding);
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(findings_, identity, identityOf) != findings_.end())
    return false;
  findings_.push_back(finding);
  ++findingCount_;
  return true;
}

std::vector<Finding> Report::findings() const {
  const std::lock_guard lock(mutex_);
  return findings_;
}

Json Report::json() const {
  const std::lock_guard lock(mutex_);
  Json report = emptyReport();
  report["launches"] = launches_;
  report["omitted_launches"] = omittedLaunches_;
  for (const Finding& finding : findings_)
    report["findings"].push_back(jsonOf(finding));
  return report;
}

void Report::save(const std::string& text) const { launch::writeFile(path_, text); }

Json joinReports(const std::string& folder) {
  Json whole = emptyReport();
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), {}))
    if (path.extension() == ".json")
      join(whole, Json::parse(launch::readFile(path)->getBuffer()));

  std::set<std::string> seen;
  erase_if(whole["findings"].get_ref<Json::array_t&>(),
           [&](const Json& finding) { return !seen.insert(finding.at("identity")).second; });
  return whole;
}

std::string textOf(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace vgpu::rt
