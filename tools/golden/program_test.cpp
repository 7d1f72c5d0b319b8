// The golden test of a whole CUDA program.

#include "runtime/launch_file/json.h"
#include "runtime/toolchain/compile.h"
#include "runtime/toolchain/process.h"
#include "tools/golden/golden.h"
#include "tools/golden/text.h"
#include "tools/programs/toolchain.h"
#include "tools/support.h"

#include <cstring>
#include <filesystem>
#include <sys/resource.h>

namespace vgpu::tools {
namespace {

namespace fs = std::filesystem;
using launch::JsonNode;

constexpr rlim_t kLargestFile = rlim_t{1} << 30;
constexpr size_t kErrorBytesShown = 4000;

/// NAME.test.json.
struct Settings {
  Words nvcc, arguments;
  std::string input = "/dev/null";
  std::optional<int> status;
  bool compareOutput = true, allowFaults = false;
  TextRules rules;

  void read(const JsonNode& root) {
    root.allowKeys({"about", "nvcc", "args", "stdin", "status", "stdout", "allow_faults", "mask",
                    "rtol", "atol"});
    if (const auto node = root.find("nvcc"))
      nvcc = node->strings();
    if (const auto node = root.find("args"))
      arguments = node->strings();
    if (const auto node = root.find("stdin")) {
      input = node->string();
      withPlace(node->place(), [&] { readFile(input); });
    }
    if (const auto node = root.find("status"))
      status = node->count(0, UINT8_MAX);
    if (const auto node = root.find("stdout"))
      compareOutput = node->boolean();
    if (const auto node = root.find("allow_faults"))
      allowFaults = node->boolean();
    if (const auto node = root.find("mask"))
      for (const std::string& mask : node->strings())
        rules.masks.push_back(withPlace(node->place(), [&] { return Pattern(mask); }));
    rules.tolerance = launch::Tolerance::in(root);
  }
};

/// A golden output's last line records a status other than 0.
std::string statusLine(int status) { return status ? formatv("[exit {0}]\n", status).str() : ""; }

int statusRecordedIn(StringRef golden) {
  StringRef digits = golden.rtrim().rsplit("[exit ").second;
  int status = 0;
  return digits.consume_back("]") && !digits.getAsInteger(10, status) ? status : 0;
}

/// A program need not notice a fault or a race, but the runtime prints a diagnostic for each.
bool reportsFault(StringRef errors) {
  return llvm::any_of(llvm::split(errors, '\n'), [](StringRef line) {
    return line.contains("error: ") && line.ends_with("]");
  });
}

class ProgramTest {
public:
  /// `source` is in the working folder.
  ProgramTest(const std::string& source, const TestOptions& options)
      : source_(source), goldenPath_(goldenOutputOf(source)), options_(options) {
    if (const std::string path = settingsOf(source); fs::exists(path))
      JsonNode::visit(readFile(path)->getBuffer(), path,
                      [&](const JsonNode& root) { settings_.read(root); });
    if (!settings_.compareOutput)
      return;
    if (isExecutableFile(goldenPath_))
      throw badInput("'{0}' is a program, where the golden output should be", goldenPath_);
    if (fs::exists(goldenPath_))
      golden_ = readFile(goldenPath_)->getBuffer().str();
  }

  Verdict run() {
    const Outcome outcome = execute();
    const std::string output = readFile(scratch_ / "output")->getBuffer().str();
    const auto errors = readFile(scratch_ / "errors");
    llvm::errs() << errors->getBuffer().take_back(kErrorBytesShown);

    const std::string difference =
        golden_ ? diffText(*golden_, output + statusLine(outcome.status), settings_.rules) : "";
    const std::string fault = faultIn(outcome, errors->getBuffer());
    if (fault.empty() && options_.update && settings_.compareOutput &&
        (!golden_ || !difference.empty())) {
      writeFile(goldenPath_, output + statusLine(outcome.status));
      std::printf("wrote %s\n", goldenPath_.c_str());
      return Verdict::Updated;
    }
    if (!difference.empty())
      llvm::errs() << "--- " << goldenPath_ << "\n+++ what it printed\n" << difference << "\n";
    if (!fault.empty())
      throw Error(ErrorKind::Fault, fault);
    if (settings_.compareOutput && !golden_)
      throw Error(ErrorKind::Fault, "there is no '" + goldenPath_ + "' yet; --update writes it");
    return difference.empty() ? Verdict::Passed : Verdict::Failed;
  }

private:
  Outcome execute() const {
    Words build = {source_};
    llvm::append_range(build, settings_.nvcc);
    Words command = {compileProgram(build)};
    llvm::append_range(command, settings_.arguments);
    if (options_.driver.empty())
      useVirtualDevice();
    else
      useDriver(options_.driver);
    // A program that prints without end must not fill the disk.
    const rlimit limit = {kLargestFile, kLargestFile};
    setrlimit(RLIMIT_FSIZE, &limit);
    limitLifetime(0);
    return runProcess(
        command, {settings_.input, scratch_ / "output", scratch_ / "errors", options_.timeout});
  }

  /// Why the run cannot pass, whatever it printed; or nothing.
  std::string faultIn(const Outcome& outcome, StringRef errors) const {
    if (outcome.timedOut)
      return "timed out after " + secondsText(options_.timeout);
    if (outcome.signal)
      return formatv("the program died of signal {0} ({1})", outcome.signal,
                     strsignal(outcome.signal));
    if (!settings_.allowFaults && reportsFault(errors))
      return formatv("a kernel faulted, or the checker found a bug; if that is meant, put "
                     R"("allow_faults": true in {0})",
                     settingsOf(source_));
    const int expected = settings_.status.value_or(statusRecordedIn(golden_.value_or("")));
    if (outcome.status != expected)
      return formatv("the exit status is {0}, expected {1}", outcome.status, expected);
    return {};
  }

  std::string source_, goldenPath_;
  const TestOptions& options_;
  Settings settings_;
  std::optional<std::string> golden_;
  ScratchFolder scratch_;
};

} // namespace

Verdict testProgram(const std::string& path, const TestOptions& options) {
  fs::current_path(beside(path, "."));
  const std::string source = fs::path(path).filename();
  return ProgramTest(source.starts_with('-') ? "./" + source : source, options).run();
}

} // namespace vgpu::tools
