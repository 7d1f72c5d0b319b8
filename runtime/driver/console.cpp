#include "runtime/driver/console.h"

#include "runtime/debug/link.h"
#include "runtime/driver/platform.h"

#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <set>

namespace vgpu::driver {
namespace {

using Seconds = std::chrono::duration<double>;

/// A card would overwrite older text here. We let it out early instead.
constexpr size_t kMostHeldBytes = 8 * rt::kMB;
/// A program that fails in a loop, with a new number each time, must not flood the terminal.
constexpr size_t kMostMessages = 100;
constexpr Seconds kLookEvery{0.1}, kShortestHold{0.05};
constexpr Seconds kEarliestNotice{2}, kWorthANotice{10}, kLongestSilence{60};

struct Console {
  std::mutex mutex;
  std::set<std::string, std::less<>> said;
  std::string held;
  std::chrono::steady_clock::time_point heldSince;
  std::atomic<bool> holding = false;
};

Console& console() {
  static Console& theConsole = *new Console;
  return theConsole;
}

bool quiet() {
  const char* value = std::getenv("VGPU_QUIET");
  return value && *value && std::string_view(value) != "0";
}

void writeLine(std::string_view line) {
  const std::string whole = text(line, line.ends_with('\n') ? "" : "\n");
  std::fwrite(whole.data(), 1, whole.size(), stderr);
}

void writeHeld(Console& console) {
  std::fwrite(console.held.data(), 1, console.held.size(), stdout);
  std::fflush(stdout);
  console.held.clear();
  console.holding = false;
}

void writeWithoutLocking(std::string_view message) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
}

std::string roughly(Seconds time) {
  const double seconds = time.count();
  if (seconds < 120)
    return text(std::llround(seconds), " s");
  return seconds < 7200 ? text(std::llround(seconds / 60), " minutes")
                        : text(std::llround(seconds / 3600), " hours");
}

/// Returns the time into the launch at which to look again.
Seconds notice(const rt::RunningLaunch& launch) {
  const auto& [finished, total, elapsed] = launch.progress;
  const Seconds left = finished ? elapsed * (total - finished) / finished : Seconds{0};
  if (elapsed + left < kWorthANotice || quiet() || debug::isDebugged())
    return elapsed;
  writeLine(text("vgpu: kernel '", rt::plainName(launch.kernel), "' has run for ", roughly(elapsed),
                 " and finished ", finished, " of ", total, " blocks",
                 finished ? text("; about ", roughly(left), " left") : ""));
  return elapsed + std::clamp(elapsed, kWorthANotice, kLongestSilence);
}

void flushOldOutput() {
  const std::lock_guard lock(console().mutex);
  if (console().holding && std::chrono::steady_clock::now() - console().heldSince > kShortestHold)
    writeHeld(console());
}

void watchForEver() {
  // Signals are for the program's own threads.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::map<std::pair<uint64_t, uint64_t>, Seconds> nextLook;
  const auto look = [&] {
    flushOldOutput();
    decltype(nextLook) stillRunning;
    for (const auto& context : platform().activeContexts) {
      for (const rt::RunningLaunch& launch : context->session->running()) {
        const std::pair key{context->id, launch.id};
        const Seconds due = nextLook.try_emplace(key, kEarliestNotice).first->second;
        stillRunning[key] = launch.progress.elapsed < due ? due : notice(launch);
      }
    }
    nextLook = std::move(stillRunning);
  };
  do
    std::this_thread::sleep_for(kLookEvery);
  while (enter(DefaultStream::Legacy, look) == CUDA_SUCCESS);
}

constinit rt::Span untouchable;
constinit struct sigaction earlierAction{};

void onSegmentationFault(int signal, siginfo_t* info, void* context) {
  const bool fromAnAccess = info->si_code > 0;
  if (fromAnAccess && untouchable.contains(addressOf(info->si_addr))) {
    writeWithoutLocking("vgpu: the host followed a pointer to device memory, which crashes on a "
                        "GPU too; copy the data with cudaMemcpy, or allocate it with "
                        "cudaMallocManaged instead of cudaMalloc\n");
  }
  if (earlierAction.sa_handler == SIG_DFL || earlierAction.sa_handler == SIG_IGN) {
    sigaction(signal, &earlierAction, nullptr); // The access is tried again, and ends the process.
    if (!fromAnAccess)
      raise(signal);
  } else if (earlierAction.sa_flags & SA_SIGINFO) {
    earlierAction.sa_sigaction(signal, info, context);
  } else {
    earlierAction.sa_handler(signal);
  }
}

} // namespace

void say(std::string_view message) {
  if (message.empty() || quiet())
    return;
  const std::lock_guard lock(console().mutex);
  if (console().said.size() < kMostMessages && console().said.emplace(message).second)
    writeLine(text("vgpu: ", message));
}

void report(const std::exception& exception) {
  const auto* error = dynamic_cast<const Error*>(&exception);
  if (error && !error->code.empty())
    writeLine(error->what());
  else
    say(exception.what());
}

int statusOf(const std::exception& exception) {
  if (const auto* failure = dynamic_cast<const rt::Failure*>(&exception))
    return static_cast<int>(failure->status);
  return dynamic_cast<const std::bad_alloc*>(&exception) ? CUDA_ERROR_OUT_OF_MEMORY
                                                         : CUDA_ERROR_UNKNOWN;
}

int reportMissing(const char* function) {
  say(text(function, " is not supported"));
  return CUDA_ERROR_NOT_SUPPORTED;
}

void holdOutput(std::string_view printed) {
  const std::lock_guard lock(console().mutex);
  console().held += printed;
  if (!console().holding.exchange(true))
    console().heldSince = std::chrono::steady_clock::now();
  if (console().held.size() > kMostHeldBytes || debug::isDebugged())
    writeHeld(console());
}

void flushOutput() {
  if (!hasHeldOutput())
    return;
  const std::lock_guard lock(console().mutex);
  writeHeld(console());
}

bool hasHeldOutput() { return console().holding; }

void startWatching() {
  static bool started = false;
  if (!std::exchange(started, true))
    std::thread(watchForEver).detach();
}

void explainHostAccessesTo(rt::Span deviceAddresses) {
  untouchable = deviceAddresses;
  struct sigaction action{};
  action.sa_sigaction = onSegmentationFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  sigaction(SIGSEGV, &action, &earlierAction);
}

void explainFork() {
  static constinit std::atomic<bool> explained = false;
  if (!explained.exchange(true) && !quiet()) {
    writeWithoutLocking("vgpu: CUDA cannot be used in a child that was forked after CUDA had "
                        "started; fork earlier, or start the child with exec or spawn\n");
  }
}

} // namespace vgpu::driver
