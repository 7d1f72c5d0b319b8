// The golden test of a launch file.

#include "runtime/launch_file/json.h"
#include "runtime/launch_file/npy.h"
#include "tools/golden/golden.h"
#include "tools/kernels/backend.h"
#include "tools/kernels/watcher.h"
#include "tools/support.h"

#include <nlohmann/json.hpp>

#include <filesystem>

namespace vgpu::tools {
namespace {

namespace fs = std::filesystem;
using launch::Expectation;
using launch::LaunchFile;

constexpr size_t kPrintedBytesShown = 4000;

Verdict compare(const LaunchFile& file, Backend& backend) {
  Verdict verdict = file.expectations.empty() ? Verdict::Ran : Verdict::Passed;
  for (const Expectation& expectation : file.expectations) {
    const std::string& name = file.buffers[expectation.buffer].name;
    const std::string difference =
        fs::exists(expectation.file)
            ? compareWithExpected(file, expectation, backend)
            : "buffer '" + name + "' has no golden file yet; --update writes one";
    if (!difference.empty()) {
      std::puts(difference.c_str());
      verdict = Verdict::Failed;
    }
  }
  return verdict;
}

class Updater {
public:
  Updater(const LaunchFile& file, Backend& backend) : file_(file), backend_(backend) {}

  Verdict update() {
    // Every place is checked before any file is written.
    std::vector<std::pair<const Expectation*, std::string>> stale;
    for (const Expectation& expectation : file_.expectations)
      if (!stillHolds(expectation))
        stale.emplace_back(&expectation, placeFor(expectation));
    if (stale.empty())
      return compare(file_, backend_);

    for (const auto& [expectation, path] : stale) {
      fs::create_directories(beside(path, "."));
      launch::writeArray(path, backend_.contents(expectation->buffer));
      std::printf("wrote %s\n", path.c_str());
    }
    nameNewFiles();
    return Verdict::Updated;
  }

private:
  bool stillHolds(const Expectation& expectation) const {
    try {
      return !expectation.file.empty() && compareWithExpected(file_, expectation, backend_).empty();
    } catch (const Error&) {
      return false; // It is missing, damaged or of another type.
    }
  }

  /// NAME.BUFFER.npy, for an entry that names no file.
  std::string defaultName(const Expectation& expectation) const {
    const std::string fileName = fs::path(file_.path).filename();
    StringRef stem = fileName;
    if (!stem.consume_back(launch::kLaunchFileSuffix))
      stem.consume_back(".json");
    return formatv("{0}.{1}.npy", stem,
                   launch::safeFileName(file_.buffers[expectation.buffer].name));
  }

  std::string pathOf(const Expectation& expectation) const {
    return expectation.file.empty() ? beside(file_.path, defaultName(expectation))
                                    : expectation.file;
  }

  static fs::path resolved(const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path));
  }

  /// A launch file may come from anyone, so it does not get to choose just any file.
  std::string placeFor(const Expectation& expectation) const {
    std::string path = pathOf(expectation);
    const fs::path target = resolved(path);
    auto refuse = [&](const char* reason) {
      throw badInput("--update will not write '{0}': {1}", path, reason);
    };
    if (!path.ends_with(".npy"))
      refuse("its name does not end in .npy");
    if (*target.lexically_relative(resolved(beside(file_.path, "."))).begin() == "..")
      refuse("it is outside the launch file's folder");
    for (const launch::BufferSpec& buffer : file_.buffers)
      if (!buffer.file.empty() && resolved(buffer.file) == target)
        refuse("it is one of the test's inputs");
    for (const Expectation& other : file_.expectations)
      if (&other != &expectation && resolved(pathOf(other)) == target)
        refuse("another buffer is expected there too");
    return path;
  }

  void nameNewFiles() const {
    const launch::Json before = launch::parseJson(readFile(file_.path)->getBuffer(), file_.path);
    launch::Json after = before;
    for (const Expectation& expectation : file_.expectations)
      if (expectation.file.empty())
        after["expect"][file_.buffers[expectation.buffer].name]["file"] = defaultName(expectation);
    if (after != before)
      writeFile(file_.path, launch::formatJson(after));
  }

  const LaunchFile& file_;
  Backend& backend_;
};

/// What kernels print is of use only beside a failure, and only the start of it.
Device deviceFor(size_t& printedBytes) {
  DeviceOptions options = DeviceOptions::fromEnvironment();
  options.output = [&](std::string_view text) {
    llvm::errs() << text.substr(0, kPrintedBytesShown - std::min(printedBytes, kPrintedBytesShown));
    printedBytes += text.size();
  };
  return Device(options);
}

} // namespace

Verdict testLaunchFile(const std::string& path, const TestOptions& options) {
  LaunchFile file = LaunchFile::read(path);
  file.module = loadablePath(file.module);
  limitLifetime(options.timeout);

  Watcher watcher(options.timeout, false);
  size_t printedBytes = 0;
  std::unique_ptr<Backend> backend;
  std::optional<Device> device;
  if (options.driver.empty()) {
    device = deviceFor(printedBytes);
    backend = onVirtualDevice(file, *device, loadModule(*device, file.module), watcher);
  } else {
    backend = onDriver(file, options.driver);
  }
  backend->run();
  limitLifetime(0);
  if (device && !device->findings().empty()) {
    compare(file, *backend);
    throw Error(ErrorKind::Fault, "the checker has " +
                                      counted(device->findings().size(), "finding") +
                                      "; --no-check turns it off");
  }
  return options.update ? Updater(file, *backend).update() : compare(file, *backend);
}

} // namespace vgpu::tools
