// Which files are tests.

#include "runtime/launch_file/launch_file.h"
#include "tools/golden/golden.h"
#include "tools/golden/text.h"
#include "tools/support.h"

#include <filesystem>
#include <set>

namespace vgpu::tools {
namespace {

namespace fs = std::filesystem;

bool isProgramTest(const std::string& path) {
  const std::string golden = goldenOutputOf(path);
  return path.ends_with(".cu") &&
         (fs::exists(settingsOf(path)) || (fs::exists(golden) && !isExecutableFile(golden)));
}

void addFolder(const fs::path& folder, std::set<std::string>& tests) {
  for (const fs::directory_entry& entry :
       fs::directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    const std::string path = entry.path().lexically_normal();
    if (entry.path().filename().string().starts_with('.'))
      continue;
    if (entry.is_directory() && !entry.is_symlink())
      addFolder(entry.path(), tests);
    else if (path.ends_with(launch::kLaunchFileSuffix) || isProgramTest(path))
      tests.insert(path);
  }
}

/// A program that is named outright is a test even before it has a golden output.
std::string testNamedBy(const std::string& path) {
  if (StringRef(path).ends_with_insensitive(".json") || isProgramTest(path))
    return path;
  if (std::string launchFile = fs::path(path).replace_extension(launch::kLaunchFileSuffix);
      fs::exists(launchFile))
    return launchFile;
  if (!path.ends_with(".cu"))
    throw badInput("'{0}' is neither a launch file nor a CUDA program; for PTX, 'vgpu init' starts "
                   "a launch file",
                   path);
  return path;
}

Words shardOf(const Words& tests, StringRef shard) {
  const auto [first, second] = shard.split('/');
  unsigned part = 0, parts = 0;
  if (first.getAsInteger(10, part) || second.getAsInteger(10, parts) || part < 1 || part > parts)
    throw badInput("--shard takes I/N, with I from 1 to N, and not '{0}'", shard);
  Words kept;
  for (size_t index = part - 1; index < tests.size(); index += parts)
    kept.push_back(tests[index]);
  return kept;
}

} // namespace

std::string goldenOutputOf(const std::string& source) {
  return fs::path(source).replace_extension(".out");
}

std::string settingsOf(const std::string& source) {
  return fs::path(source).replace_extension(".test.json");
}

bool isExecutableFile(const std::string& path) {
  return fs::is_regular_file(path) && readFile(path)->getBuffer().starts_with("\177ELF");
}

Words findTests(const TestOptions& options) {
  const Words paths = options.paths.empty() ? Words{"."} : options.paths;
  std::set<std::string> found;
  for (const std::string& path : paths) {
    if (fs::is_directory(path))
      addFolder(path, found);
    else if (fs::exists(path))
      found.insert(fs::path(testNamedBy(path)).lexically_normal());
    else
      throw badInput("there is no file or folder '{0}'", path);
  }
  if (found.empty())
    throw badInput("found no test in '{0}': a test is NAME.vgpu.json, or NAME.cu beside NAME.out",
                   llvm::join(paths, "', '"));

  Words tests(found.begin(), found.end());
  const Pattern filter = withPlace("--filter", [&] { return Pattern(options.filter); });
  std::erase_if(tests, [&](const std::string& test) { return !filter.occursIn(test); });
  if (tests.empty())
    throw badInput("--filter '{0}' matches none of {1}", options.filter,
                   counted(found.size(), "test"));
  return options.shard.empty() ? tests : shardOf(tests, options.shard);
}

} // namespace vgpu::tools
