#include "tools/analysis.h"

#include "runtime/report.h"
#include "runtime/selection.h"
#include "tools/console.h"
#include "tools/programs/process.h"
#include "tools/support.h"
#include "vgpu/vgpu.h"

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

/// Sets the variables, for this process and the ones that it starts.
AnalysisOptions apply(const AnalysisChoice& choice) {
  passOn("VGPU_CHECK", choice.check ? "1" : "");
  passOn("VGPU_SCHEDULE", choice.schedule);
  passOn("VGPU_ONLY_KERNELS", choice.kernels);
  passOn("VGPU_ONLY_LAUNCHES", choice.launches);
  passOn("VGPU_ONLY_BLOCKS", choice.blocks);
  passOn("VGPU_REPORT", choice.report);
  if (!choice.suppressions.empty())
    setVariable("VGPU_SUPPRESS", std::filesystem::absolute(choice.suppressions));
  AnalysisOptions options = DeviceOptions::fromEnvironment().analysis;
  [[maybe_unused]] const rt::Selection checked(options);
  return options;
}

} // namespace

int runAnalysed(const AnalysisChoice& choice, const std::function<int()>& command) {
  const AnalysisOptions options = apply(choice);
  // A folder may be that of a `vgpu` that started this one, which does the gathering.
  const bool forFolder = choice.report.empty() && std::filesystem::is_directory(options.report);
  if (forFolder || (!options.check && options.report.empty()))
    return command();
  requireWritable(options.report);

  const ScratchFolder parts;
  setVariable("VGPU_REPORT", parts.path());
  gathering = true;
  const int status = reportingErrors(command);
  const rt::Json report = rt::joinReports(parts.path());
  if (status == kBadInput && report.at("launches").empty())
    return status;

  if (!options.report.empty())
    writeFile(options.report, rt::textOf(report));
  const size_t findings = report.at("findings").size();
  if (options.check)
    printNote(findings == 0 ? "the checker found nothing" : counted(findings, "finding"));
  return status == kFine && findings > 0 ? kFailed : status;
}

bool awaitsReports() { return gathering; }

} // namespace vgpu::tools
