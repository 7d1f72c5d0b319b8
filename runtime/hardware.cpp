#include "runtime/hardware.h"

#include "runtime/check/checker.h"
#include "runtime/debug/debugger.h"
#include "runtime/profile/profiler.h"
#include "runtime/status.h"
#include "vm/machine.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Threading.h>

#include <cstdlib>

namespace vgpu::rt {
namespace {

constexpr unsigned kMaxThreads = 1024, kMaxDispatchWarps = 64;

llvm::StringRef environment(const char* name) { return llvm::StringRef(std::getenv(name)).trim(); }

vm::Target targetNamed(std::string_view name) {
  const std::vector<vm::Target> targets = vm::supportedTargets();
  if (name.empty())
    return targets.back();
  std::string known;
  for (const vm::Target target : targets) {
    if (vm::nameOf(target) == name)
      return target;
    known += text(known.empty() ? "" : ", ", vm::nameOf(target));
  }
  throw Failure(Status::InvalidValue,
                text("this processor has no SIMD target '", name, "'; choose from ", known));
}

vm::MachineOptions machineOptions(const DeviceOptions& options, const Model& model) {
  if (options.threads > kMaxThreads)
    throw Failure(Status::InvalidValue, text("at most ", kMaxThreads, " threads can run blocks"));
  if (options.dispatchWarps > kMaxDispatchWarps)
    throw Failure(Status::InvalidValue, text("at most ", kMaxDispatchWarps, " warps can issue"));
  vm::MachineOptions chosen;
  chosen.threads =
      options.threads ? options.threads : llvm::hardware_concurrency().compute_thread_count();
  chosen.target = targetNamed(options.simd);
  chosen.dispatchWarps = options.dispatchWarps;
  chosen.multiprocessors = model.multiprocessors;
  return chosen;
}

/// The value of the variable, or else `fallback`. `check` throws if the value is no good.
template <class Check>
std::string nameFromEnvironment(const char* name, const std::string& fallback, Check check) {
  std::string value = environment(name).str();
  if (value.empty())
    return fallback;
  try {
    check(value);
  } catch (const Failure& failure) {
    throw Failure(failure.status, text(name, ": ", failure.what()));
  }
  return value;
}

AnalysisOptions analysisFromEnvironment() {
  const bool profile = numberFromEnvironment("VGPU_PROFILE", 0, 1) == 1U;
  return {.check = numberFromEnvironment("VGPU_CHECK", 0, 1) == 1U,
          .suppressions = environment("VGPU_SUPPRESS").str(),
          .schedule = numberFromEnvironment("VGPU_SCHEDULE", 0, UINT32_MAX),
          .profile = profile,
          .printProfile = profile,
          .kernels = environment("VGPU_ONLY_KERNELS").str(),
          .launches = environment("VGPU_ONLY_LAUNCHES").str(),
          .blocks = environment("VGPU_ONLY_BLOCKS").str(),
          .report = environment("VGPU_REPORT").str()};
}

} // namespace

Hardware::Hardware(const DeviceOptions& options, unsigned devices)
    : model_(modelNamed(options.model)), memory_(devices, model_.memoryBytes),
      instruments_(*this, options.analysis) {
  const vm::MachineOptions chosen = machineOptions(options, model_);
  for (unsigned device = 0; device < devices; ++device)
    machines_.push_back(std::make_unique<vm::Machine>(memory_.visibleTo(device), chosen));
  if (options.analysis.check)
    instruments_.add(makeChecker(instruments_));
  if (options.analysis.schedule)
    instruments_.add(makeShuffler(*options.analysis.schedule));
  if (options.analysis.profile)
    instruments_.add(std::make_shared<Profiler>(model_, options.analysis.printProfile));
  debug::attachDebugger(instruments_);
}

Hardware::~Hardware() = default;

std::optional<unsigned> numberFromEnvironment(const char* name, unsigned least, unsigned most) {
  const llvm::StringRef value = environment(name);
  if (value.empty())
    return std::nullopt;
  unsigned number = 0;
  if (value.getAsInteger(10, number) || number < least || number > most) {
    throw Failure(Status::InvalidValue, text(name, " is '", value.str(),
                                             "', but must be a number from ", least, " to ", most));
  }
  return number;
}

} // namespace vgpu::rt

namespace vgpu {

DeviceOptions DeviceOptions::fromEnvironment() {
  using namespace rt;
  DeviceOptions options;
  options.model = nameFromEnvironment("VGPU_DEVICE", options.model, modelNamed);
  options.simd = nameFromEnvironment("VGPU_SIMD", options.simd, targetNamed);
  options.threads = numberFromEnvironment("VGPU_THREADS", 1, kMaxThreads).value_or(0);
  options.dispatchWarps =
      numberFromEnvironment("VGPU_DISPATCH_WARPS", 0, kMaxDispatchWarps).value_or(0);
  options.analysis = analysisFromEnvironment();
  return options;
}

std::vector<std::string> deviceModels() {
  std::vector<std::string> keys;
  for (const rt::Model& model : rt::models())
    keys.emplace_back(model.key);
  return keys;
}

} // namespace vgpu
