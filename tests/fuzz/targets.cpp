#include "tests/fuzz/fuzz.h"

#include "runtime/containers.h"
#include "runtime/launch_file/npy.h"
#include "tools/kernels/shell_arguments.h"
#include "tools/support.h"

#include <cstdlib>

namespace vgpu::fuzz {
namespace {

constexpr size_t kBufferWords = 16384;

Device quietDevice(AnalysisOptions analysis = {}, unsigned dispatchWarps = 0) {
  return Device({.threads = 1,
                 .dispatchWarps = dispatchWarps,
                 .output = [](std::string_view) {},
                 .analysis = std::move(analysis)});
}

void compilePtx(std::string_view text) {
  const Module module = quietDevice().load(text);
  for (const std::string& name : module.kernelNames())
    module.kernel(name);
}

/// Whatever could be a pointer is one, and other parameters hold a small count.
std::vector<Argument> argumentsFor(const KernelInfo& kernel, const Buffer& buffer) {
  std::vector<Argument> arguments;
  for (const ParameterInfo& parameter : kernel.parameters) {
    std::vector<std::byte> bytes(parameter.size);
    if (!bytes.empty())
      bytes[0] = std::byte{40};
    arguments.push_back(parameter.size == sizeof(uint64_t) ? Argument(buffer)
                                                           : Argument::fromBytes(bytes));
  }
  return arguments;
}

/// The text's length picks the launch's shape and what observes it.
void execute(std::string_view text) {
  constexpr std::array<Dim3, 5> kBlocks{{{32}, {128}, {33}, {7, 5, 2}, {16, 4}}};
  const size_t choice = text.size();
  const Device device =
      quietDevice({.check = choice % 4 == 1, .profile = choice % 4 == 2}, choice % 3);
  const Module module = device.load(text);
  std::vector<uint32_t> words(kBufferWords);
  Random random(choice);
  std::ranges::generate(words, [&] { return (random() * 3) >> (random() % 32); });
  const Buffer buffer = device.upload(words, "data");
  for (const std::string& name : module.kernelNames()) {
    const Kernel kernel = module.kernel(name);
    const KernelInfo& info = kernel.info();
    kernel.launch({.grid = info.requiredCluster.value_or(Dim3{2}),
                   .block = info.requiredBlock.value_or(kBlocks[choice % kBlocks.size()]),
                   .sharedBytes = 1024,
                   .watch = [](const Progress&) { return false; }},
                  argumentsFor(info, buffer));
  }
  device.report();
}

void unpackImage(std::string_view image) { rt::unpack(image, "image"); }

void readNpy(std::string_view contents) { launch::parseNpy(contents); }

void fillBuffers(const launch::LaunchFile& file) {
  for (const launch::BufferSpec& buffer : file.buffers) {
    if (buffer.count > kBufferWords)
      continue;
    std::vector<std::byte> memory(buffer.size());
    buffer.initialise(memory);
  }
  const std::vector<uint64_t> addresses(file.buffers.size());
  for (const launch::LaunchSpec& launch : file.launches) {
    for (const launch::ArgumentSpec& argument : launch.arguments)
      argument.resolve(addresses);
  }
}

/// An input must not be able to name a file outside the fuzzer's own folder.
void refusePaths(std::string_view text) {
  if (text.find('/') != text.npos || llvm::StringRef(text).contains_insensitive("\\u002f"))
    throw launch::badInput("the input holds a path");
}

void readLaunchFile(std::string_view text) {
  refusePaths(text);
  fillBuffers(launch::LaunchFile::parse(text, "input.vgpu.json"));
}

/// The lines are the grid, the block and the kernel's arguments.
void readArguments(std::string_view text) {
  refusePaths(text);
  const auto [grid, rest] = llvm::StringRef(text).split('\n');
  const auto [block, words] = rest.split('\n');
  tools::RunOptions options{.words = {"input.ptx"}, .grid = grid.str(), .block = block.str()};
  const std::array<ParameterInfo, 4> kinds{
      {{"pointer", "u64", 8}, {"bits", "b32", 4}, {"real", "f32", 4}, {"pair", "b8", 16}}};
  KernelInfo kernel{.name = "kernel"};
  for (const llvm::StringRef word : llvm::split(words, '\n')) {
    kernel.parameters.push_back(kinds[kernel.parameters.size() % kinds.size()]);
    options.words.push_back(word.str());
  }
  fillBuffers(tools::launchFromShell(options, kernel));
}

constexpr std::array<Target, 6> kTargets{{{"ptx", compilePtx, true},
                                          {"execution", execute, true},
                                          {"image", unpackImage, false},
                                          {"npy", readNpy, false},
                                          {"launch", readLaunchFile, true},
                                          {"arguments", readArguments, true}}};

} // namespace

bool Target::accepts(std::string_view input) const {
  try {
    consume(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

const Target& chosenTarget() {
  const llvm::StringRef name = std::getenv("VGPU_FUZZ_TARGET");
  const auto* found = std::ranges::find(kTargets, std::string_view(name), &Target::name);
  if (found == kTargets.end())
    throw launch::badInput("VGPU_FUZZ_TARGET is '{0}', which names no target", name);
  return *found;
}

} // namespace vgpu::fuzz
