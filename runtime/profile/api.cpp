// The profiler's part of the C++ API.
#include "runtime/instruments.h"
#include "runtime/profile/presentation.h"
#include "runtime/report.h"
#include "runtime/status.h"
#include "vgpu/profile.h"

namespace vgpu {
namespace {

using rt::Json;

Json parseReport(std::string_view text) {
  // Copying a tree recurses, so a deep one must not be made.
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < 32; };
  Json report = Json::parse(text, shallow);
  if (!report.is_object() || report.value("format", "") != "vgpu-report")
    throw Error(ErrorKind::InvalidArgument, "this is not a report of vgpu's");
  if (report.at("version") != rt::kReportVersion)
    throw Error(ErrorKind::InvalidArgument,
                rt::text("the report has version ", report.at("version").dump(),
                         ", and this vgpu reads version ", rt::kReportVersion));
  return report;
}

template <class Present> std::string refusingBadReports(Present present) {
  try {
    return present();
  } catch (const Json::exception& error) {
    throw Error(ErrorKind::InvalidArgument, rt::text("cannot read the report: ", error.what()));
  }
}

} // namespace

std::vector<LaunchProfile> launchProfiles(const Device& device) {
  const Json report = rt::instrumentsOf(device).report().json();
  std::vector<LaunchProfile> profiles;
  for (const Json& launch : report.at("launches"))
    if (launch.contains("counters"))
      profiles.push_back({launch.at("name"), launch.at("estimated_seconds"), launch.at("bound"),
                          launch.at("counters"), launch.value("metrics", Json::object())});
  return profiles;
}

std::string profileSummary(std::string_view report) {
  return refusingBadReports([&] { return rt::summaryOf(parseReport(report)); });
}

std::string htmlReport(std::string_view report, std::string_view baseline) {
  return refusingBadReports([&] {
    return rt::pageOf(parseReport(report), baseline.empty() ? Json() : parseReport(baseline));
  });
}

std::string perfettoTrace(std::string_view report) {
  return refusingBadReports([&] { return rt::traceOf(parseReport(report)); });
}

} // namespace vgpu
