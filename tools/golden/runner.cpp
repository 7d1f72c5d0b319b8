// `vgpu test`: each test runs in a process of its own, so that a crash or a hang fails it alone.

#include "runtime/check/suppressions.h"
#include "runtime/toolchain/process.h"
#include "tools/console.h"
#include "tools/golden/golden.h"
#include "tools/support.h"

#include <llvm/Support/Threading.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <map>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace vgpu::tools {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

/// Compiling does not count towards a test's own limit.
constexpr double kCompileSeconds = 600;
constexpr size_t kLongestLog = 64 * 1024;

double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void printResult(const TestResult& result) {
  constexpr std::array kLabels = {"pass", "FAIL", "ERROR", "updated", "ran"};
  const Colour colour = result.succeeded() ? Colour::Green : Colour::Red;
  std::printf("%s %s (%.2f s)\n",
              paint(kLabels[static_cast<size_t>(result.verdict)], colour, STDOUT_FILENO).c_str(),
              result.path.c_str(), result.seconds);
  const StringRef log = StringRef(result.log).rtrim();
  if ((!result.succeeded() || result.verdict == Verdict::Updated) && !log.empty())
    for (const StringRef line : llvm::split(log, '\n'))
      std::printf("    %s\n", line.str().c_str());
  std::fflush(stdout);
}

class Runner {
public:
  Runner(const Words& tests, const TestOptions& options) : tests_(tests), options_(options) {
    // Blocked signals wait for `sigwaitinfo`, so none can slip in between two calls.
    sigemptyset(&awaited_);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGPIPE})
      sigaddset(&awaited_, signal);
    std::signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited_, &maskBefore_);
  }

  ~Runner() {
    for (const auto& [child, test] : running_) {
      kill(-child, SIGKILL);
      waitpid(child, nullptr, 0);
    }
    sigprocmask(SIG_SETMASK, &maskBefore_, nullptr);
  }

  std::optional<std::vector<TestResult>> run(unsigned jobs, void (*report)(const TestResult&)) {
    std::vector<TestResult> results(tests_.size());
    for (size_t next = 0; next < tests_.size() || !running_.empty();) {
      while (next < tests_.size() && running_.size() < jobs)
        start(next++);
      const int signal = sigwaitinfo(&awaited_, nullptr);
      if (signal > 0 && signal != SIGCHLD)
        return std::nullopt;
      int status = 0;
      for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;)
        if (const auto ended = running_.extract(child)) {
          kill(-child, SIGKILL); // Whatever it left behind.
          const Running& test = ended.mapped();
          report(results[test.index] = resultOf(test, Outcome::ofWaitStatus(status)));
        }
    }
    return results;
  }

private:
  struct Running {
    size_t index;
    Clock::time_point start;
  };

  std::string logOf(size_t index) const { return scratch_ / std::to_string(index); }

  void start(size_t index) {
    const int log = open(logOf(index).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const pid_t child = log < 0 ? -1 : fork();
    if (child < 0)
      throw badInput("cannot start a test: {0}", std::strerror(errno));
    setpgid(child, 0); // On both sides, since either may run first.
    if (child == 0)
      becomeTest(index, log);
    close(log);
    running_[child] = {index, Clock::now()};
  }

  [[noreturn]] void becomeTest(size_t index, int log) const {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &maskBefore_, nullptr);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    setVariable("TMPDIR", scratch_.path());
    limitLifetime(options_.timeout > 0 ? kCompileSeconds : 0);

    const std::string& path = tests_[index];
    const int status = reportingErrors([&] {
      return static_cast<int>(path.ends_with(".cu") ? testProgram(path, options_)
                                                    : testLaunchFile(path, options_));
    });
    std::fflush(stdout);
    _exit(status);
  }

  TestResult resultOf(const Running& test, const Outcome& outcome) const {
    TestResult result{tests_[test.index], Verdict::Failed,
                      readFile(logOf(test.index))->getBuffer().take_back(kLongestLog).str(),
                      secondsSince(test.start)};
    fs::remove(logOf(test.index));
    if (outcome.signal == SIGALRM)
      result.log += "timed out\n";
    else if (outcome.signal)
      result.log +=
          formatv("died of signal {0} ({1})\n", outcome.signal, strsignal(outcome.signal));
    else if (outcome.status <= static_cast<int>(Verdict::Ran))
      result.verdict = static_cast<Verdict>(outcome.status);
    return result;
  }

  const Words& tests_;
  const TestOptions& options_;
  ScratchFolder scratch_;
  sigset_t awaited_{}, maskBefore_{};
  std::map<pid_t, Running> running_;
};

/// Returns how many tests run at a time, and shares the CPUs among them.
unsigned shareCpus(size_t tests, const TestOptions& options) {
  const unsigned cpus = llvm::hardware_concurrency().compute_thread_count();
  const unsigned jobs = std::clamp<size_t>(tests, 1, options.jobs ? options.jobs : cpus);
  if (getVariable("VGPU_THREADS").empty())
    setVariable("VGPU_THREADS", std::to_string(std::max(cpus / jobs, 1U)));
  return jobs;
}

int summarise(std::span<const TestResult> results, double seconds) {
  auto count = [&](Verdict verdict) {
    return std::ranges::count(results, verdict, &TestResult::verdict);
  };
  std::string line =
      formatv("{0} passed, {1} failed", count(Verdict::Passed), count(Verdict::Failed));
  if (count(Verdict::Broken))
    line += formatv(", {0} could not run", count(Verdict::Broken));
  if (count(Verdict::Updated))
    line += formatv(", {0} updated", count(Verdict::Updated));
  if (count(Verdict::Ran))
    line += formatv(", {0} ran with no 'expect' to compare", count(Verdict::Ran));
  std::printf("%s in %.1f s\n", line.c_str(), seconds);
  if (count(Verdict::Failed))
    return kFailed;
  return count(Verdict::Broken) ? kBadInput : kFine;
}

} // namespace

void limitLifetime(double seconds) {
  // The margin lets a launch stop by itself, and say where its threads were.
  constexpr unsigned kMarginSeconds = 3;
  alarm(seconds > 0 ? static_cast<unsigned>(std::ceil(seconds)) + kMarginSeconds : 0);
}

std::optional<std::vector<TestResult>> runApart(const Words& tests, const TestOptions& options,
                                                void (*report)(const TestResult&)) {
  // Warps that issue together can give the right result in spite of a missing barrier.
  setVariable("VGPU_CHECK", options.unchecked ? "0" : "1");
  if (!options.suppressions.empty()) {
    [[maybe_unused]] const rt::Suppressions read(options.suppressions);
    setVariable("VGPU_SUPPRESS", fs::absolute(options.suppressions));
  }
  return Runner(tests, options).run(shareCpus(tests.size(), options), report);
}

int runTests(const TestOptions& given) {
  TestOptions options = given;
  if (options.driver.find('/') != std::string::npos)
    options.driver = fs::absolute(options.driver); // Programs run in their own folders.
  const Words tests = findTests(options);
  if (options.list) {
    for (const std::string& test : tests)
      std::puts(test.c_str());
    return kFine;
  }
  if (!options.junit.empty())
    fs::create_directories(beside(options.junit, "."));

  const auto start = Clock::now();
  const auto results = runApart(tests, options, printResult);
  if (!results) {
    printNote("interrupted");
    return kInterrupted;
  }
  const int status = summarise(*results, secondsSince(start));
  if (!options.junit.empty())
    writeJUnit(options.junit, *results);
  return status;
}

} // namespace vgpu::tools
