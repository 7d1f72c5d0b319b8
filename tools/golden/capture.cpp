// `vgpu exec --capture`. The runtime records each launch in a folder of its own; this keeps those
// that give the same results when they run alone.

#include "tools/console.h"
#include "tools/golden/golden.h"
#include "tools/support.h"

#include <algorithm>
#include <filesystem>

namespace vgpu::tools {
namespace {

namespace fs = std::filesystem;

constexpr const char* kModules = "modules";

/// The runtime names the folders so that they sort in the order of the launches.
Words recordedIn(const std::string& staging) {
  Words tests;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staging))
    if (entry.path().string().ends_with(".vgpu.json"))
      tests.push_back(entry.path());
  std::ranges::sort(tests);
  return tests;
}

std::string kernelOf(const TestResult& test) { return fs::path(test.path).stem().stem(); }

/// Modules are named after their contents, so one that is there already is the same.
void keepModules(const fs::path& staging, const fs::path& folder) {
  fs::create_directories(folder / kModules);
  for (const fs::directory_entry& module : fs::directory_iterator(staging / kModules))
    fs::rename(module, folder / kModules / module.path().filename());
}

unsigned highestNumberIn(const fs::path& folder) {
  unsigned highest = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (unsigned number = 0; !StringRef(name).split('-').first.getAsInteger(10, number))
      highest = std::max(highest, number);
  }
  return highest;
}

void keepRepeatable(const std::string& staging, const std::string& folder) {
  const Words tests = recordedIn(staging);
  if (tests.empty())
    return printWarning("no launch was captured");
  const auto results = runApart(tests, {.unchecked = true}, [](const TestResult&) {});
  if (!results)
    return printNote("interrupted, so no launch was kept");

  keepModules(staging, folder);
  unsigned number = highestNumberIn(folder);
  Words leftOut;
  for (const TestResult& result : *results) {
    if (result.succeeded())
      fs::rename(fs::path(result.path).parent_path(),
                 formatv("{0}/{1,0+4}-{2}", folder, ++number, kernelOf(result)).str());
    else
      leftOut.push_back(kernelOf(result));
  }
  printNote(
      formatv("captured {0} in '{1}'", counted(tests.size() - leftOut.size(), "test"), folder));
  if (leftOut.empty())
    return;
  const size_t count = leftOut.size();
  llvm::sort(leftOut);
  leftOut.erase(llvm::unique(leftOut), leftOut.end());
  printWarning(formatv("left out {0} of {1}: the results depend on more than a launch file holds, "
                       "such as pointers stored in memory, textures, clocks or other streams",
                       count == 1 ? "1 launch" : formatv("{0} launches", count).str(),
                       llvm::join(leftOut, ", ")));
}

} // namespace

Outcome captureTests(const std::string& folder, const std::function<Outcome()>& command) {
  std::error_code error;
  if (fs::create_directories(folder, error); error)
    throw badInput("cannot create '{0}': {1}", folder, error.message());
  const ScratchFolder staging(folder);
  setVariable("VGPU_CAPTURE", staging.path());
  const Outcome outcome = command();
  unsetenv("VGPU_CAPTURE");
  keepRepeatable(staging.path(), folder);
  return outcome;
}

} // namespace vgpu::tools
