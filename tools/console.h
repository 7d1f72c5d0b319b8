// What the command says on the terminal, beside its results.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace vgpu::tools {

/// The values are ANSI codes.
enum class Colour : unsigned char { Red = 31, Green = 32, Yellow = 33, Cyan = 36 };

/// Whether the descriptor leads to a terminal that can move its cursor.
bool isTerminal(int descriptor);
/// Leaves the text plain unless it goes to a terminal and NO_COLOR is unset.
std::string paint(std::string_view text, Colour colour, int descriptor);

void printError(const std::string& message);
void printWarning(const std::string& message);
void printNote(const std::string& message);

/// Returns the exit status of `command`. If it throws, prints why and returns the status for that.
int reportingErrors(const std::function<int()>& command);

} // namespace vgpu::tools
