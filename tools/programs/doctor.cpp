// `vgpu doctor`.

#include "runtime/toolchain/compile.h"
#include "runtime/toolchain/process.h"
#include "tools/console.h"
#include "tools/programs/inspect.h"
#include "tools/programs/toolchain.h"
#include "tools/support.h"
#include "vgpu/vgpu.h"

#include <filesystem>
#include <unistd.h>

namespace vgpu::tools {
namespace {

constexpr StringRef kTrialProgram = R"(#include <cstdio>
__global__ void answer() { printf("%d", 6 * 7); }
int main() {
  answer<<<1, 1>>>();
  return cudaDeviceSynchronize();
}
)";

class Report {
public:
  void fine(const std::string& text) const { print("ok     ", Colour::Green, text); }
  void problem(const std::string& text) {
    print("problem", Colour::Red, text);
    healthy_ = false;
  }

  /// `examine` says what it found, or throws the problem.
  void check(llvm::function_ref<std::string()> examine) {
    try {
      fine(examine());
    } catch (const Error& error) {
      problem(error.what());
    }
  }

  bool healthy() const { return healthy_; }

private:
  static void print(const char* label, Colour colour, const std::string& text) {
    std::printf("%s  %s\n", paint(label, colour, STDOUT_FILENO).c_str(), text.c_str());
    std::fflush(stdout);
  }

  bool healthy_ = true;
};

std::string outputOf(const Words& command) {
  const ScratchFolder scratch;
  const std::string log = scratch / "log";
  const Outcome outcome = runProcess(command, {"/dev/null", log, log, 60});
  std::string output = readFile(log)->getBuffer().trim().str();
  if (!outcome.succeeded())
    throw badInput("'{0}' failed: {1}", command[0], output);
  return output;
}

std::string examineNvcc() {
  const std::string nvcc = findNvcc();
  const std::string version = outputOf({nvcc, "--version"});
  const StringRef release = StringRef(version).split("release ").second.split(',').first;
  if (!release.starts_with("13."))
    throw badInput("{0} is from CUDA '{1}', and vgpu's runtime is CUDA 13's; name another in "
                   "VGPU_NVCC",
                   nvcc, release);
  return formatv("nvcc {0}: {1}", release, nvcc);
}

std::string tryProgram() {
  const std::string source = cacheFolder("doctor") + "/trial.cu";
  writeFile(source, kTrialProgram);
  const std::string program = compileProgram({source});
  useVirtualDevice();
  if (const std::string output = outputOf({program}); output != "42")
    throw badInput("a small CUDA program printed '{0}' and not 42", output);
  return "a small CUDA program compiles and runs";
}

void examineSetUp(Report& report) {
  report.check([] {
    const DeviceOptions options = DeviceOptions::fromEnvironment();
    const Device device(options);
    return "device: " + options.model;
  });
  for (const char* name : {"libcuda.so.1", "libcudart.so.13"})
    report.check([&] { return "library: " + findOwnLibrary(name); });
  report.check(examineNvcc);
  if (report.healthy())
    report.check([] { return "host compiler: " + findHostCompiler(); });
  if (report.healthy())
    report.check(tryProgram);
}

void examineProgram(Report& report, const std::string& name) {
  const std::string program =
      std::filesystem::exists(name) ? name : findProgram(name).value_or(name);
  Inspection found = inspectLinking(program);
  if (found.staticRuntime)
    found.problems.push_back(*found.staticRuntime);
  if (const auto problem = found.hasKernels ? inspectDeviceCode(program) : std::nullopt)
    found.problems.push_back(*problem);
  for (const std::string& problem : found.problems)
    report.problem(problem);
  if (report.healthy())
    report.fine(found.hasKernels ? "'" + program + "' has PTX, and is linked as vgpu needs"
                                 : "'" + program +
                                       "' has no kernels built in, and needs no "
                                       "library that vgpu lacks");
}

} // namespace

int doctor(const std::string& program) {
  Report report;
  if (program.empty())
    examineSetUp(report);
  else
    examineProgram(report, program);
  return report.healthy() ? kFine : kFailed;
}

} // namespace vgpu::tools
