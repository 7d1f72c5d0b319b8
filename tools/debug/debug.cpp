#include "tools/debug/debug.h"

#include "runtime/debug/link.h"
#include "runtime/toolchain/process.h"
#include "tools/console.h"
#include "tools/debug/line_editor.h"
#include "tools/support.h"

#include <llvm/Support/Errno.h>
#include <llvm/Support/LineIterator.h>

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <iostream>

namespace vgpu::tools {
namespace {

using debug::Link;
using debug::Message;

bool compilesForDebugging = false;
std::atomic<unsigned> interrupts = 0;

/// Those of the command line and its scripts, and then those of standard input.
class Commands {
public:
  explicit Commands(const DebugOptions& options) : batch_(options.batch) {
    for (const std::string& command : options.commands)
      queued_.push_back({command});
    // A script that is missing should be known before the program is compiled and run.
    for (const std::string& command : options.commands)
      if (const auto [word, path] = llvm::getToken(command); word == "source")
        readFile(path.trim().str());
  }

  bool readsPipe() const { return !batch_ && isatty(STDIN_FILENO) == 0; }
  bool failed() const { return failed_; }

  /// Gives nothing when the user quits.
  std::optional<std::string> next() {
    while (std::optional<Line> line = take()) {
      last_ = std::move(*line);
      const auto [word, rest] = llvm::getToken(last_.text);
      if (word == "q" || word == "quit" || word == "exit")
        break;
      if (last_.text.size() > Link::kLongestText)
        refuse("the command is too long");
      else if (word == "source")
        include(rest.trim().str());
      else if (!word.starts_with("#") && (last_.typed || !word.empty()))
        return last_.text;
    }
    return std::nullopt;
  }

  /// As in gdb, an error ends the scripts that are being read.
  void refuse(const std::string& message) {
    printError(last_.place.empty() ? message : last_.place + ": " + message);
    failed_ = failed_ || !last_.typed;
    std::erase_if(queued_, [](const Line& line) { return line.depth > 0; });
  }

private:
  struct Line {
    std::string text, place;
    unsigned depth = 0; ///< In scripts.
    bool typed = false;
  };

  std::optional<Line> take() {
    if (!queued_.empty()) {
      Line line = std::move(queued_.front());
      queued_.pop_front();
      return line;
    }
    if (std::string text; readsPipe())
      return std::getline(std::cin, text) ? std::optional(Line{text}) : std::nullopt;
    if (batch_)
      return std::nullopt;
    const std::optional<std::string> text = (editor_ ? *editor_ : editor_.emplace()).read();
    return text ? std::optional(Line{.text = *text, .typed = true}) : std::nullopt;
  }

  void include(const std::string& path) {
    constexpr unsigned kDeepest = 16;
    try {
      if (last_.depth == kDeepest)
        throw badInput("scripts are nested more than {0} deep", kDeepest);
      const auto file = readFile(path);
      std::vector<Line> lines;
      for (llvm::line_iterator line(*file); !line.is_at_end(); ++line) {
        StringRef text = *line;
        text.consume_front("\xEF\xBB\xBF");
        lines.push_back(
            {text.str(), formatv("{0}:{1}", path, line.line_number()), last_.depth + 1});
      }
      queued_.insert(queued_.begin(), lines.begin(), lines.end());
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

  bool batch_;
  bool failed_ = false;
  std::deque<Line> queued_;
  Line last_;
  std::optional<LineEditor> editor_;
};

/// Serves each device of the program that launches a kernel.
class Terminal {
public:
  Terminal(Link listener, Commands& commands, pid_t child)
      : listener_(std::move(listener)), commands_(commands), child_(child) {}

  int run() {
    int status = 0;
    while (waitpid(child_, &status, WNOHANG) == 0) {
      if (serve() && passOnInterrupts())
        continue;
      kill(child_, SIGTERM);
      llvm::sys::RetryAfterSignal(-1, waitpid, child_, &status, 0);
      return interrupts > 0 ? kInterrupted : kFine;
    }
    const int shellStatus = Outcome::ofWaitStatus(status).asShellStatus();
    if (connected_ || shellStatus == kFine)
      printNote(connected_ ? formatv("the program has ended with status {0}", shellStatus).str()
                           : "the program has ended without launching a kernel");
    return shellStatus;
  }

private:
  /// Waits a moment for news. False if the user quits.
  bool serve() {
    constexpr int kWaitMilliseconds = 20;
    std::vector<pollfd> wanted{{.fd = listener_.descriptor(), .events = POLLIN}};
    for (const Link& link : links_)
      wanted.push_back({.fd = link.descriptor(), .events = POLLIN});
    poll(wanted.data(), wanted.size(), kWaitMilliseconds);
    if (listener_.hasNews()) {
      links_.push_back(listener_.accept());
      connected_ = true;
    }
    for (auto link = links_.begin(); link != links_.end(); ++link)
      while (link->hasNews()) {
        const std::optional<Message> message = link->receive();
        if (!message) {
          links_.erase(link);
          return true;
        }
        if (!handle(*link, *message))
          return false;
      }
    return true;
  }

  bool handle(const Link& link, const Message& message) {
    if (message.kind == Message::Kind::Output) {
      std::fwrite(message.text.data(), 1, message.text.size(), stdout);
      std::fflush(stdout);
    } else if (message.kind == Message::Kind::Refusal) {
      commands_.refuse(message.text);
    } else {
      const std::optional<std::string> command = commands_.next();
      interrupts = passedOn_ = 0;
      if (command) {
        link.send(Message::Kind::Command, *command);
        return true;
      }
      // It saves its report, and then its end closes.
      link.hangUp();
      link.receive();
      return false;
    }
    return true;
  }

  /// Only kernels can be stopped, so a second Ctrl-C, or one before any launch, ends the program.
  bool passOnInterrupts() {
    if (interrupts == passedOn_)
      return true;
    if (links_.empty() || passedOn_++ > 0)
      return false;
    for (const Link& link : links_)
      link.send(Message::Kind::Interrupt);
    return true;
  }

  Link listener_;
  Commands& commands_;
  pid_t child_;
  std::vector<Link> links_;
  bool connected_ = false;
  unsigned passedOn_ = 0;
};

[[noreturn]] void runInChild(const std::function<int()>& program, bool keepsInput) {
  std::signal(SIGINT, SIG_IGN);
  const int status = reportingErrors([&] {
    if (!keepsInput && !std::freopen("/dev/null", "r", stdin))
      throw badInput("cannot open /dev/null");
    return program();
  });
  std::fflush(stdout);
  _exit(status); // What is on the stack is the parent's to tidy.
}

} // namespace

int debugProgram(const DebugOptions& options, const std::function<int()>& program) {
  Commands commands(options);
  const ScratchFolder folder;
  std::optional<Link> listener = Link::listen(folder / "debugger");
  setVariable(debug::kDebuggerVariable, folder / "debugger");
  compilesForDebugging = !options.optimised;

  const pid_t child = fork();
  if (child < 0)
    throw badInput("cannot start the program: {0}", llvm::sys::StrError());
  if (child == 0) {
    listener.reset();
    runInChild(program, !commands.readsPipe());
  }
  struct sigaction action = {};
  action.sa_handler = [](int) { ++interrupts; };
  sigaction(SIGINT, &action, nullptr);
  const int status = Terminal(std::move(*listener), commands, child).run();
  return commands.failed() ? kBadInput : status;
}

Words debugFlags() { return compilesForDebugging ? Words{"-G"} : Words(); }

} // namespace vgpu::tools
