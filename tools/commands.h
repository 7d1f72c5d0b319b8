// The subcommands of `vgpu`. Each returns its exit status, or throws vgpu::Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace vgpu::tools {

using Words = std::vector<std::string>;

enum ExitStatus : int {
  kFine = 0,
  kFailed = 1, ///< A kernel faulted, or a result differs.
  kBadInput = 2,
  kInterrupted = 130,
};

/// What is not given here comes from the VGPU_* variables.
struct DeviceChoice {
  std::string model;
  unsigned count = 0;
  unsigned threads = 0;

  /// Sets those variables, for this process and the ones that it starts.
  void apply() const;
};

struct RunOptions {
  Words words; ///< The file, then the kernel's arguments or else more sources and nvcc's flags.
  Words programArguments;
  std::string kernel, grid, block, cluster;
  std::optional<unsigned> sharedBytes;
  Words saves, prints;
  bool quiet = false;
  unsigned explore = 0; ///< How many seeds to try, if any.
  double timeout = 0;   ///< In seconds; 0 is none.

  bool describesLaunch() const {
    return !kernel.empty() || !grid.empty() || !block.empty() || !cluster.empty() || sharedBytes;
  }
};

struct InitOptions {
  std::string module, kernel, output;
};

struct TestOptions {
  Words paths;
  std::string filter, shard, junit, driver, suppressions;
  bool update = false, list = false, unchecked = false;
  double timeout = 60;
  unsigned jobs = 0;
};

int runKernels(const RunOptions& options);
int runProgram(const RunOptions& options);
int describeModule(const std::string& path);
int initLaunchFile(const InitOptions& options);
int execCommand(const Words& command, double timeout = 0);
/// Compares its exit status and standard output under so many seeds.
int exploreCommand(const Words& command, unsigned seeds, double timeout);
int captureCommand(const Words& command, const std::string& folder, double timeout);
int doctor(const std::string& program);
int runTests(const TestOptions& options);

} // namespace vgpu::tools
