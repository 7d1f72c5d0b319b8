// The options of `run` and `exec` that analyse launches, and the files that they ask for.
#pragma once

#include <functional>
#include <string>

namespace vgpu::tools {

/// What is not given here comes from the VGPU_* variables.
struct AnalysisChoice {
  bool check = false;
  std::string suppressions, schedule;
  std::string kernels, launches, blocks;
  std::string report, sarif;
  bool profile = false;
  std::string html, trace; ///< Each implies `profile`.
  std::string baseline;    ///< A report for `html` to compare with.
};

/// Runs `command`, gathers the reports of all the devices that it and its children make, and writes
/// the files. Returns its exit status, or kFailed if that is 0 and there are findings.
int runAnalysed(const AnalysisChoice& choice, const std::function<int()>& command);

/// Calls `attempt` under each of so many seeds, from 1 up. It says how its result differs from that
/// under the first, or gives nothing. Returns kFailed if any does.
int explore(unsigned seeds, const std::function<std::string()>& attempt);

/// Whether runAnalysed has more to do after the command, so that this process must not be replaced.
bool awaitsReports();

} // namespace vgpu::tools
