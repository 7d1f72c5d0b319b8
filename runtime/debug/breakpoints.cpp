#include "runtime/debug/breakpoints.h"

#include "runtime/launch_file/input.h"
#include "runtime/module.h"
#include "runtime/status.h"

#include <llvm/Support/Path.h>

#include <algorithm>
#include <set>

namespace vgpu::debug {
namespace {

using launch::badInput;
using llvm::StringRef;

/// A watchpoint keeps a copy of its bytes.
constexpr uint64_t kMostWatchedBytes = uint64_t{64} << 20;

bool namesFile(StringRef path, StringRef name) {
  return path.consume_back(name) && (path.empty() || path.ends_with("/"));
}

/// The indices at which threads can arrive other than from the instruction before, or after a
/// branch.
std::set<uint32_t> blockStarts(const ptx::Function& function) {
  std::set<uint32_t> starts;
  for (uint32_t index = 0; index < function.body.size(); ++index)
    for (const ptx::Operand& operand : function.body[index].operands)
      for (const ptx::Operand& target :
           operand.elements.empty() ? std::span(&operand, 1) : std::span(operand.elements))
        if (target.kind == ptx::Operand::Kind::Label)
          starts.insert({target.index, index + 1});
  return starts;
}

/// `lines` has each instruction's line in the wanted file, or 0. A line that has no code stands for
/// the next that has, if the function's text surrounds it.
uint32_t lineWithCode(const std::vector<uint32_t>& lines, uint32_t wanted) {
  uint32_t next = UINT32_MAX;
  for (const uint32_t line : lines)
    next = line >= wanted ? std::min(next, line) : next;
  return lines.front() != 0 && lines.front() <= wanted && wanted <= lines.back() ? next : wanted;
}

} // namespace

CodePlace::CodePlace(std::string_view written, const Location& here) {
  const StringRef text = StringRef(written).trim();
  const bool inSource = here.sourceLine != 0;
  const size_t colon = text.rfind(':');
  if (text.empty()) {
    name_ = here.ptxFile;
    line_ = here.ptxLine;
  } else if (text.substr(colon + 1).getAsInteger(10, line_)) {
    name_ = text;
    line_ = 0;
    return;
  } else if (colon == StringRef::npos) {
    name_ = inSource ? here.sourceFile : here.ptxFile;
  } else {
    const StringRef file = llvm::sys::path::remove_leading_dotslash(text.take_front(colon));
    name_ = file == "ptx" ? here.ptxFile : file.str();
  }
  if (line_ == 0)
    throw badInput("lines are counted from 1");
}

std::string CodePlace::text() const {
  return line_ == 0 ? name_ : rt::text(llvm::sys::path::filename(name_).str(), ":", line_);
}

void CodePlace::resolveName(const Symbols& symbols, const ptx::Function& function,
                            std::vector<const ptx::Instruction*>& found) const {
  const std::string plain = rt::plainName(function.name);
  const StringRef untemplated = StringRef(plain).split('<').first;
  if (function.name == name_ || plain == name_ || untemplated == name_ ||
      untemplated.ends_with("::" + name_)) {
    found.push_back(&function.body[symbols.linesOf(function).bodyStart]);
    return;
  }
  const auto& labels = symbols.labelsOf(function);
  if (const auto label = labels.find(name_);
      label != labels.end() && label->second < function.body.size())
    found.push_back(&function.body[label->second]);
}

std::vector<const ptx::Instruction*> CodePlace::resolve(const Symbols& symbols) const {
  const ptx::Module& module = symbols.module();
  std::vector<const ptx::Instruction*> found;
  for (const ptx::Function* function : symbols.functions()) {
    if (function->body.empty())
      continue;
    if (line_ == 0) {
      resolveName(symbols, *function, found);
      continue;
    }
    const bool inPtx = namesFile(module.position(function->range).file, name_);
    std::vector<uint32_t> lines;
    lines.reserve(function->body.size());
    for (const ptx::Instruction& each : function->body)
      lines.push_back(inPtx ? module.position(each.range).line
                      : namesFile(module.sourceFile(each.source.file), name_) ? each.source.line
                                                                              : 0);
    // Optimised code may have a line in several places, as after unrolling, and any may run.
    const std::set<uint32_t> starts =
        function->debug ? std::set<uint32_t>() : blockStarts(*function);
    const uint32_t line = lineWithCode(lines, line_);
    bool taken = false;
    for (uint32_t index = 0; index < lines.size(); ++index) {
      taken = taken && !starts.contains(index);
      if (lines[index] == line && !std::exchange(taken, true))
        found.push_back(
            &function->body[inPtx ? index : std::max(index, symbols.linesOf(*function).bodyStart)]);
    }
  }
  return found;
}

void Breakpoint::setCondition(std::string_view text) {
  condition = text.empty() ? nullptr : parseExpression(text);
  conditionText = text;
}

Breakpoint& Breakpoints::add(Breakpoint breakpoint, std::string_view condition) {
  breakpoint.setCondition(condition);
  breakpoint.number = ++last_;
  return all[last_] = std::move(breakpoint);
}

Breakpoint& Breakpoints::add(CodePlace place, std::string_view condition) {
  return add(Breakpoint{.code = std::move(place)}, condition);
}

Breakpoint& Breakpoints::addWatch(const Scope& scope, const Thread& owner,
                                  WatchedMemory::Trigger trigger, std::string_view expression,
                                  std::string_view condition) {
  const Value value = parseExpression(expression)(scope);
  if (!value.place)
    throw badInput("'{0}' is not in memory; for a register, give a breakpoint a condition",
                   expression);
  if (value.type->size > kMostWatchedBytes)
    throw badInput("a watchpoint may cover at most {0} MiB", kMostWatchedBytes >> 20);
  scope.read(*value.place, value.type->size);
  return add(
      Breakpoint{.memory = {{trigger, std::string(expression), value.type, *value.place, owner}}},
      condition);
}

Breakpoint& Breakpoints::at(uint32_t number) {
  const auto found = all.find(number);
  if (found == all.end())
    throw Error(ErrorKind::NotFound, rt::text("there is no breakpoint ", number));
  return found->second;
}

} // namespace vgpu::debug
