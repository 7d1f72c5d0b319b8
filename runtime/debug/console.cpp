// The console's conversation, and the commands that move the launch or the focus.
#include "runtime/debug/console.h"

#include "runtime/launch_file/input.h"
#include "runtime/status.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>

#include <cstdio>

namespace vgpu::debug {
namespace {

using launch::badInput;
using rt::text;

/// Takes "1", "1,2" or "(1,2,3)".
ptx::Extent indexIn(llvm::StringRef written) {
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::SplitString(written, parts, "(), ");
  if (parts.empty() || parts.size() > 3)
    throw badInput("expected X, X,Y or X,Y,Z, not '{0}'", written);
  ptx::Extent index{};
  for (size_t axis = 0; axis < parts.size(); ++axis)
    index[axis] = numberIn(parts[axis]);
  return index;
}

std::string asLines(llvm::StringRef message) {
  return message.empty() ? "" : message.rtrim().str() + "\n";
}

} // namespace

void Console::attend(const vm::Machine& machine, const vm::Launch& launch, const rt::Report& report,
                     std::vector<NamedMemory> buffers) {
  Session session(
      machine, launch,
      {breakpoints_, report, std::move(buffers), [this](const Progress&) { return keepGoing(); }});
  session_ = &session;
  released_ = false;
  shownThread_.clear();
  const llvm::scope_exit forget([&] {
    session_ = nullptr;
    std::erase_if(breakpoints_.all, [](const auto& entry) {
      return entry.second.memory && entry.second.memory->place.space != ptx::Space::Global;
    });
  });
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      link_.send(Message::Kind::Refusal, error.what());
    }
  };
  const bool first = launches_++ == 0;
  attempt([&] {
    if (session.stop().reason == StopReason::Fault ||
        (!detached_ && (first || catchesLaunches_ || !keepGoing())))
      this->report(session.stop());
    else
      proceed();
  });
  while (!released_)
    attempt([&] { execute(ask()); });
  session.timeline().finish();
}

std::string Console::ask() {
  link_.send(Message::Kind::Prompt);
  while (true) {
    const std::optional<Message> message = link_.receive();
    if (!message)
      leave_();
    else if (message->kind == Message::Kind::Command)
      return message->text;
  }
}

bool Console::keepGoing() {
  if (!link_.hasNews())
    return true;
  if (!link_.receive())
    leave_();
  return false;
}

std::string Console::headline(const Stop& stop) {
  const vm::Timeline& timeline = session_->timeline();
  switch (stop.reason) {
  case StopReason::Start:
    return timeline.latest() == 0 ? ""
           : timeline.earliest() > 0 && timeline.now() == timeline.earliest()
               ? "A call of 'free' came before this, and cannot be undone.\n"
               : "There is no further to go back.\n";
  case StopReason::Breakpoint:
    return text(
        stop.message.empty() ? "" : text("Breakpoint ", stop.number, ": ", asLines(stop.message)),
        "Breakpoint ", stop.number, ", ");
  case StopReason::Watchpoint:
    return text("Watchpoint ", stop.number, ": ", asLines(stop.message));
  case StopReason::Finding: // The checker has printed it.
    return "Stopped at the checker's finding.\n";
  case StopReason::Fault:
    return asLines(stop.message);
  case StopReason::Interrupted:
    return "Interrupted.\n";
  case StopReason::WarpExited:
    return text("Thread ", textOf(session_->stepper().shape().indexOf(focus_.number())),
                " of block ", textOf(focus_.warp.block), " has exited.\n");
  case StopReason::End:
    return "The launch has ended.\n";
  default:
    return "";
  }
}

/// Moves the focus from a thread that has exited: to its warp's others, or else to one that runs.
void Console::followExit() {
  const vm::Stepper& stepper = session_->stepper();
  const auto warp = stepper.find(focus_.warp.block, focus_.warp.warp);
  if (warp && warp->live() != 0) {
    focus_.lane = *vm::Lanes{warp->live()};
  } else if (stepper.next()) {
    const Stop current = session_->stopInCurrent(StopReason::Step);
    focus_ = {{current.warp, current.lane}};
  }
}

void Console::report(const Stop& stop, bool byInstruction) {
  // What the program has printed so far comes first.
  std::fflush(stdout);
  focus_ = {{stop.warp, stop.lane}};
  if (shownThread_.empty())
    say(text("Launch ", launches_ - 1, ": ", views().launch()));
  const std::string heading = headline(stop);
  if (stop.number != 0 && breakpoints_.at(stop.number).temporary)
    breakpoints_.remove(stop.number);
  if (stop.reason != StopReason::End && !views().scope().frame())
    followExit();
  if (stop.reason != StopReason::Step)
    shownFunction_.clear();
  const bool atInstruction = stop.reason == StopReason::Fault || stop.reason == StopReason::Finding;
  if (atInstruction)
    focusOnSource();
  showPosition(heading, byInstruction || atInstruction);
}

/// Chooses the innermost frame that has source, since `assert` and the like fail in one that has
/// none.
void Console::focusOnSource() {
  const auto warp = session_->stepper().find(focus_.warp.block, focus_.warp.warp);
  const std::vector<vm::Frame> stack =
      warp ? warp->callStack(focus_.lane) : std::vector<vm::Frame>();
  const auto found = std::ranges::find_if(
      stack, [](const vm::Frame& frame) { return frame.instruction->source.line != 0; });
  focus_.frame = found == stack.end() ? 0 : found - stack.begin();
}

/// As in gdb, what has not changed since the last stop is left out.
void Console::showPosition(const std::string& heading, bool withInstruction) {
  nextListed_ = 0;
  std::string page = heading;
  const Views shows = views();
  const bool running = shows.scope().frame() != nullptr;
  if (running &&
      std::exchange(shownFunction_, shows.frame().function->name) != shows.frame().function->name)
    page += shows.place();
  if (std::exchange(shownThread_, shows.thread()) != shows.thread() &&
      session_->stop().reason != StopReason::End)
    page += shownThread_;
  if (running)
    page += shows.line(withInstruction);
  for (const auto& [number, display] : displays_)
    page += text(number, ": ", shown(display));
  say(page);
}

void Console::proceed() {
  const StopReason last = session_->stop().reason;
  if (session_->timeline().over() && (last == StopReason::End || last == StopReason::Fault)) {
    released_ = true;
    return;
  }
  const Stop& stop = session_->resume();
  if (stop.reason == StopReason::End && !catchesEnds_)
    released_ = true;
  else
    report(stop);
}

void Console::run() {
  if (session_->timeline().now() > 0)
    session_->restart();
  proceed();
}

void Console::detach() {
  breakpoints_.all.clear();
  detached_ = released_ = true;
}

void Console::step(Text count, Stride stride, bool backwards) {
  const Followed followed{focus_.warp, 1U << focus_.lane};
  if (stride.calls == Stride::Calls::Out && backwards && views().frame().function->kernel)
    throw badInput("no function called the kernel");
  if (!backwards && session_->stop().reason == StopReason::Fault)
    throw badInput(
        "nothing runs past a fault; go backwards, or 'continue' to hand it to the program");
  for (uint32_t left = std::max(numberIn(count, 1), 1U); left > 0; --left) {
    const Stop& stop =
        backwards ? session_->stepBack(followed, stride) : session_->step(followed, stride);
    if (stop.reason != StopReason::Step || !keepGoing())
      break;
  }
  report(session_->stop(), stride.unit == Stride::Unit::Instruction);
}

void Console::advance(Text place) {
  if (place.empty())
    throw badInput("name a place, as in 'advance 12'");
  CodePlace named = session_->placeNamed(place, focus_, focus_.frame);
  const std::vector<const ptx::Instruction*> goals = named.resolve(session_->symbols());
  if (goals.empty())
    throw badInput("the kernel has no code at '{0}'", place);
  report(session_->advance({focus_.warp, 1U << focus_.lane}, goals));
}

void Console::setFocus(Text words) {
  Thread wanted = focus_;
  bool namesLane = false;
  const ptx::Extent& size = session_->symbols().launch().block;
  for (words = words.trim(); !words.empty();) {
    const Text key = words.take_while(llvm::isAlpha);
    const Text value = words.substr(key.size()).take_until(llvm::isAlpha);
    words = words.substr(key.size() + value.size());
    if (!llvm::is_contained({"block", "warp", "lane", "thread"}, key))
      throw badInput("expected block, warp, lane or thread, not '{0}'", key.empty() ? value : key);
    if (value.trim().empty())
      continue;
    namesLane = namesLane || key == "lane" || key == "thread";
    if (key == "block")
      wanted.warp.block = indexIn(value);
    else if (key == "warp")
      wanted.warp.warp = numberIn(value);
    else if (key == "lane")
      wanted.lane = numberIn(value);
    else if (std::ranges::equal(indexIn(value), size, std::less()))
      wanted = threadAt(wanted.warp.block, indexIn(value), size);
    else
      throw badInput("there is no thread {0} in a block of {1}", textOf(indexIn(value)),
                     textOf(size));
  }
  if (!namesLane && wanted.warp != focus_.warp)
    wanted.lane = 0;
  session_->check(wanted);

  const vm::Stepper& stepper = session_->stepper();
  if (!stepper.find(wanted.warp.block, 0) && wanted != Thread(focus_)) {
    say(text(stepper.hasStarted(wanted.warp.block) ? "Going back" : "Running",
             " to the start of block ", textOf(wanted.warp.block), ".\n"));
    if (const Stop& stop = session_->visit(wanted); stop.reason != StopReason::Step) {
      report(stop);
      return;
    }
    std::fflush(stdout);
  }
  const auto warp = stepper.find(wanted.warp.block, wanted.warp.warp);
  if (!namesLane && warp && wanted.warp != focus_.warp && !warp->positions().empty())
    wanted.lane = *vm::Lanes{warp->positions()[0].lanes};
  focus_ = {wanted};
  shownThread_ = "-";
  showPosition("", false);
}

void Console::selectFrame(int64_t frame) {
  views().frame();
  const auto depth = std::ssize(session_->view(focus_.warp).callStack(focus_.lane));
  if (frame < 0 || frame >= depth)
    throw badInput("there is no frame {0} in a stack of {1}", frame, depth);
  focus_.frame = frame;
  shownFunction_.clear();
  showPosition(text("#", frame, "  "), false);
}

} // namespace vgpu::debug
