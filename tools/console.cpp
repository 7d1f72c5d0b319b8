#include "tools/console.h"

#include "tools/commands.h"
#include "vgpu/error.h"

#include <cstdio>
#include <cstdlib>
#include <unistd.h>

namespace vgpu::tools {
namespace {

void printLine(std::string line) {
  for (const auto& [label, colour] : {std::pair<std::string_view, Colour>{"error:", Colour::Red},
                                      {"warning:", Colour::Yellow},
                                      {"note:", Colour::Cyan}}) {
    const std::string painted = paint(label, colour, STDERR_FILENO);
    for (size_t at = 0; (at = line.find(label, at)) != std::string::npos; at += painted.size())
      line.replace(at, label.size(), painted);
  }
  if (!line.ends_with('\n'))
    line += '\n';
  std::fflush(stdout);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

} // namespace

bool isTerminal(int descriptor) {
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) && terminal && std::string_view(terminal) != "dumb";
}

std::string paint(std::string_view text, Colour colour, int descriptor) {
  const char* noColour = std::getenv("NO_COLOR");
  if ((noColour && *noColour) || !isTerminal(descriptor))
    return std::string(text);
  return "\033[1;" + std::to_string(static_cast<int>(colour)) + "m" + std::string(text) + "\033[0m";
}

void printError(const std::string& message) { printLine("vgpu: error: " + message); }
void printWarning(const std::string& message) { printLine("vgpu: warning: " + message); }
void printNote(const std::string& message) { printLine("vgpu: note: " + message); }

int reportingErrors(const std::function<int()>& command) {
  try {
    return command();
  } catch (const Error& error) {
    if (error.code.empty())
      printError(error.what());
    else
      printLine(error.what());
    return error.kind == ErrorKind::Fault || error.kind == ErrorKind::Stopped ? kFailed : kBadInput;
  } catch (const std::bad_alloc&) {
    printError("this machine has too little memory");
  } catch (const std::exception& error) {
    printError(error.what());
  }
  return kBadInput;
}

} // namespace vgpu::tools
