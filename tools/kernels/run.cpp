// `vgpu run` on a launch file or a module.

#include "runtime/launch_file/compare.h"
#include "runtime/launch_file/npy.h"
#include "tools/analysis.h"
#include "tools/console.h"
#include "tools/kernels/backend.h"
#include "tools/kernels/shell_arguments.h"
#include "tools/kernels/signature.h"
#include "tools/kernels/watcher.h"
#include "tools/support.h"

#include <cstring>
#include <filesystem>
#include <unistd.h>

namespace vgpu::tools {
namespace {

using launch::ArrayView;
using launch::LaunchFile;

/// As NumPy does, shows only the ends of a long array and wraps the lines.
void printArray(const std::string& name, ArrayView array, bool whole) {
  constexpr size_t kLongestWhole = 1000, kEdgeElements = 3, kLineWidth = 100;
  const bool shortened = !whole && array.size() > kLongestWhole;
  std::string line = formatv("{0}: {1}[{2}] = [", name, array.type.name(), array.size());
  for (size_t index = 0; index < array.size(); ++index) {
    std::string item = array.text(index) + (index + 1 < array.size() ? "," : "");
    if (shortened && index + 1 == kEdgeElements) {
      item += " ...,";
      index = array.size() - kEdgeElements - 1;
    }
    if (index > 0 && line.size() + item.size() + 2 > kLineWidth) {
      std::puts(line.c_str());
      line = " ";
    }
    line += (index > 0 ? " " : "") + item;
  }
  std::puts((line + "]").c_str());
}

/// What the options ask to be done with the buffers. It refuses them before a long run is wasted.
class Outputs {
public:
  Outputs(const LaunchFile& file, const RunOptions& options) : file_(file), quiet_(options.quiet) {
    for (const std::string& name : options.prints)
      prints_.push_back(withPlace("--print", [&] { return file.bufferNamed(name); }));
    for (const std::string& save : options.saves)
      withPlace("--save", [&] { addSave(save); });
  }

  void noteStart(Backend& backend) {
    if (!quiet_ && prints_.empty())
      for (size_t buffer = 0; buffer < file_.buffers.size(); ++buffer)
        hashesAtStart_.push_back(backend.contents(buffer).hash());
  }

  void deliver(Backend& backend) const {
    for (const auto& [buffer, path] : saves_)
      launch::writeArray(path, backend.contents(buffer));
    for (const size_t buffer : prints_)
      printArray(file_.buffers[buffer].name, backend.contents(buffer), true);

    bool anyChanged = false;
    for (size_t buffer = 0; buffer < hashesAtStart_.size(); ++buffer)
      if (backend.contents(buffer).hash() != hashesAtStart_[buffer]) {
        printArray(file_.buffers[buffer].name, backend.contents(buffer), false);
        anyChanged = true;
      }
    if (!hashesAtStart_.empty() && !anyChanged)
      printNote("no buffer changed");
  }

private:
  void addSave(StringRef request) {
    const auto [name, path] = request.split('=');
    if (path.empty())
      throw badInput("expected NAME=FILE, such as y=y.npy, and not '{0}'", request);
    saves_.emplace_back(file_.bufferNamed(name), path.str());
    if (access(beside(path.str(), ".").c_str(), W_OK) != 0)
      throw badInput("cannot write '{0}': {1}", path, std::strerror(errno));
  }

  const LaunchFile& file_;
  bool quiet_;
  std::vector<size_t> prints_;
  std::vector<std::pair<size_t, std::string>> saves_;
  std::vector<uint64_t> hashesAtStart_;
};

int checkExpectations(const LaunchFile& file, Backend& backend, bool quiet) {
  int status = kFine;
  for (const launch::Expectation& expectation : file.expectations) {
    if (expectation.file.empty())
      continue;
    if (const std::string difference = compareWithExpected(file, expectation, backend);
        !difference.empty()) {
      printError(file.path + ": " + difference);
      status = kFailed;
    } else if (!quiet) {
      std::printf("%s matches %s\n", file.buffers[expectation.buffer].name.c_str(),
                  expectation.file.c_str());
    }
  }
  return status;
}

int runFile(const LaunchFile& file, const Device& device, const Module& module,
            const RunOptions& options) {
  Outputs outputs(file, options);
  Watcher watcher(options.timeout, true);
  const auto backend = onVirtualDevice(file, device, module, watcher);
  outputs.noteStart(*backend);
  backend->run();
  outputs.deliver(*backend);
  return checkExpectations(file, *backend, options.quiet || !options.prints.empty());
}

/// Runs a launch file again and again, and compares its buffers with those of the first run.
class Comparer {
public:
  std::string run(const LaunchFile& file, const Device& device, const Module& module,
                  double timeout) {
    Watcher watcher(timeout, true);
    const auto backend = onVirtualDevice(file, device, module, watcher);
    try {
      backend->run();
    } catch (const Error& error) {
      if (error.kind != ErrorKind::Fault)
        throw;
      return std::string("a kernel faulted\n") + error.what();
    }
    for (size_t buffer = 0; buffer < file.buffers.size(); ++buffer) {
      const ArrayView contents = backend->contents(buffer);
      if (buffer == first_.size())
        first_.emplace_back(contents.bytes.begin(), contents.bytes.end());
      const auto expected =
          std::ranges::find(file.expectations, buffer, &launch::Expectation::buffer);
      std::string difference = launch::describeDifference(
          file.buffers[buffer].name, contents, {contents.type, first_[buffer]},
          expected == file.expectations.end() ? launch::Tolerance{} : expected->tolerance);
      if (!difference.empty())
        return difference;
    }
    return {};
  }

private:
  std::vector<std::vector<std::byte>> first_;
};

using FileRunner = llvm::function_ref<int(const LaunchFile&, const Device&, const Module&)>;

/// `module` replaces the one that the file names, if it is given.
int runLaunchFile(const std::string& path, const std::string& module, FileRunner run) {
  const LaunchFile file = LaunchFile::read(path);
  const Device device;
  const Module loaded = withPlace(
      path + ": ptx", [&] { return loadModule(device, module.empty() ? file.module : module); });
  return run(file, device, loaded);
}

int runModule(const std::string& path, const RunOptions& options, FileRunner run) {
  const Device device;
  const Module module = loadModule(device, path);
  const Kernel kernel = chooseKernel(module, options.kernel, path);
  if (options.words.size() == 1 && !kernel.info().parameters.empty())
    throw badInput("{0} needs arguments. To start from:\n  {1}", signatureOf(kernel.info()),
                   suggestCommand(path, kernel.info()));
  return run(launchFromShell(options, kernel.info()), device, module);
}

int runPath(const RunOptions& options, FileRunner run) {
  const std::string& path = options.words[0];
  const bool bare = options.words.size() == 1 && !options.describesLaunch();
  if (StringRef(path).ends_with_insensitive(".json")) {
    if (!bare)
      throw badInput("'{0}' describes its own launches, so it takes no kernel, shape or arguments",
                     path);
    return runLaunchFile(path, "", run);
  }
  const std::string launchFile =
      std::filesystem::path(path).replace_extension(launch::kLaunchFileSuffix);
  if (bare && std::filesystem::exists(launchFile))
    return runLaunchFile(launchFile, path, run);
  return runModule(path, options, run);
}

int runOnce(const RunOptions& options) {
  return runPath(options, [&](const LaunchFile& file, const Device& device, const Module& module) {
    return runFile(file, device, module, options);
  });
}

int runUnderSeeds(const RunOptions& options) {
  if (!options.saves.empty() || !options.prints.empty())
    throw badInput("--save and --print are for one run: give --schedule SEED, and not --explore");
  Comparer comparer;
  return explore(options.explore, [&] {
    std::string difference;
    runPath(options, [&](const LaunchFile& file, const Device& device, const Module& module) {
      difference = comparer.run(file, device, module, options.timeout);
      return kFine;
    });
    return difference;
  });
}

} // namespace

int runKernels(const RunOptions& options) {
  const int status = reportingErrors(
      [&] { return options.explore != 0 ? runUnderSeeds(options) : runOnce(options); });
  return Watcher::wasInterrupted() ? kInterrupted : status;
}

} // namespace vgpu::tools
