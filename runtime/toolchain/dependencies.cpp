#include "runtime/toolchain/dependencies.h"

#include "runtime/toolchain/compile.h"
#include "runtime/toolchain/nvcc_flags.h"

#include <llvm/Support/xxhash.h>

#include <set>

namespace vgpu::toolchain {
namespace {

namespace fs = std::filesystem;

using Paths = std::set<std::string>;

std::string digestOfFile(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) ? digestOf(readFile(path)->getBuffer()) : "absent";
}

/// The prerequisites of Make rules, as GCC writes them.
Paths prerequisitesIn(StringRef rules) {
  Paths paths;
  std::string word;
  while (!rules.empty()) {
    if (rules.starts_with("\\ ") || rules.starts_with("\\#") || rules.starts_with("$$")) {
      word += rules[1];
      rules = rules.drop_front(2);
    } else if (rules.consume_front("\\\n") || rules.consume_front("\n") ||
               rules.consume_front(" ")) {
      if (!word.empty() && !word.ends_with(':'))
        paths.insert(word);
      word.clear();
    } else {
      word += rules[0];
      rules = rules.drop_front();
    }
  }
  return paths;
}

/// nvcc takes lists with commas wherever it takes a path or a library.
Words listed(const Words& command, std::initializer_list<std::string_view> spellings) {
  Words entries;
  for (const std::string& value : valuesOfOption(command, spellings))
    for (const StringRef entry : llvm::split(value, ','))
      entries.push_back(entry.str());
  return entries;
}

/// The compilers themselves, sources, objects, files of options, and libraries.
Paths filesNamedIn(const Words& command) {
  Paths paths;
  std::error_code ignored;
  for (const std::string& word : command)
    for (const std::string& path : {word, StringRef(word).split('=').second.str()})
      if (fs::is_regular_file(path, ignored))
        paths.insert(path);
  for (const std::string& folder : listed(command, {"-L", "--library-path"}))
    for (const std::string& library : listed(command, {"-l", "--library"}))
      for (const char* extension : {".a", ".so"})
        paths.insert(folder + "/lib" + library + extension);
  return paths;
}

/// A header found in one of the user's folders would lose to one of the same name in another.
Paths rivalsOf(const Paths& headers, const Words& command) {
  Words folders = listed(command, {"-I", "--include-path", "-isystem", "--system-include"});
  for (const std::string& word : command)
    if (isSource(word) || word.ends_with(".cpp"))
      folders.push_back(beside(word, "."));

  Paths rivals;
  for (const std::string& header : headers)
    for (const std::string& home : folders) {
      const fs::path name = fs::absolute(header).lexically_normal().lexically_relative(
          fs::absolute(home.empty() ? "." : home).lexically_normal());
      if (!name.empty() && *name.begin() != "..")
        for (const std::string& folder : folders)
          rivals.insert(folder / name);
    }
  return rivals;
}

} // namespace

std::string digestOf(std::string_view contents) {
  const auto hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(contents));
  return llvm::utohexstr(hash.high64, true, 16) + llvm::utohexstr(hash.low64, true, 16);
}

void recordInputs(const std::string& manifest, const Words& command, const std::string& headerRules,
                  fs::file_time_type started) {
  if (!fs::exists(headerRules))
    return;
  Paths paths = prerequisitesIn(readFile(headerRules)->getBuffer());
  // nvcc's own temporary files were beside the rules.
  std::erase_if(paths, [&](const auto& path) { return path.starts_with(beside(headerRules, "")); });
  paths.merge(rivalsOf(paths, command));
  paths.merge(filesNamedIn(command));

  std::string lines;
  for (const std::string& path : paths) {
    lines += digestOfFile(path) + " " + path + '\0';
    std::error_code absent;
    if (fs::last_write_time(path, absent) > started)
      return;
  }
  writeFile(manifest, lines);
}

bool isUpToDate(const std::string& manifest) {
  if (!fs::exists(manifest))
    return false;
  const auto lines = readFile(manifest);
  return llvm::all_of(llvm::split(lines->getBuffer().rtrim('\0'), '\0'), [](StringRef line) {
    const auto [digest, path] = line.split(' ');
    return digestOfFile(path.str()) == digest;
  });
}

} // namespace vgpu::toolchain
