// `vgpu exec`, and `vgpu run` on CUDA source.

#include "runtime/toolchain/compile.h"
#include "runtime/toolchain/process.h"
#include "tools/analysis.h"
#include "tools/console.h"
#include "tools/debug/debug.h"
#include "tools/golden/golden.h"
#include "tools/programs/inspect.h"
#include "tools/programs/toolchain.h"
#include "tools/support.h"

namespace vgpu::tools {
namespace {

// As a shell gives them.
constexpr int kCannotExecute = 126, kCommandNotFound = 127;
constexpr const char* kStoppedAtLimit = "the program was stopped at its time limit";

/// Only warns, since the program may never call what it cannot have.
void warnAboutLinking(const std::string& command) {
  try {
    for (const std::string& problem : inspectLinking(findProgram(command).value_or("")).problems)
      printWarning(problem);
  } catch (const Error&) {
    return; // A script, or a file that is the loader's to refuse.
  }
}

void prepareFor(const Words& command) {
  if (command.empty())
    throw badInput("name a command, as in 'vgpu exec -- ./app'");
  offerCompilers();
  useVirtualDevice();
  warnAboutLinking(command[0]);
}

Outcome runWithin(const Words& command, double timeout) {
  const Outcome outcome = runProcess(command, {.timeout = timeout, .passSignals = true});
  if (!outcome.timedOut)
    return outcome;
  printNote(kStoppedAtLimit);
  return {kFailed};
}

} // namespace

int execCommand(const Words& command, double timeout) {
  prepareFor(command);
  try {
    if (awaitsReports())
      return runWithin(command, timeout).asShellStatus();
    if (timeout > 0)
      return runWithin(command, timeout).passOn();
    // The command takes our place, so its signals and exit status need no passing on.
    replaceProcess(command);
  } catch (const Error& error) {
    printError(error.what());
    return error.kind == ErrorKind::NotFound ? kCommandNotFound : kCannotExecute;
  }
}

int runProgram(const RunOptions& options) {
  if (!options.saves.empty() || !options.prints.empty())
    throw badInput("--save and --print are for kernels, not for whole programs");
  Words arguments = options.words;
  llvm::append_range(arguments, debugFlags());
  Words command = {compileProgram(arguments)};
  llvm::append_range(command, options.programArguments);
  return options.explore != 0 ? exploreCommand(command, options.explore, options.timeout)
                              : execCommand(command, options.timeout);
}

int exploreCommand(const Words& command, unsigned seeds, double timeout) {
  prepareFor(command);
  std::optional<std::string> first;
  return explore(seeds, [&]() -> std::string {
    const ScratchFolder scratch;
    const Outcome outcome = runProcess(command, {.output = scratch / "out", .timeout = timeout});
    const std::string output = readFile(scratch / "out")->getBuffer().str();
    if (!first) {
      first = output;
      std::fwrite(output.data(), 1, output.size(), stdout);
    }
    if (outcome.timedOut)
      return kStoppedAtLimit;
    if (!outcome.succeeded())
      return formatv("the exit status is {0}", outcome.asShellStatus());
    const auto differing = std::ranges::mismatch(output, *first).in1;
    const auto line = std::count(output.begin(), differing, '\n') + 1;
    return output == *first ? "" : formatv("the output differs from line {0} on", line).str();
  });
}

int captureCommand(const Words& command, const std::string& folder, double timeout) {
  prepareFor(command);
  return captureTests(folder, [&] { return runWithin(command, timeout); }).passOn();
}

} // namespace vgpu::tools
