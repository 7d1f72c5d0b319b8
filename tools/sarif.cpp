#include "tools/sarif.h"

#include <llvm/ADT/StringExtras.h>

#include <filesystem>
#include <set>

namespace vgpu::tools {
namespace {

namespace fs = std::filesystem;
using rt::Json;

std::string uriOf(const fs::path& file) {
  const fs::path near = file.lexically_proximate(fs::current_path());
  const bool outside = file.is_absolute() && *near.begin() == "..";
  const fs::path shown = (file.is_absolute() && !outside ? near : file).lexically_normal();
  std::string uri = outside ? "file://" : "";
  for (const char c : shown.string())
    uri += llvm::isAlnum(c) || llvm::StringRef("/-._~").contains(c)
               ? std::string(1, c)
               : "%" + llvm::toHex(std::string(1, c));
  return uri;
}

/// A call of the host has none.
void addLocation(Json& locations, const Json& site) {
  if (!site.contains("kernel"))
    return;
  const bool inSource = site.contains("source");
  const std::string file = inSource ? site["source"]["file"] : site["ptx_file"];
  Json location = {{"id", locations.size()}};
  location["message"]["text"] = site["description"];
  Json& place = location["physicalLocation"];
  place["artifactLocation"]["uri"] = uriOf(file);
  place["region"]["startLine"] = inSource ? site["source"]["line"] : site["ptx_line"];
  locations.push_back(std::move(location));
}

Json resultOf(const Json& finding) {
  std::string message = finding["message"];
  if (finding.contains("variable"))
    message += ", in " + finding["variable"].get<std::string>();
  if (const std::string advice = finding["advice"]; !advice.empty())
    message += "; " + advice;

  Json result = {{"ruleId", finding["kind"]},
                 {"level", "error"},
                 {"locations", Json::array()},
                 {"relatedLocations", Json::array()}};
  result["message"]["text"] = message;
  result["partialFingerprints"]["vgpu/v1"] = finding["identity"];
  addLocation(result["locations"], finding);
  for (const Json& site : finding["related"])
    addLocation(result[result["locations"].empty() ? "locations" : "relatedLocations"], site);
  return result;
}

} // namespace

Json sarifOf(const Json& report) {
  Json run;
  Json driver = {{"name", "vgpu"}, {"rules", Json::array()}};
  run["results"] = Json::array();
  std::set<std::string> kinds;
  for (const Json& finding : report.at("findings")) {
    run["results"].push_back(resultOf(finding));
    if (kinds.insert(finding["kind"]).second)
      driver["rules"].push_back(Json::object({{"id", finding["kind"]}}));
  }
  run["tool"]["driver"] = driver;
  return {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
          {"version", "2.1.0"},
          {"runs", Json::array({run})}};
}

} // namespace vgpu::tools
