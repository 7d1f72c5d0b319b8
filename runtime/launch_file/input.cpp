#include "runtime/launch_file/input.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <algorithm>
#include <unistd.h>

namespace vgpu::launch {

namespace fs = llvm::sys::fs;

std::string suggest(llvm::StringRef name, const std::vector<std::string>& choices) {
  constexpr size_t kMostListed = 16;
  if (choices.empty())
    return "; there are none";
  const unsigned allowed = std::clamp<size_t>((name.size() + 1) / 3, 1, 4);
  auto distance = [&](const std::string& choice) {
    if (std::ranges::is_permutation(name, choice))
      return 1U; // Swapped letters.
    return name.edit_distance_insensitive(choice, true, allowed);
  };
  const std::string& nearest = *std::ranges::min_element(choices, {}, distance);
  if (distance(nearest) <= allowed && distance(nearest) < name.size())
    return "; did you mean '" + nearest + "'?";
  return "; the choices are " + llvm::join(llvm::ArrayRef(choices).take_front(kMostListed), ", ") +
         (choices.size() > kMostListed ? ", ..." : "");
}

std::string counted(uint64_t count, llvm::StringRef noun) {
  return llvm::formatv("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

std::unique_ptr<llvm::MemoryBuffer> readFile(const std::string& path) {
  // A device such as /dev/zero has no end.
  if (fs::get_file_type(path) == fs::file_type::character_file)
    throw badInput("cannot read '{0}': it is a device", path);
  auto contents = llvm::MemoryBuffer::getFile(path, false, false);
  if (!contents)
    throw Error(ErrorKind::NotFound,
                "cannot read '" + path + "': " + contents.getError().message());
  return std::move(*contents);
}

namespace {

std::error_code writeTo(int descriptor, llvm::function_ref<void(llvm::raw_ostream&)> write) {
  llvm::raw_fd_ostream out(descriptor, false);
  write(out);
  out.flush();
  const std::error_code error = out.error();
  out.clear_error();
  // A full disk may only show when the data is synced.
  return error || fdatasync(descriptor) == 0 ? error : llvm::errnoAsErrorCode();
}

} // namespace

void writeFile(const std::string& path, llvm::function_ref<void(llvm::raw_ostream&)> write) {
  if (fs::exists(path) && !fs::is_regular_file(path))
    throw badInput("cannot write '{0}': it is not a regular file", path);
  int descriptor = -1;
  llvm::SmallString<128> scratch;
  std::error_code error = fs::createUniqueFile(beside(path, ".vgpu-%%%%%%%%"), descriptor, scratch);
  if (!error) {
    if (const auto permissions = fs::getPermissions(path))
      error = fs::setPermissions(descriptor, *permissions);
    error = error ? error : writeTo(descriptor, write);
    close(descriptor);
    error = error ? error : fs::rename(scratch, path);
    if (error)
      unlink(scratch.c_str());
  }
  if (error)
    throw badInput("cannot write '{0}': {1}", path, error.message());
}

void writeFile(const std::string& path, llvm::StringRef contents) {
  writeFile(path, [&](llvm::raw_ostream& out) { out << contents; });
}

std::string beside(const std::string& file, const std::string& path) {
  if (llvm::sys::path::is_absolute(path))
    return path;
  return file.substr(0, file.rfind('/') + 1) + path;
}

std::string safeFileName(llvm::StringRef name) {
  constexpr size_t kLongest = 64;
  std::string safe = name.take_front(kLongest).str();
  std::ranges::replace_if(safe, [](char c) { return !llvm::isAlnum(c) && c != '-'; }, '_');
  return safe;
}

} // namespace vgpu::launch
