// `vgpu exec` preloads this library into every process, so that whatever nvcc or the linker
// builds can run on vgpu. jit.cpp does the same for the compilers that are libraries.
//
// Fixed flags in NVCC_APPEND_FLAGS would not do, since the right ones depend on the command line
// (`-cubin` refuses `-gencode`). A wrapper on PATH would miss every build that names its compiler
// by an absolute path, as CMake does.

#include "runtime/toolchain/nvcc_flags.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <optional>
#include <sys/mman.h>
#include <unistd.h>

namespace vgpu::tools {
namespace {

using toolchain::appendWords;
using toolchain::missingNvccFlags;

void adjustNvcc(std::span<char*> commandLine) {
  const char* appended = std::getenv("NVCC_APPEND_FLAGS");
  std::vector<std::string> arguments(commandLine.begin(), commandLine.end());
  appendWords(arguments, std::getenv("NVCC_PREPEND_FLAGS"));
  appendWords(arguments, appended);

  std::string flags = appended ? appended : "";
  for (const std::string& flag : missingNvccFlags(arguments))
    flags += " " + flag;
  setenv("NVCC_APPEND_FLAGS", flags.c_str(), 1);
}

/// Returns whether the text named the static runtime.
bool switchToSharedRuntime(std::string& text) {
  bool named = false;
  for (const auto& [from, to] :
       {std::pair("-lcudart_static", "-lcudart"), std::pair("libcudart_static.a", "libcudart.so")})
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; named = true)
      text.replace(at, std::strlen(from), to);
  return named;
}

/// Returns the `@FILE` argument for a changed copy of a response file, if it needs one.
std::optional<std::string> adjustResponseFile(const char* path) {
  std::string text;
  const int original = open(path, O_RDONLY);
  text.resize(std::max<off_t>(lseek(original, 0, SEEK_END), 0));
  const bool whole = pread(original, text.data(), text.size(), 0) == std::ssize(text);
  close(original);
  if (!whole || !switchToSharedRuntime(text))
    return std::nullopt;
  const int copy = memfd_create("arguments", 0);
  if (write(copy, text.data(), text.size()) != std::ssize(text))
    return std::nullopt;
  return "@/proc/self/fd/" + std::to_string(copy);
}

/// Builds that ask for the static runtime by name, as CMake's do, get the shared one beside it.
void adjustLinker(std::span<char*> commandLine) {
  for (char*& argument : commandLine) {
    if (std::string text = argument; switchToSharedRuntime(text))
      argument = strdup(text.c_str());
    else if (const auto copy =
                 text.starts_with('@') ? adjustResponseFile(argument + 1) : std::nullopt)
      argument = strdup(copy->c_str());
  }
}

/// GCC's offload compiler has ptxas check its PTX for a GPU that ptxas 13 no longer knows.
void adjustPtxas(std::span<char*> commandLine) {
  if (!std::ranges::count(commandLine, std::string_view("/dev/null")))
    return;
  for (char*& argument : commandLine)
    if (const std::string_view name = argument; name.size() == 5 && name > "sm_2" && name < "sm_75")
      argument = strdup("sm_75");
}

/// glibc gives constructors the arguments that `main` is about to get.
[[gnu::constructor]] void adjustBuildTool(int count, char** arguments) {
  if (count == 0)
    return;
  const std::span commandLine = std::span(arguments, count).subspan(1);
  std::string_view program = arguments[0];
  program.remove_prefix(program.find_last_of("/-") + 1); // Also x86_64-linux-gnu-ld.
  if (program == "nvcc")
    adjustNvcc(commandLine);
  else if (program == "ptxas")
    adjustPtxas(commandLine);
  else if (program == "ld" || program.starts_with("ld."))
    adjustLinker(commandLine);
}

} // namespace
} // namespace vgpu::tools
