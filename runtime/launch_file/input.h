// What every reader of users' files needs: whole files in and out, and errors about them.
#pragma once

#include "vgpu/error.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/MemoryBuffer.h>

#include <memory>
#include <string>
#include <vector>

namespace vgpu::launch {

/// `format` is that of llvm::formatv.
template <class... Values> Error badInput(const char* format, const Values&... values) {
  return {ErrorKind::InvalidArgument, llvm::formatv(format, values...).str()};
}

/// Runs `action`, and puts `place` before the message of a plain error that it throws.
template <class Action> auto withPlace(const std::string& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (!error.code.empty())
      throw;
    throw Error(error.kind, place + ": " + error.what());
  }
}

/// Ends a message about an unknown name: "; did you mean 'x'?", or else the list of choices.
std::string suggest(llvm::StringRef name, const std::vector<std::string>& choices);

/// "1 byte" or "2 bytes".
std::string counted(uint64_t count, llvm::StringRef noun);

std::unique_ptr<llvm::MemoryBuffer> readFile(const std::string& path);

/// The file gets all that `write` gives it, or else stays as it was.
void writeFile(const std::string& path, llvm::function_ref<void(llvm::raw_ostream&)> write);
void writeFile(const std::string& path, llvm::StringRef contents);

/// `path` as seen from the folder that holds `file`.
std::string beside(const std::string& file, const std::string& path);

/// A short stretch of a file's name that stands for `name`, whatever that holds.
std::string safeFileName(llvm::StringRef name);

} // namespace vgpu::launch
