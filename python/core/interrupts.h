// Lets Ctrl-C reach a launch. Python's own handler only leaves a note for the main thread, which
// cannot read it while it runs a kernel.
#pragma once

namespace vgpu::python {

/// While it lives on the main thread, SIGINT is noticed here too. On others it does nothing.
class InterruptListener {
public:
  InterruptListener();
  InterruptListener(const InterruptListener&) = delete;
  ~InterruptListener();

  /// For any thread to ask.
  bool heard() const;

private:
  bool listens_ = false;
  bool installed_ = false;
};

/// Runs Python's signal handlers, and throws what they raise.
void runSignalHandlers();

} // namespace vgpu::python
