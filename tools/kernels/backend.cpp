#include "tools/kernels/backend.h"

#include "runtime/debug/debugger.h"
#include "runtime/launch_file/npy.h"
#include "runtime/toolchain/compile.h"
#include "tools/debug/debug.h"
#include "tools/kernels/signature.h"
#include "tools/kernels/watcher.h"
#include "tools/support.h"

namespace vgpu::tools {
namespace {

using launch::ArgumentSpec;
using launch::LaunchFile;
using launch::LaunchSpec;

/// Bits of the wrong kind would pass unnoticed, and make a kernel's result a puzzle.
bool kindsClash(const ArgumentSpec& argument, const ParameterInfo& parameter) {
  return parameter.type[0] == 'f' &&
         (!argument.pointers.empty() || (argument.scalar && !argument.scalar->isFloat()));
}

void checkArguments(const LaunchSpec& launch, const KernelInfo& kernel) {
  checkArgumentCount(kernel, launch.arguments.size());
  for (size_t index = 0; index < launch.arguments.size(); ++index) {
    const ArgumentSpec& argument = launch.arguments[index];
    const ParameterInfo& parameter = kernel.parameters[index];
    if (argument.bytes.size() == parameter.size && !kindsClash(argument, parameter))
      continue;
    const bool isBuffer = argument.pointers.size() == 1 && argument.bytes.size() == 8;
    throw badInput("argument {0} is {1} ({2}), but the parameter is {3} ({4}) in {5}", index + 1,
                   argument.scalar ? argument.scalar->name()
                   : isBuffer      ? "a buffer's address"
                                   : "a struct",
                   counted(argument.bytes.size(), "byte"), typeOf(parameter),
                   counted(parameter.size, "byte"), signatureOf(kernel));
  }
}

LaunchOptions optionsFor(const LaunchSpec& launch) {
  return {launch.grid, launch.block, launch.sharedBytes, launch.cluster};
}

class VirtualBackend final : public Backend {
public:
  VirtualBackend(const LaunchFile& file, const Device& device, const Module& module,
                 Watcher& watcher)
      : file_(file), watcher_(watcher) {
    for (const LaunchSpec& launch : file.launches)
      withPlace(launch.place, [&] {
        const Kernel& kernel = kernels_.emplace_back(module.kernel(launch.kernel));
        checkArguments(launch, kernel.info());
        kernel.check(optionsFor(launch));
      });
    // All of them must fit before any time goes into filling one.
    for (const launch::BufferSpec& spec : file.buffers) {
      buffers_.push_back(withPlace("buffer '" + spec.name + "'",
                                   [&] { return device.allocate(spec.size(), spec.name); }));
      addresses_.push_back(buffers_.back().address());
      debug::describeBuffer(device, spec.name, buffers_.back(), spec.type);
    }
    for (size_t index = 0; index < buffers_.size(); ++index)
      file.buffers[index].initialise(buffers_[index].bytes());
    for (const launch::SymbolSpec& symbol : file.symbols)
      withPlace(symbol.place,
                [&] { module.variable(symbol.variable).write(buffers_[symbol.buffer].bytes()); });
  }

  void run() override {
    double blocks = 0;
    for (const LaunchSpec& launch : file_.launches)
      blocks += static_cast<double>(launch.grid.count()) * static_cast<double>(launch.repeat);
    watcher_.watch(blocks, [&] {
      for (size_t index = 0; index < kernels_.size(); ++index)
        runLaunch(file_.launches[index], kernels_[index]);
    });
  }

  launch::ArrayView contents(size_t buffer) override {
    return {file_.buffers[buffer].type, buffers_[buffer].bytes()};
  }

private:
  void runLaunch(const LaunchSpec& launch, const Kernel& kernel) {
    std::vector<Argument> arguments;
    arguments.reserve(launch.arguments.size());
    for (const ArgumentSpec& argument : launch.arguments)
      arguments.push_back(Argument::fromBytes(argument.resolve(addresses_)));
    LaunchOptions options = optionsFor(launch);
    options.watch = [&](const Progress& progress) {
      return watcher_.mayContinue(launch.kernel, progress.finishedBlocks);
    };
    for (uint64_t round = 0; round < launch.repeat; ++round) {
      // Launches that are each too short to be watched can still add up.
      if (!watcher_.mayContinue(launch.kernel, 0))
        throw Error(ErrorKind::Stopped, "stopped before a launch of '" + launch.kernel + "'");
      kernel.launch(options, arguments);
      watcher_.addFinished(launch.grid.count());
    }
  }

  const LaunchFile& file_;
  Watcher& watcher_;
  std::vector<Kernel> kernels_;
  std::vector<Buffer> buffers_;
  std::vector<uint64_t> addresses_;
};

} // namespace

std::unique_ptr<Backend> onVirtualDevice(const LaunchFile& file, const Device& device,
                                         const Module& module, Watcher& watcher) {
  return std::make_unique<VirtualBackend>(file, device, module, watcher);
}

std::string loadablePath(const std::string& module) {
  return module.ends_with(".cu") ? compileToPtx(module, debugFlags()) : module;
}

Module loadModule(const Device& device, const std::string& module) {
  const std::string path = loadablePath(module);
  return device.load(readFile(path)->getBuffer(), path);
}

std::string compareWithExpected(const LaunchFile& file, const launch::Expectation& expectation,
                                Backend& backend) {
  const launch::BufferSpec& buffer = file.buffers[expectation.buffer];
  const launch::Array expected = withPlace(file.path + ": expect." + buffer.name, [&] {
    return launch::readArray(expectation.file, buffer.type);
  });
  return launch::describeDifference(buffer.name, backend.contents(expectation.buffer),
                                    expected.view(), expectation.tolerance);
}

} // namespace vgpu::tools
