#include "python/core/interrupts.h"

#include <nanobind/nanobind.h>

#include <atomic>
#include <csignal>
#include <sys/syscall.h>
#include <unistd.h>

namespace vgpu::python {
namespace {

// A process has one handler for a signal, so this cannot belong to a device.
std::atomic<bool> interrupted = false;
struct sigaction pythonAction;

void noteInterrupt(int signal) {
  pythonAction.sa_handler(signal);
  interrupted = true;
}

bool callsPlainFunction(const struct sigaction& action) {
  return !(action.sa_flags & SA_SIGINFO) && action.sa_handler != SIG_DFL &&
         action.sa_handler != SIG_IGN;
}

} // namespace

InterruptListener::InterruptListener() {
  struct sigaction action = {};
  if (syscall(SYS_gettid) == getpid())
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

bool InterruptListener::heard() const { return listens_ && interrupted; }

void runSignalHandlers() {
  if (PyErr_CheckSignals() != 0)
    throw nanobind::python_error();
}

} // namespace vgpu::python
