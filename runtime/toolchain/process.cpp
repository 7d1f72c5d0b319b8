#include "runtime/toolchain/process.h"

#include <llvm/Support/Errno.h>
#include <llvm/Support/Program.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace vgpu::toolchain {
namespace {

std::vector<char*> argumentVector(const Words& command) {
  std::vector<char*> pointers;
  for (const std::string& word : command)
    pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Error cannotRun(const Words& command, int code) {
  return {code == ENOENT ? ErrorKind::NotFound : ErrorKind::InvalidArgument,
          "cannot run '" + command[0] + "': " + std::strerror(code)};
}

pid_t spawn(const Words& command, const ProcessOptions& options) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  auto redirect = [&](int descriptor, const std::string& path, int flags) {
    if (!path.empty())
      posix_spawn_file_actions_addopen(&actions, descriptor, path.c_str(), flags, 0600);
  };
  redirect(STDIN_FILENO, options.input, O_RDONLY);
  redirect(STDOUT_FILENO, options.output, O_WRONLY | O_CREAT | O_APPEND);
  redirect(STDERR_FILENO, options.errors, O_WRONLY | O_CREAT | O_APPEND);

  std::fflush(stdout);
  pid_t child = 0;
  const int code = posix_spawnp(&child, command[0].c_str(), &actions, nullptr,
                                argumentVector(command).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0)
    throw cannotRun(command, code);
  return child;
}

std::atomic<pid_t> signalReceiver = 0;

class SignalRelay {
public:
  explicit SignalRelay(pid_t child) {
    signalReceiver = child;
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    action.sa_sigaction = [](int signal, siginfo_t* origin, void*) {
      // What comes from the terminal reaches the child by itself.
      if (origin->si_code != SI_KERNEL)
        kill(signalReceiver, signal);
    };
    for (size_t index = 0; index < kSignals.size(); ++index)
      sigaction(kSignals[index], &action, &before_[index]);
  }

  ~SignalRelay() {
    for (size_t index = 0; index < kSignals.size(); ++index)
      sigaction(kSignals[index], &before_[index], nullptr);
  }

private:
  static constexpr std::array kSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
  std::array<struct sigaction, kSignals.size()> before_{};
};

/// Orphans become our children, so this reaches every generation. A process group would do the
/// same, but would cut the command off from the terminal.
void killDescendants() {
  const std::string children = "/proc/self/task/" + std::to_string(getpid()) + "/children";
  for (pid_t child = 0; std::ifstream(children) >> child && kill(child, SIGKILL) == 0;)
    waitpid(child, nullptr, 0);
}

} // namespace

int Outcome::passOn() const {
  constexpr int kShellSignalBase = 128;
  if (!signal)
    return status;
  std::fflush(stdout);
  std::raise(signal);
  return kShellSignalBase + signal;
}

Outcome Outcome::ofWaitStatus(int status) {
  return WIFSIGNALED(status) ? Outcome{0, WTERMSIG(status)} : Outcome{WEXITSTATUS(status)};
}

Outcome runProcess(const Words& command, const ProcessOptions& options) {
  using namespace std::chrono;
  const auto deadline = steady_clock::now() + duration<double>(options.timeout);
  if (options.timeout > 0)
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t child = spawn(command, options);
  std::optional<SignalRelay> relay;
  if (options.passSignals)
    relay.emplace(child);
  int status = 0;
  const int mode = options.timeout > 0 ? WNOHANG : 0;
  while (llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, mode) == 0) {
    if (steady_clock::now() > deadline) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
      killDescendants();
      return {0, SIGKILL, true};
    }
    std::this_thread::sleep_for(2ms);
  }
  return Outcome::ofWaitStatus(status);
}

void replaceProcess(const Words& command) {
  std::fflush(stdout);
  execvp(command[0].c_str(), argumentVector(command).data());
  throw cannotRun(command, errno);
}

std::optional<std::string> findProgram(const std::string& name) {
  if (name.empty())
    return std::nullopt;
  const auto found = llvm::sys::findProgramByName(name);
  if (!found || access(found->c_str(), X_OK) != 0)
    return std::nullopt;
  return *found;
}

std::string getVariable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

void setVariable(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

void prependToVariable(const char* name, const std::string& entry) {
  const std::string list = getVariable(name);
  setVariable(name, list.empty() ? entry : entry + ":" + list);
}

void appendToVariable(const char* name, const std::string& entry) {
  const std::string list = getVariable(name);
  setVariable(name, list.empty() ? entry : list + ":" + entry);
}

ScratchFolder::ScratchFolder() : ScratchFolder(std::filesystem::temp_directory_path()) {}

ScratchFolder::ScratchFolder(const std::string& parent)
    : path_(std::filesystem::absolute(parent) / ".vgpu-XXXXXX") {
  if (!mkdtemp(path_.data()))
    throw badInput("cannot make a folder in '{0}': {1}", parent, std::strerror(errno));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

} // namespace vgpu::toolchain
