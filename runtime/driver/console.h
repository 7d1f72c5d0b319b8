// All that the driver writes to the program's standard output and standard error.
#pragma once

#include "runtime/arena.h"

#include <exception>
#include <string_view>

namespace vgpu::driver {

/// Writes "vgpu: MESSAGE" to standard error, unless that was said before or VGPU_QUIET is set.
void say(std::string_view message);
/// The same for a failure's message. A diagnostic about PTX is always written, as it stands.
void report(const std::exception& exception);
int statusOf(const std::exception& exception);

/// What kernels print is held until the host synchronises, or for a moment. So it follows what the
/// host prints straight after a launch, as on a card.
void holdOutput(std::string_view printed);
void flushOutput();
bool hasHeldOutput();

/// Starts the thread that lets out held output, and tells how far a long launch has got.
void startWatching();
/// Says why the program crashes when it follows a pointer to these addresses.
void explainHostAccessesTo(rt::Span deviceAddresses);
void explainFork();

} // namespace vgpu::driver
