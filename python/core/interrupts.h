// Lets Ctrl-C and the interpreter's exit reach a launch. Python's own handler only leaves a note
// for the main thread, which cannot read it while it runs a kernel.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

namespace vgpu::python {

/// Lets go of the GIL while it lives, and holds the interpreter's exit up until it has it back.
class WithoutGil {
public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil();

  /// False on a daemon thread once the exit has begun: it would never get the GIL back.
  bool released() const { return release_.has_value(); }

private:
  std::optional<nanobind::gil_scoped_release> release_;
};

/// While it lives on the main thread, SIGINT is noticed here too. On others the exit is.
/// Make and drop it with the GIL held.
class InterruptListener {
public:
  InterruptListener();
  InterruptListener(const InterruptListener&) = delete;
  ~InterruptListener();

  /// For any thread to ask.
  bool heard() const;

private:
  bool onMainThread_;
  bool listens_ = false;
  bool installed_ = false;
};

/// Runs Python's signal handlers, and throws what they raise, or SystemExit after the call below.
void runSignalHandlers();

/// Stops the launches of daemon threads, and waits for them. Python would end those threads in the
/// middle of our code, which aborts the process.
void stopOtherThreads();

} // namespace vgpu::python
