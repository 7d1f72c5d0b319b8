// The table of the debugger's commands, and the reading of a line.
#include "runtime/debug/console.h"

#include "runtime/launch_file/input.h"
#include "runtime/status.h"

#include <llvm/ADT/StringExtras.h>

namespace vgpu::debug {
namespace {

using launch::badInput;
using Trigger = WatchedMemory::Trigger;
using Role = SourceVariable::Role;
using Unit = Stride::Unit;
using Calls = Stride::Calls;

constexpr uint32_t kInstructionsAround = 8;

} // namespace

// The tables are never destroyed, since a kernel may still be stopped while the program exits.
// clang-format off
const std::vector<Console::Command>& Console::commands() {
  static const auto& table = *new std::vector<Command>{
    {"break", {"b", "br"}, "[PLACE] [if CONDITION]",
     "Stop at LINE, FILE:LINE, ptx:LINE, a function or a label",
     [](Console& c, Text rest) { c.addBreakpoint(rest, false); }},
    {"tbreak", {}, "[PLACE] [if CONDITION]", "The same, once",
     [](Console& c, Text rest) { c.addBreakpoint(rest, true); }},
    {"watch", {}, "EXPRESSION [if CONDITION]", "Stop when memory changes",
     [](Console& c, Text rest) { c.addWatchpoint(rest, Trigger::Change); }},
    {"rwatch", {}, "EXPRESSION [if CONDITION]", "Stop when it is read",
     [](Console& c, Text rest) { c.addWatchpoint(rest, Trigger::Read); }},
    {"awatch", {}, "EXPRESSION [if CONDITION]", "Stop when it is read or written",
     [](Console& c, Text rest) { c.addWatchpoint(rest, Trigger::Access); }},
    {"catch", {}, "launch|end|none", "Stop when a launch starts, or when it ends",
     [](Console& c, Text rest) { c.addCatch(rest); }},
    {"condition", {}, "NUMBER [CONDITION]", "Change or drop a condition",
     [](Console& c, Text rest) { c.setCondition(rest); }},
    {"ignore", {}, "NUMBER COUNT", "Pass a breakpoint so many times",
     [](Console& c, Text rest) { c.setIgnored(rest); }},
    {"delete", {"d"}, "[NUMBER...]", "Remove breakpoints and watchpoints",
     [](Console& c, Text rest) { for (const uint32_t n : c.breakpointsIn(rest)) c.breakpoints_.remove(n); }},
    {"disable", {"dis"}, "[NUMBER...]", "Switch them off",
     [](Console& c, Text rest) { for (const uint32_t n : c.breakpointsIn(rest)) c.breakpoints_.at(n).enabled = false; }},
    {"enable", {}, "[NUMBER...]", "Switch them on",
     [](Console& c, Text rest) { for (const uint32_t n : c.breakpointsIn(rest)) c.breakpoints_.at(n).enabled = true; }},

    {"run", {"r"}, "", "Continue from the start of this launch", [](Console& c, Text) { c.run(); }},
    {"continue", {"c"}, "", "Run until something stops it", [](Console& c, Text) { c.proceed(); }, true},
    {"step", {"s"}, "[COUNT]", "Run the thread to its next line",
     [](Console& c, Text rest) { c.step(rest, {Unit::Line, Calls::Into}, false); }, true},
    {"next", {"n"}, "[COUNT]", "The same, over calls",
     [](Console& c, Text rest) { c.step(rest, {Unit::Line, Calls::Over}, false); }, true},
    {"stepi", {"si"}, "[COUNT]", "Run one of its instructions",
     [](Console& c, Text rest) { c.step(rest, {Unit::Instruction, Calls::Into}, false); }, true},
    {"nexti", {"ni"}, "[COUNT]", "The same, over calls",
     [](Console& c, Text rest) { c.step(rest, {Unit::Instruction, Calls::Over}, false); }, true},
    {"finish", {"fin"}, "", "Run it until its function returns",
     [](Console& c, Text) { c.step("", {Unit::Instruction, Calls::Out}, false); }, true},
    {"advance", {"until", "u"}, "PLACE", "Run it to a place", [](Console& c, Text rest) { c.advance(rest); }},
    {"reverse-continue", {"rc"}, "", "Go back to the last breakpoint, watchpoint or finding",
     [](Console& c, Text) { c.report(c.session_->resumeBack()); }, true},
    {"reverse-step", {"rs"}, "[COUNT]", "Go back a line",
     [](Console& c, Text rest) { c.step(rest, {Unit::Line, Calls::Into}, true); }, true},
    {"reverse-next", {"rn"}, "[COUNT]", "The same, over calls",
     [](Console& c, Text rest) { c.step(rest, {Unit::Line, Calls::Over}, true); }, true},
    {"reverse-stepi", {"rsi"}, "[COUNT]", "Go back an instruction",
     [](Console& c, Text rest) { c.step(rest, {Unit::Instruction, Calls::Into}, true); }, true},
    {"reverse-nexti", {"rni"}, "[COUNT]", "The same, over calls",
     [](Console& c, Text rest) { c.step(rest, {Unit::Instruction, Calls::Over}, true); }, true},
    {"reverse-finish", {}, "", "Go back to the call of this function",
     [](Console& c, Text) { c.step("", {Unit::Instruction, Calls::Out}, true); }, true},
    {"detach", {}, "", "Let the program run on by itself", [](Console& c, Text) { c.detach(); }},

    {"focus", {"cuda"}, "[block X,Y,Z] [warp N] [lane N] [thread X,Y,Z]", "Choose the thread",
     [](Console& c, Text rest) { c.setFocus(rest); }},
    {"block", {}, "X[,Y[,Z]]", "Focus on a block, and go to its start if it is not under way",
     [](Console& c, Text rest) { c.setFocus("block " + rest.str()); }},
    {"warp", {}, "N", "Focus on a warp", [](Console& c, Text rest) { c.setFocus("warp " + rest.str()); }},
    {"lane", {}, "N", "Focus on a lane", [](Console& c, Text rest) { c.setFocus("lane " + rest.str()); }},
    {"thread", {"t"}, "X[,Y[,Z]]", "Focus on a thread",
     [](Console& c, Text rest) { c.setFocus("thread " + rest.str()); }},
    {"backtrace", {"bt", "where"}, "", "Show the call stack", [](Console& c, Text) { c.say(c.views().callStack()); }},
    {"frame", {"f"}, "[NUMBER]", "Choose one of its frames",
     [](Console& c, Text rest) { c.selectFrame(numberIn(rest, c.focus_.frame)); }},
    {"up", {}, "[COUNT]", "Choose the caller's",
     [](Console& c, Text rest) { c.selectFrame(int64_t{c.focus_.frame} + numberIn(rest, 1)); }, true},
    {"down", {}, "[COUNT]", "Choose the callee's",
     [](Console& c, Text rest) { c.selectFrame(int64_t{c.focus_.frame} - numberIn(rest, 1)); }, true},

    {"print", {"p"}, "[/xtdufc] EXPRESSION", "Show a value, or a register across the warp",
     [](Console& c, Text rest) { c.print(rest, false); }},
    {"lanes", {}, "[/xtdufc] EXPRESSION", "Show any value across the warp",
     [](Console& c, Text rest) { c.print(rest, true); }},
    {"display", {}, "[/xtdufc] EXPRESSION", "Print it at every stop", [](Console& c, Text rest) { c.addDisplay(rest); }},
    {"undisplay", {}, "[NUMBER]", "Print it no more", [](Console& c, Text rest) { c.removeDisplay(rest); }},
    {"x", {}, "[/COUNT xtdufc bhwg] ADDRESS", "Show memory", [](Console& c, Text rest) { c.examine(rest); }},
    {"whatis", {"ptype"}, "EXPRESSION", "Show its type",
     [](Console& c, Text rest) { c.say("type = " + parseExpression(rest)(c.views().scope()).type->name + "\n"); }},
    {"list", {"l"}, "[LINE]", "Show the source", [](Console& c, Text rest) { c.list(rest); }, true},
    {"disassemble", {"disas"}, "[COUNT]", "Show the PTX, so many instructions each way",
     [](Console& c, Text rest) { c.say(c.views().instructions(numberIn(rest, kInstructionsAround))); }},
    {"info", {"i"}, "SUBJECT", "Show one of the subjects below", [](Console& c, Text rest) { c.info(rest); }},
    {"echo", {}, "TEXT", "Print a line", [](Console& c, Text rest) { rest.consume_back("\\n"); c.say(rest.str() + "\n"); }},
    {"help", {"h"}, "[COMMAND]", "Show this", [](Console& c, Text rest) { c.help(rest); }},
    // The terminal acts on these two itself.
    {"source", {}, "FILE", "Run the commands in a file", [](Console&, Text) { throw badInput("write 'source' in full"); }},
    {"quit", {"q", "exit"}, "", "End the program and the debugger", [](Console&, Text) { throw badInput("write 'quit' in full"); }},
  };
  return table;
}

const std::vector<Console::Command>& Console::subjects() {
  static const auto& table = *new std::vector<Command>{
    {"breakpoints", {"b", "watchpoints"}, "", "With their conditions and hits", [](Console& c, Text) { c.listBreakpoints(); }},
    {"registers", {"r"}, "", "Those of the thread", [](Console& c, Text) { c.say(c.views().registers()); }},
    {"locals", {}, "", "The variables of a -G build", [](Console& c, Text) { c.say(c.views().variables(Role::Local)); }},
    {"args", {}, "", "The function's parameters", [](Console& c, Text) { c.say(c.views().variables(Role::Parameter)); }},
    {"memory", {"variables"}, "", "Buffers and variables that have names", [](Console& c, Text) { c.say(c.views().namedMemory()); }},
    {"masks", {"lanes"}, "", "Where each lane of the warp is", [](Console& c, Text) { c.say(c.views().masks()); }},
    {"warps", {"threads"}, "", "Where each warp of the block is", [](Console& c, Text) { c.say(c.views().warps()); }},
    {"barriers", {}, "", "Which warps have arrived, and which have not", [](Console& c, Text) { c.say(c.views().barriers()); }},
    {"blocks", {}, "", "Which are under way", [](Console& c, Text) { c.say(c.views().blocks()); }},
    {"launch", {"kernels"}, "", "The kernel and its shape", [](Console& c, Text) { c.say(c.views().launch()); }},
  };
  return table;
}
// clang-format on

uint32_t numberIn(llvm::StringRef text, std::optional<uint32_t> fallback) {
  if (uint32_t number = 0; !text.trim().getAsInteger(10, number))
    return number;
  if (text.empty() && fallback)
    return *fallback;
  throw text.empty() ? badInput("expected a number")
                     : badInput("expected a number, not '{0}'", text);
}

const Console::Command& Console::find(const std::vector<Command>& among, Text word,
                                      const char* kind) {
  std::vector<std::string> names;
  std::vector<Text> matches;
  const Command* match = nullptr;
  for (const Command& command : among) {
    if (word == command.name || llvm::is_contained(command.aliases, word))
      return command;
    names.emplace_back(command.name);
    if (Text(command.name).starts_with(word)) {
      matches.emplace_back(command.name);
      match = &command;
    }
  }
  if (matches.size() == 1)
    return *match;
  if (!matches.empty())
    throw badInput("which {0}? It could be {1}", kind, llvm::join(matches, ", "));
  throw badInput("unknown {0} '{1}'{2}", kind, word, launch::suggest(word, names));
}

std::vector<std::string> Console::completions(std::string_view before) {
  const Text first = Text(before).trim();
  std::vector<std::string> words;
  if (first.empty() || first == "help" || first == "info" || first == "i")
    for (const Command& command : first.starts_with("i") ? subjects() : commands())
      words.emplace_back(command.name);
  return words;
}

void Console::execute(Text line) {
  const std::string whole = line.trim().empty() ? repeatable_ : line.trim().str();
  if (whole.empty())
    return;
  repeatable_.clear();
  const Text word = Text(whole).take_while([](char c) { return llvm::isAlpha(c) || c == '-'; });
  const Command& command = find(commands(), word.empty() ? Text(whole) : word, "command");
  const Text arguments = Text(whole).substr(word.size()).trim();
  if (Text(command.usage).empty() && !arguments.empty())
    throw badInput("'{0}' takes nothing after it", command.name);
  // As in gdb, an empty line after `list 20` lists on.
  repeatable_ = !command.repeats ? "" : Text(command.name) == "list" ? command.name : whole;
  command.run(*this, arguments);
}

void Console::info(Text subject) {
  subject.consume_front("cuda ");
  find(subjects(), subject.trim(), "subject").run(*this, "");
}

void Console::help(Text topic) {
  constexpr size_t kColumn = 42;
  const auto describe = [](const char* prefix, const Command& command) {
    std::string form = rt::text(prefix, command.name);
    for (const Text alias : command.aliases)
      form += "|" + alias.str();
    form += rt::text(" ", command.usage);
    form += form.size() < kColumn ? std::string(kColumn - form.size(), ' ')
                                  : "\n" + std::string(kColumn, ' ');
    return form + command.about + "\n";
  };
  std::string page;
  for (const Command& command :
       topic.empty() ? commands() : std::vector{find(commands(), topic, "command")})
    page += describe("", command);
  if (topic.empty() || page.starts_with("info"))
    for (const Command& subject : subjects())
      page += describe("info ", subject);
  say(page);
}

} // namespace vgpu::debug
