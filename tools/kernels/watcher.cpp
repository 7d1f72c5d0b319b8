#include "tools/kernels/watcher.h"

#include "runtime/debug/link.h"
#include "tools/console.h"
#include "tools/support.h"

#include <llvm/ADT/ScopeExit.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <unistd.h>

namespace vgpu::tools {
namespace {

std::atomic<bool> interrupted = false;

std::string durationText(double seconds) {
  if (seconds < 100)
    return formatv("{0:F0} s", seconds);
  if (seconds < 6000)
    return formatv("{0:F0} min", seconds / 60);
  return formatv("{0:F1} h", seconds / 3600);
}

} // namespace

bool Watcher::wasInterrupted() { return interrupted; }

void Watcher::watch(double blocks, const std::function<void()>& launches) {
  // A debugger has the terminal, and Ctrl-C.
  if (debug::isDebugged()) {
    showProgress_ = false;
    launches();
    return;
  }
  // The handler resets itself, so a second Ctrl-C ends the process at once.
  struct sigaction action = {}, before = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, &before);
  const llvm::scope_exit restore([&] { sigaction(SIGINT, &before, nullptr); });

  totalBlocks_ = blocks;
  start_ = std::chrono::steady_clock::now();
  try {
    launches();
    clearLine();
  } catch (const Error& error) {
    clearLine();
    if (error.kind == ErrorKind::Stopped)
      printNote(interrupted ? "interrupted" : "timed out after " + secondsText(timeout_));
    throw;
  }
}

bool Watcher::mayContinue(const std::string& kernel, uint64_t finishedBlocks) {
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (showProgress_ && seconds >= nextShowing_)
    show(kernel, (finishedBefore_ + static_cast<double>(finishedBlocks)) / totalBlocks_, seconds);
  return !interrupted && (timeout_ == 0 || seconds < timeout_);
}

void Watcher::show(const std::string& kernel, double fraction, double seconds) {
  constexpr double kRedrawSeconds = 0.2, kLongRunSeconds = 30;
  constexpr size_t kLongestName = 30;
  const double left = fraction > 0 ? seconds / fraction - seconds : 0;
  const std::string line = formatv("{0}: {1:F0}% done after {2}{3}", kernel.substr(0, kLongestName),
                                   std::floor(fraction * 100), durationText(seconds),
                                   fraction > 0 ? ", about " + durationText(left) + " left" : "");
  nextShowing_ = seconds + kRedrawSeconds;
  if (isTerminal(STDERR_FILENO)) {
    llvm::errs() << "\033[K" + line + "\r";
    lineShown_ = true;
  } else if (std::max(left, seconds) > kLongRunSeconds) {
    // A log gets one line, so that the wait has a reason.
    printNote(line);
    showProgress_ = false;
  }
}

void Watcher::clearLine() {
  if (std::exchange(lineShown_, false))
    llvm::errs() << "\033[K";
}

} // namespace vgpu::tools
