// The debugger's commands. It runs in the process that launches kernels, and talks over a Link.
#pragma once

#include "runtime/debug/link.h"
#include "runtime/debug/views.h"

#include <llvm/ADT/StringRef.h>

namespace vgpu::debug {

class Console {
public:
  /// `leave` ends the process, once the terminal has gone.
  Console(Link link, std::function<void()> leave)
      : link_(std::move(link)), leave_(std::move(leave)) {}

  /// Returns when the user lets the launch end, or throws what it failed with.
  void attend(const vm::Machine& machine, const vm::Launch& launch, const rt::Report& report,
              std::vector<NamedMemory> buffers);
  /// The user wants no more stops.
  bool detached() const { return detached_; }

  /// The words that can follow `before` on a command line.
  static std::vector<std::string> completions(std::string_view before);

private:
  using Text = llvm::StringRef;

  struct Command {
    const char* name;
    std::vector<Text> aliases;
    const char* usage;
    const char* about;
    void (*run)(Console&, Text arguments);
    bool repeats = false; ///< On an empty line.
  };
  struct Display {
    std::string expression;
    char letter;
  };

  // In commands.cpp.
  static const std::vector<Command>& commands();
  static const std::vector<Command>& subjects();
  static const Command& find(const std::vector<Command>& among, Text word, const char* kind);
  void execute(Text line);
  void help(Text topic);
  void info(Text subject);

  // In console.cpp.
  void say(std::string_view text) const { link_.send(Message::Kind::Output, text); }
  std::string ask();
  bool keepGoing();
  Views views() { return {*session_, focus_, sources_}; }
  void report(const Stop& stop, bool byInstruction = false);
  std::string headline(const Stop& stop);
  void followExit();
  void focusOnSource();
  void showPosition(const std::string& heading, bool withInstruction);

  void proceed();
  void run();
  void step(Text count, Stride stride, bool backwards);
  void advance(Text place);
  void setFocus(Text words);
  void selectFrame(int64_t frame);
  void detach();

  // In inquiries.cpp.
  void addBreakpoint(Text arguments, bool temporary);
  void addWatchpoint(Text arguments, WatchedMemory::Trigger trigger);
  void addCatch(Text what);
  void setCondition(Text arguments);
  void setIgnored(Text arguments);
  std::vector<uint32_t> breakpointsIn(Text numbers);
  void listBreakpoints();
  void print(Text arguments, bool acrossWarp);
  std::string shown(const Display& display);
  void addDisplay(Text arguments);
  void removeDisplay(Text number);
  void examine(Text arguments);
  void list(Text line);

  Link link_;
  std::function<void()> leave_;
  Breakpoints breakpoints_;
  std::map<uint64_t, Display> displays_;
  SourceFiles sources_;
  uint64_t launches_ = 0;
  bool catchesLaunches_ = false, catchesEnds_ = false, detached_ = false;
  std::string repeatable_;

  // These are of the present launch.
  Session* session_ = nullptr;
  bool released_ = false;
  Focus focus_;
  std::string shownThread_, shownFunction_;
  uint32_t nextListed_ = 0;
};

/// Throws Error unless the text is a whole number. An empty one gives `fallback`, if there is one.
uint32_t numberIn(llvm::StringRef text, std::optional<uint32_t> fallback = {});

} // namespace vgpu::debug
