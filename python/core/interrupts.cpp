#include "python/core/interrupts.h"

#include <atomic>
#include <csignal>
#include <pthread.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace vgpu::python {
namespace {

// A process has one handler for a signal, so this cannot belong to a device.
std::atomic<bool> interrupted = false;
struct sigaction pythonAction;

std::atomic<bool> exiting = false;
std::atomic<int> callsWithoutGil = 0;
// A forked child has only the thread that forked.
[[maybe_unused]] const int forkHandler =
    pthread_atfork(nullptr, nullptr, [] { callsWithoutGil = 0; });

bool isMainThread() { return syscall(SYS_gettid) == getpid(); }

void noteInterrupt(int signal) {
  pythonAction.sa_handler(signal);
  interrupted = true;
}

bool callsPlainFunction(const struct sigaction& action) {
  return !(action.sa_flags & SA_SIGINFO) && action.sa_handler != SIG_DFL &&
         action.sa_handler != SIG_IGN;
}

} // namespace

WithoutGil::WithoutGil() {
  if (exiting && !isMainThread())
    return;
  ++callsWithoutGil;
  release_.emplace();
}

WithoutGil::~WithoutGil() {
  if (!released())
    return;
  release_.reset();
  --callsWithoutGil;
}

InterruptListener::InterruptListener() : onMainThread_(isMainThread()) {
  if (!onMainThread_) {
    runSignalHandlers();
    return;
  }
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  listens_ = callsPlainFunction(action);
  // An event's handler may itself start a launch.
  if (!listens_ || action.sa_handler == noteInterrupt)
    return;
  interrupted = false;
  pythonAction = action;
  action.sa_handler = noteInterrupt;
  installed_ = sigaction(SIGINT, &action, nullptr) == 0;
}

InterruptListener::~InterruptListener() {
  if (installed_)
    sigaction(SIGINT, &pythonAction, nullptr);
}

bool InterruptListener::heard() const {
  return onMainThread_ ? listens_ && interrupted : exiting.load();
}

void runSignalHandlers() {
  if (exiting && !isMainThread()) {
    PyErr_SetNone(PyExc_SystemExit);
    throw nanobind::python_error();
  }
  if (PyErr_CheckSignals() != 0)
    throw nanobind::python_error();
}

void stopOtherThreads() {
  exiting = true;
  const nanobind::gil_scoped_release unlocked;
  while (callsWithoutGil > 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

} // namespace vgpu::python
