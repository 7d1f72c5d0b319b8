#include "runtime/toolchain/compile.h"

#include "runtime/toolchain/dependencies.h"
#include "runtime/toolchain/locations.h"
#include "runtime/toolchain/nvcc_flags.h"
#include "runtime/toolchain/process.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/StringSaver.h>

#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <unistd.h>

namespace vgpu::toolchain {
namespace {

namespace fs = std::filesystem;

bool isHip(const std::string& argument) { return argument.ends_with(".hip"); }

Words flagsOnFirstLine(const std::string& source) {
  const auto text = readFile(source);
  StringRef line = text->getBuffer().split('\n').first;
  line.consume_front("\xEF\xBB\xBF");
  if (!line.consume_front("// nvcc:"))
    return {};
  llvm::BumpPtrAllocator storage;
  llvm::StringSaver saver(storage);
  llvm::SmallVector<const char*> flags;
  llvm::cl::TokenizeGNUCommandLine(line, saver, flags);
  return {flags.begin(), flags.end()};
}

/// nvcc hands a file's path to a shell in double quotes, and its name to tools in lists.
void refuseNameThatNvccMisreads(const std::string& file) {
  const std::string path = file + " " + fs::canonical(file).string();
  size_t bad = path.find_first_of("\"$`\\\n");
  if (bad == std::string::npos && isSource(file))
    bad = file.find(',', file.rfind('/') + 1);
  if (bad != std::string::npos)
    throw badInput("nvcc cannot safely take '{0}': rename it, so that its path has no '{1}'", file,
                   path[bad]);
}

/// Kernels alone may come from anyone, and other flags can have nvcc run any command.
void refuseFlagsThatRunCommands(const std::string& source) {
  const llvm::Regex harmless(
      "^(-[DUIOGgl]|--?(std|arch|gencode|code|rdc|fmad|ftz|prec-|maxrregcount|"
      "use_fast_math|extended-lambda|expt-|default-stream)|[[:alnum:]./])"
      "[][:alnum:]_=.,/+[-]*$");
  for (const std::string& flag : flagsOnFirstLine(source))
    if (!harmless.match(flag))
      throw badInput("{0}:1: a module may not give nvcc '{1}'; only a whole program may", source,
                     flag);
}

Words nvccCommand(const Words& arguments) {
  for (const std::string& argument : arguments)
    if (std::error_code tooLong; fs::is_regular_file(argument, tooLong))
      refuseNameThatNvccMisreads(argument);
  Words command = {findNvcc()};
  llvm::append_range(command, arguments);
  for (const std::string& source : llvm::make_filter_range(arguments, isSource))
    llvm::append_range(command, flagsOnFirstLine(source));
  if (llvm::any_of(arguments, isHip))
    command.insert(command.end(), {"--x=cu", "-I" + (ownSharedFolder() / "include").string()});
  if (!valuesOfOption(command, {"-o", "--output-file"}).empty())
    throw badInput("vgpu keeps what it compiles in its cache; to choose the file, use "
                   "'vgpu exec -- nvcc ...'");

  Words all = command;
  appendWords(all, std::getenv("NVCC_PREPEND_FLAGS"));
  appendWords(all, std::getenv("NVCC_APPEND_FLAGS"));
  if (valuesOfOption(all, {"-ccbin", "--compiler-bindir"}).empty())
    command.push_back("-ccbin=" + findHostCompiler());
  if (!namesArchitecture(all))
    command.emplace_back("-arch=sm_90");
  llvm::append_range(command, missingNvccFlags(all));
  return command;
}

/// One entry for each command. Whether its files have changed is for the entry to say.
std::string cacheEntryFor(const Words& command) {
  Words key = command;
  key.push_back(fs::current_path());
  for (const char* variable : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "C_INCLUDE_PATH",
                               "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"})
    key.push_back(getVariable(variable));
  return cacheFolder("programs/" + digestOf(llvm::join(key, StringRef("\0", 1))));
}

void runNvcc(const Words& command, const std::string& source, const ScratchFolder& scratch) {
  if (isatty(STDERR_FILENO))
    llvm::errs() << "vgpu: note: compiling " << source << "\n";
  const std::string log = scratch / "log";
  Words inScratch = {"env", "TMPDIR=" + scratch.path(),
                     "SUNPRO_DEPENDENCIES=" + scratch / "headers"};
  if (const std::string own = ownToolkit().linkPath; !own.empty())
    inScratch.push_back("LIBRARY_PATH=" +
                        StringRef(getVariable("LIBRARY_PATH") + ":" + own).ltrim(':').str());
  llvm::append_range(inScratch, command);
  const Outcome outcome = runProcess(inScratch, {"/dev/null", log, log});

  const auto messages = readFile(log);
  if (outcome.succeeded()) {
    llvm::errs() << messages->getBuffer();
    return;
  }
  if (messages->getBuffer().contains("undefined reference to `main'"))
    throw badInput("'{0}' has no main function; to run a kernel in it, name a launch file, or "
                   "give --grid and --block",
                   source);
  Error error(
      ErrorKind::InvalidModule,
      llvm::formatv("{0}vgpu: error: nvcc could not compile '{1}'", messages->getBuffer(), source));
  error.code = "nvcc";
  throw error;
}

std::string compile(const Words& arguments, const char* extension) {
  const std::string& source = *llvm::find_if(arguments, isSource);
  Words command = nvccCommand(arguments);
  const std::string entry = cacheEntryFor(command);
  const std::string name = fs::path(source).stem().string() + extension;
  const std::string manifest = entry + "/.inputs";
  std::string output = entry + "/" + name;

  const int lock = open(entry.c_str(), O_RDONLY | O_CLOEXEC);
  const llvm::scope_exit unlock([&] { close(lock); });
  flock(lock, LOCK_EX);
  if (fs::exists(output) && isUpToDate(manifest))
    return output;

  // Built aside and renamed, since the old program may be running and this build may be cut short.
  const ScratchFolder scratch;
  const auto started = fs::last_write_time(scratch.path());
  command.insert(command.end(), {"-o", scratch / "output"});
  runNvcc(command, source, scratch);
  if (!fs::exists(scratch / "output"))
    throw badInput("with these flags nvcc makes nothing to run from '{0}'", source);
  fs::remove(manifest);
  fs::copy_file(scratch / "output", entry + "/.new", fs::copy_options::overwrite_existing);
  fs::rename(entry + "/.new", output);
  command.resize(command.size() - 2);
  recordInputs(manifest, command, scratch / "headers", started);
  return output;
}

} // namespace

bool isSource(const std::string& argument) {
  return (argument.ends_with(".cu") || isHip(argument)) && !argument.starts_with('-');
}

std::string compileProgram(const Words& arguments) { return compile(arguments, ""); }

std::string compileToPtx(const std::string& source, const Words& flags) {
  refuseFlagsThatRunCommands(source);
  Words arguments = {source.starts_with('-') ? "./" + source : source, "-ptx"};
  if (!llvm::is_contained(flags, "-G"))
    arguments.emplace_back("-lineinfo");
  llvm::append_range(arguments, flags);
  return compile(arguments, ".ptx");
}

std::string saveSource(std::string_view text, std::string_view name) {
  std::string path = cacheFolder("sources/" + digestOf(text)) + "/" +
                     launch::safeFileName(fs::path(name).stem().string()) + ".cu";
  if (!fs::exists(path) || readFile(path)->getBuffer() != StringRef(text))
    writeFile(path, text);
  return path;
}

} // namespace vgpu::toolchain
