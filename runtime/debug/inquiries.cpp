// The console's commands that set breakpoints and show values.
#include "runtime/debug/console.h"

#include "runtime/launch_file/input.h"
#include "runtime/status.h"

#include <llvm/ADT/StringExtras.h>

namespace vgpu::debug {
namespace {

using launch::badInput;
using llvm::StringRef;
using rt::text;

constexpr StringRef kFormats = "xtdufc", kSizes = "bhwg";

/// Splits "WHAT if CONDITION".
std::pair<StringRef, StringRef> withCondition(StringRef arguments) {
  for (size_t at = arguments.find("if"); at != StringRef::npos; at = arguments.find("if", at + 1)) {
    const StringRef after = arguments.substr(at + 2);
    if ((at > 0 && !llvm::isSpace(arguments[at - 1])) ||
        (!after.empty() && !llvm::isSpace(after[0]) && after[0] != '('))
      continue;
    if (after.trim().empty())
      throw badInput("expected a condition after 'if'");
    return {arguments.take_front(at).trim(), after.trim()};
  }
  return {arguments, ""};
}

/// Takes what follows a leading slash.
StringRef takeOptions(StringRef& arguments) {
  if (!arguments.consume_front("/"))
    return "";
  const StringRef options = arguments.take_while(llvm::isAlnum);
  arguments = arguments.substr(options.size()).trim();
  return options;
}

char takeFormat(StringRef& arguments) {
  const StringRef options = takeOptions(arguments);
  if (options.size() > 1 || !kFormats.contains(options))
    throw badInput("'/{0}' is none of /x, /t, /d, /u, /f and /c", options);
  return options.empty() ? '\0' : options[0];
}

bool isRegister(StringRef expression) {
  if (expression == "$lane" || expression == "$warp")
    return false;
  return (expression.consume_front("%") || expression.consume_front("$")) &&
         llvm::all_of(expression, [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; });
}

} // namespace

void Console::addBreakpoint(Text arguments, bool temporary) {
  const auto [written, condition] = withCondition(arguments);
  if (written.contains(' ') && !written.contains('<'))
    throw badInput("expected a place and then 'if', as in 'break 12 if threadIdx.x == 3'");
  CodePlace place = session_->placeNamed(written, focus_, focus_.frame);
  const std::vector<const ptx::Instruction*> found = place.resolve(session_->symbols());
  Breakpoint& added = breakpoints_.add(std::move(place), condition);
  added.temporary = temporary;
  if (found.empty()) {
    say(text("Breakpoint ", added.number, " waits for a later launch: this kernel has no code at '",
             added.code->text(), "'.\n"));
    return;
  }
  const Location first = session_->symbols().locate(*found[0]);
  say(text("Breakpoint ", added.number, " at ", fileAndLine(first),
           first.sourceLine != 0 ? text(", PTX line ", first.ptxLine) : "",
           found.size() > 1 ? text(" and ", launch::counted(found.size() - 1, "other place")) : "",
           ".\n"));
}

void Console::addWatchpoint(Text arguments, WatchedMemory::Trigger trigger) {
  const auto [expression, condition] = withCondition(arguments);
  const Breakpoint& added =
      breakpoints_.addWatch(views().scope(), focus_, trigger, expression, condition);
  const WatchedMemory& watched = *added.memory;
  say(text("Watchpoint ", added.number, ": ", watched.expression, ", ",
           launch::counted(watched.type->size, "byte"), " at ",
           session_->symbols().nameAddress(watched.place), ".\n"));
}

void Console::addCatch(Text what) {
  if (!llvm::is_contained({"launch", "end", "none"}, what))
    throw badInput("expected 'catch launch', 'catch end' or 'catch none'");
  catchesLaunches_ = what == "launch" || (catchesLaunches_ && what != "none");
  catchesEnds_ = what == "end" || (catchesEnds_ && what != "none");
}

void Console::setCondition(Text arguments) {
  const auto [number, condition] = llvm::getToken(arguments);
  breakpoints_.at(numberIn(number)).setCondition(condition.trim());
}

void Console::setIgnored(Text arguments) {
  const auto [number, count] = llvm::getToken(arguments);
  breakpoints_.at(numberIn(number)).ignored = numberIn(count);
}

/// All of them, if there is no number.
std::vector<uint32_t> Console::breakpointsIn(Text numbers) {
  llvm::SmallVector<Text> words;
  llvm::SplitString(numbers, words);
  std::set<uint32_t> chosen;
  for (const Text word : words)
    chosen.insert(breakpoints_.at(numberIn(word)).number);
  if (words.empty())
    for (const auto& [number, breakpoint] : breakpoints_.all)
      chosen.insert(number);
  return {chosen.begin(), chosen.end()};
}

void Console::listBreakpoints() {
  constexpr std::array kWatches{"watch", "rwatch", "awatch"};
  std::string listing;
  for (const auto& [number, each] : breakpoints_.all)
    listing += text(number, "  ",
                    each.code ? text(each.temporary ? "tbreak " : "break ", each.code->text())
                              : text(kWatches.at(static_cast<size_t>(each.memory->trigger)), " ",
                                     each.memory->expression),
                    each.condition ? " if " + each.conditionText : "", "  (",
                    each.enabled ? "" : "disabled, ", launch::counted(each.hits, "hit"),
                    each.ignored > 0 ? text(", ", each.ignored, " to ignore") : "", ")\n");
  say(listing.empty() ? "No breakpoints or watchpoints.\n" : listing);
}

void Console::print(Text arguments, bool acrossWarp) {
  const char letter = takeFormat(arguments);
  say(acrossWarp || isRegister(arguments) ? views().acrossWarp(arguments, letter)
                                          : views().value(arguments, letter));
}

std::string Console::shown(const Display& display) {
  const auto& [expression, letter] = display;
  try {
    return isRegister(expression) ? views().acrossWarp(expression, letter)
                                  : views().value(expression, letter);
  } catch (const Error& error) {
    return text(expression, ": ", error.what(), "\n");
  }
}

void Console::addDisplay(Text arguments) {
  const char letter = takeFormat(arguments);
  parseExpression(arguments);
  const uint64_t number = displays_.empty() ? 1 : displays_.rbegin()->first + 1;
  say(text(number, ": ", shown(displays_[number] = {arguments.str(), letter})));
}

void Console::removeDisplay(Text number) {
  if (number.empty())
    displays_.clear();
  else if (displays_.erase(numberIn(number)) == 0)
    throw badInput("there is no display {0}", number);
}

void Console::examine(Text arguments) {
  constexpr uint32_t kMostUnits = 65536;
  const Text options = takeOptions(arguments);
  const Text digits = options.take_while(llvm::isDigit);
  const uint32_t count = numberIn(digits, 1);
  if (count > kMostUnits)
    throw badInput("'x' shows at most {0} values", kMostUnits);

  const Scope scope = views().scope();
  Value first = dereference(scope, parseExpression(arguments)(scope));
  while (first.type->kind == Type::Kind::Array)
    first.type = first.type->target();
  TypePtr unit = first.type->isScalar() ? first.type : integerType(4, true);
  char letter = 0;
  for (const char option : options.substr(digits.size())) {
    if (kFormats.contains(option))
      letter = option;
    else if (kSizes.contains(option))
      unit = integerType(1U << kSizes.find(option), true);
    else
      throw badInput("'{0}' is none of the formats {1} and the sizes {2}", std::string(1, option),
                     kFormats, kSizes);
  }
  say(views().memory(first.place.value(), count, letter == 'c' ? integerType(1, true) : unit,
                     letter));
}

void Console::list(Text line) {
  constexpr uint32_t kLines = 10;
  const uint32_t here = session_->symbols().locate(*views().frame().instruction).sourceLine;
  if (views().source(1, 1).empty()) {
    say(views().instructions(kLines / 2));
    return;
  }
  if (!line.empty() || nextListed_ == 0)
    nextListed_ = std::max(numberIn(line, here), kLines / 2 + 1) - kLines / 2;
  const std::string listing = views().source(nextListed_, kLines);
  if (listing.empty())
    throw badInput("the source ends before line {0}", nextListed_);
  nextListed_ += kLines;
  say(listing);
}

} // namespace vgpu::debug
