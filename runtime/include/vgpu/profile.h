// The profile of a device whose AnalysisOptions::profile is set. docs/profiler.md explains it.
#pragma once

#include "vgpu/vgpu.h"

#include <map>

namespace vgpu {

struct LaunchProfile {
  std::string kernel;
  double estimatedSeconds = 0;
  std::string bound;                        ///< The resource that takes longest, such as "DRAM".
  std::map<std::string, uint64_t> counters; ///< Such as "shared_load_wavefronts".
  /// Under Nsight Compute's names. Only a device's first 512 launches have them.
  std::map<std::string, double> metrics;
};

/// The launches so far. Device::report() has these, and also each line's figures and the advice.
VGPU_API std::vector<LaunchProfile> launchProfiles(const Device& device);

// These take the text of Device::report(), or of a file that `--report` wrote.

/// The table that `--profile` prints.
VGPU_API std::string profileSummary(std::string_view report);
/// One page that works offline. It compares the run with `baseline`, if that is given.
VGPU_API std::string htmlReport(std::string_view report, std::string_view baseline = {});
/// The timeline, for Perfetto.
VGPU_API std::string perfettoTrace(std::string_view report);

} // namespace vgpu
