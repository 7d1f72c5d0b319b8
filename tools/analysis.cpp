#include "tools/analysis.h"

#include "runtime/check/suppressions.h"
#include "runtime/report.h"
#include "runtime/selection.h"
#include "runtime/toolchain/process.h"
#include "tools/commands.h"
#include "tools/console.h"
#include "tools/sarif.h"
#include "tools/support.h"
#include "vgpu/profile.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>

namespace vgpu::tools {
namespace {

bool gathering = false;

void passOn(const char* variable, const std::string& value) {
  if (!value.empty())
    setVariable(variable, value);
}

/// A long run must not be wasted on a misspelt folder.
void requireWritable(const std::string& path) {
  if (!path.empty() && access(beside(path, ".").c_str(), W_OK) != 0)
    throw badInput("cannot write '{0}': {1}", path, std::strerror(errno));
}

bool showsProfile(const AnalysisChoice& choice) {
  return !choice.html.empty() || !choice.trace.empty();
}

/// The text of the report to compare with, if there is one. It is checked before the run.
std::string readBaseline(const AnalysisChoice& choice) {
  if (choice.baseline.empty())
    return {};
  if (choice.html.empty())
    throw badInput("--compare needs --html, which shows the two runs");
  std::string report = readFile(choice.baseline)->getBuffer().str();
  if (withPlace(choice.baseline, [&] { return profileSummary(report); }).empty())
    throw badInput("'{0}' has no profile; write it with --profile --report", choice.baseline);
  return report;
}

/// Sets the variables, for this process and the ones that it starts.
AnalysisOptions apply(const AnalysisChoice& choice) {
  passOn("VGPU_CHECK", choice.check || !choice.sarif.empty() ? "1" : "");
  passOn("VGPU_PROFILE", choice.profile || showsProfile(choice) ? "1" : "");
  passOn("VGPU_SCHEDULE", choice.schedule);
  passOn("VGPU_ONLY_KERNELS", choice.kernels);
  passOn("VGPU_ONLY_LAUNCHES", choice.launches);
  passOn("VGPU_ONLY_BLOCKS", choice.blocks);
  passOn("VGPU_REPORT", choice.report);
  if (!choice.suppressions.empty())
    setVariable("VGPU_SUPPRESS", std::filesystem::absolute(choice.suppressions));
  AnalysisOptions options = DeviceOptions::fromEnvironment().analysis;
  [[maybe_unused]] const rt::Selection checked(options);
  [[maybe_unused]] const rt::Suppressions read(options.suppressions);
  return options;
}

} // namespace

int runAnalysed(const AnalysisChoice& choice, const std::function<int()>& command) {
  const AnalysisOptions options = apply(choice);
  // A folder may be that of a `vgpu` that started this one, which does the gathering.
  const bool forFolder = choice.report.empty() && std::filesystem::is_directory(options.report);
  const std::string baseline = readBaseline(choice);
  if (!showsProfile(choice) && choice.sarif.empty() &&
      (forFolder || (!options.check && options.report.empty())))
    return command();
  for (const std::string& path : {options.report, choice.sarif, choice.html, choice.trace})
    requireWritable(path);

  const ScratchFolder parts;
  setVariable("VGPU_REPORT", parts.path());
  gathering = true;
  const int status = reportingErrors(command);
  const rt::Json report = rt::joinReports(parts.path());
  if (status == kBadInput && report.at("launches").empty())
    return status;

  const std::string text = rt::textOf(report);
  if (!options.report.empty() && !forFolder)
    writeFile(options.report, text);
  if (!choice.sarif.empty())
    writeFile(choice.sarif, rt::textOf(sarifOf(report)));
  if (!choice.html.empty())
    writeFile(choice.html, htmlReport(text, baseline));
  if (!choice.trace.empty())
    writeFile(choice.trace, perfettoTrace(text));
  const size_t findings = report.at("findings").size();
  if (options.check)
    printNote(findings == 0 ? "the checker found nothing" : counted(findings, "finding"));
  return status == kFine && findings > 0 ? kFailed : status;
}

int explore(unsigned seeds, const std::function<std::string()>& attempt) {
  constexpr unsigned kMostShown = 5;
  unsigned differing = 0;
  for (unsigned seed = 1; seed <= seeds; ++seed) {
    setVariable("VGPU_SCHEDULE", std::to_string(seed));
    if (const std::string difference = attempt(); !difference.empty() && ++differing <= kMostShown)
      printError(formatv("seed {0}: {1}", seed, difference));
  }
  if (differing == 0) {
    printNote(counted(seeds, "seed") + " gave the same result");
    return kFine;
  }
  printNote(formatv("{0} of {1} failed or differ from seed 1; replay one with --schedule SEED",
                    differing, counted(seeds, "seed")));
  return kFailed;
}

bool awaitsReports() { return gathering; }

} // namespace vgpu::tools
