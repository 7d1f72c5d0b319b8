// The parts of `vgpu test`.
#pragma once

#include "runtime/toolchain/process.h"
#include "tools/commands.h"
#include "tools/support.h"

#include <functional>
#include <span>

namespace vgpu::tools {

/// A test's process exits with one of these.
enum class Verdict : unsigned char {
  Passed = kFine,
  Failed = kFailed,
  Broken = kBadInput, ///< It could not be run.
  Updated,
  Ran, ///< It did not fault, and names nothing to compare.
};

struct TestResult {
  std::string path;
  Verdict verdict = Verdict::Broken;
  std::string log;
  double seconds = 0;

  bool succeeded() const { return verdict != Verdict::Failed && verdict != Verdict::Broken; }
};

/// The launch files and programs that the options select, in a fixed order.
Words findTests(const TestOptions& options);

/// Runs each test in a process of its own, and gives each result to `report` as it comes. Returns
/// nothing if a signal stops it.
std::optional<std::vector<TestResult>> runApart(const Words& tests, const TestOptions& options,
                                                void (*report)(const TestResult&));

/// Adds the launches of the programs that `command` runs to the folder, as tests.
Outcome captureTests(const std::string& folder, const std::function<Outcome()>& command);

/// These take over their process: they print what went wrong, or throw it.
Verdict testLaunchFile(const std::string& path, const TestOptions& options);
Verdict testProgram(const std::string& path, const TestOptions& options);

/// A program's golden output and its settings, which lie beside its source.
std::string goldenOutputOf(const std::string& source);
std::string settingsOf(const std::string& source);
/// `a.out` beside `a.cu` is more likely a program than its output.
bool isExecutableFile(const std::string& path);

/// Kills this process a little after `seconds`, unless that is 0. It replaces any earlier limit.
void limitLifetime(double seconds);

void writeJUnit(const std::string& path, std::span<const TestResult> results);

} // namespace vgpu::tools
