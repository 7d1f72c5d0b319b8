// The JSON report of one group of devices, and the joining of those of several processes.
#pragma once

#include "vgpu/analysis.h"

#include <nlohmann/json.hpp>

#include <atomic>
#include <mutex>

namespace vgpu::rt {

using Json = nlohmann::ordered_json;

/// It rises when a field goes or changes its meaning, and not when one is added.
constexpr unsigned kReportVersion = 1;

/// Safe to share between threads.
class Report {
public:
  /// `path` is as AnalysisOptions::report.
  explicit Report(const std::string& path);

  void addLaunch(Json entry);
  /// False if the same bug is there already.
  bool addFinding(const Finding& finding);
  std::vector<Finding> findings() const;
  /// Cheap enough to ask after every instruction.
  size_t findingCount() const { return findingCount_; }

  Json json() const;
  /// The file gets all of the text, or stays as it was.
  void save(const std::string& text) const;

private:
  std::string path_;
  mutable std::mutex mutex_;
  Json launches_ = Json::array();
  uint64_t omittedLaunches_ = 0;
  std::vector<Finding> findings_;
  std::atomic<size_t> findingCount_ = 0;
};

/// One report from all those in a folder, in the order in which their devices were made. Lists are
/// joined and numbers added; of any other field the first stays.
Json joinReports(const std::string& folder);

/// Bytes that are not UTF-8, as a file's name may have, are replaced.
std::string textOf(const Json& json);

} // namespace vgpu::rt
