// Where threads are, and the code around them.
#include "runtime/debug/views.h"

#include "runtime/launch_file/input.h"
#include "runtime/module.h"
#include "runtime/status.h"

#include <filesystem>

namespace vgpu::debug {

using launch::badInput;
using llvm::formatv;
using rt::text;

const std::vector<std::string>& SourceFiles::linesOf(const Location& location) {
  const auto [entry, added] = files_.try_emplace(location.sourceFile);
  if (!added || location.sourceFile.empty())
    return entry->second;
  // PTX that was compiled elsewhere often travels with its source.
  const std::string name = std::filesystem::path(location.sourceFile).filename();
  for (const std::string& path : {location.sourceFile, launch::beside(location.ptxFile, name)}) {
    std::error_code ignored;
    const auto file = std::filesystem::is_regular_file(path, ignored)
                          ? llvm::MemoryBuffer::getFile(path)
                          : std::make_error_code(std::errc::no_such_file_or_directory);
    if (!file)
      continue;
    llvm::StringRef rest = (*file)->getBuffer();
    rest.consume_front("\xEF\xBB\xBF");
    for (; !rest.empty(); rest = rest.split('\n').second)
      entry->second.emplace_back(rest.split('\n').first.rtrim('\r'));
    break;
  }
  return entry->second;
}

std::string rangesOf(uint32_t mask) {
  std::string list;
  while (mask != 0) {
    const unsigned first = std::countr_zero(mask);
    const unsigned end = first + std::countr_one(mask >> first);
    list += text(list.empty() ? "" : ", ", first, end > first + 1 ? text("-", end - 1) : "");
    mask = end == 32 ? 0 : mask >> end << end;
  }
  return list;
}

vm::Frame Views::frame() const {
  session_.view(focus_.warp);
  const Scope here = scope();
  if (!here.frame())
    throw badInput("the thread has exited");
  return *here.frame();
}

std::string Views::launch() const {
  const vm::Launch& launch = symbols_.launch();
  return text(rt::plainName(launch.kernel->function->name), "<<<", textOf(launch.grid), ", ",
              textOf(launch.block),
              launch.dynamicSharedBytes > 0 ? text(", ", launch.dynamicSharedBytes) : "", ">>>",
              launch.explicitCluster ? " in clusters of " + textOf(launch.cluster) : "", "\n");
}

std::string Views::thread() const {
  std::string state = "it has exited";
  if (const auto warp = session_.stepper().find(focus_.warp.block, focus_.warp.warp))
    for (const auto& [lanes, instruction, waiting] : warp->positions())
      if ((lanes >> focus_.lane & 1) != 0)
        state = text(waiting ? "waiting" : "active", " lanes ", rangesOf(lanes));
  return text("[block ", textOf(focus_.warp.block), ", thread ",
              textOf(session_.stepper().shape().indexOf(focus_.number())), ", warp ",
              focus_.warp.warp, ", lane ", focus_.lane, "; ", state, "]\n");
}

std::string Views::place() const {
  const Location location = symbols_.locate(*frame().instruction);
  return text(rt::plainName(location.function), " at ", fileAndLine(location), "\n");
}

std::string Views::instructionLine(const ptx::Instruction& instruction, bool current) const {
  const Location location = symbols_.locate(instruction);
  return formatv("{0} {1,-5} {2}\n", current ? "=>" : "  ", location.ptxLine, location.text);
}

std::string Views::line(bool withInstruction) const {
  const ptx::Instruction& instruction = *frame().instruction;
  const std::string written = source(symbols_.locate(instruction).sourceLine, 1);
  return written + (withInstruction || written.empty() ? instructionLine(instruction, true) : "");
}

std::string Views::source(uint32_t first, uint32_t count) const {
  const std::vector<std::string>& lines = sources_.linesOf(symbols_.locate(*frame().instruction));
  std::string listing;
  for (uint32_t line = first; line != 0 && line - first < count && line <= lines.size(); ++line)
    listing += text(line, "\t", lines[line - 1], "\n");
  return listing;
}

std::string Views::instructions(uint32_t reach) const {
  const vm::Frame here = frame();
  const std::vector<ptx::Instruction>& body = here.function->body;
  const size_t current = here.instruction - body.data();
  std::multimap<uint32_t, std::string> labels;
  for (const auto& [name, index] : symbols_.labelsOf(*here.function))
    if (!name.starts_with("$L__tmp") && !name.starts_with("$L__func_")) // These are for DWARF.
      labels.emplace(index, name);

  std::string listing;
  std::string shown;
  for (size_t index = current - std::min<size_t>(current, reach);
       index < std::min(body.size(), current + reach + 1); ++index) {
    for (const auto& [at, name] : llvm::make_range(labels.equal_range(index)))
      listing += name + ":\n";
    const Location location = symbols_.locate(body[index]);
    if (location.sourceLine != 0 &&
        std::exchange(shown, fileAndLine(location)) != fileAndLine(location)) {
      const std::vector<std::string>& lines = sources_.linesOf(location);
      const llvm::StringRef written =
          location.sourceLine <= lines.size() ? lines[location.sourceLine - 1] : llvm::StringRef();
      listing +=
          llvm::StringRef(text("// ", shown, "  ", written.trim().str())).rtrim().str() + "\n";
    }
    listing += instructionLine(body[index], index == current);
  }
  return listing;
}

std::string Views::callStack() const {
  constexpr size_t kMostFrames = 200;
  frame();
  const std::vector<vm::Frame> stack = session_.view(focus_.warp).callStack(focus_.lane);
  std::string listing;
  for (size_t index = 0; index < std::min(stack.size(), kMostFrames); ++index) {
    const Location location = symbols_.locate(*stack[index].instruction);
    listing += formatv("#{0,-2} {1} at {2}\n", index, rt::plainName(location.function),
                       fileAndLine(location));
  }
  return stack.size() > kMostFrames ? text(listing, "and ", stack.size() - kMostFrames, " more\n")
                                    : listing;
}

} // namespace vgpu::debug
