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

/// As on a card, what kernels print is held until the host synchronises.
void holdOutput(std::string_view printed);
void flushOutput();
bool hasUnflushedOutput();

/// From now on, tells the user how far any long launch has got.
void watchLongLaunches();
/// Says why the program crashes when it follows a pointer to these addresses.
void explainHostAccessesTo(rt::Span deviceAddresses);
void explainFork();

} // namespace vgpu::driver
