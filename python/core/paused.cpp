// Paused launches.
#include "vgpu/paused.h"

#include "python/core/bindings.h"
#include "python/core/interrupts.h"

#include <nanobind/stl/variant.h>

#include <set>

namespace vgpu::python {
namespace {

/// Python may name a warp of block 0 by its number.
using Warp = std::variant<uint32_t, WarpId>;

WarpId idOf(const Warp& warp) {
  const uint32_t* number = std::get_if<uint32_t>(&warp);
  return number ? WarpId{.warp = *number} : std::get<WarpId>(warp);
}

/// Refuses a call from another thread, or from an event's handler, while the launch moves.
class Paused {
public:
  /// `moved` is called after each move.
  Paused(const Kernel& kernel, LaunchOptions options, const std::vector<nb::bytes>& arguments,
         std::function<void()> moved)
      : moved_(std::move(moved)) {
    options.watch = [this](const Progress&) { return !interrupt_ || !interrupt_->heard(); };
    const std::vector<Argument> packed = argumentsOf(arguments);
    {
      const WithoutGil unlocked;
      launch_ = std::make_unique<PausedLaunch>(kernel, options, packed);
    }
    open_.insert(this);
  }
  ~Paused() { close(); }

  static void closeAll() {
    while (!open_.empty())
      (*open_.begin())->close();
  }

  PausedLaunch& atRest() {
    if (!launch_)
      throw Error(ErrorKind::InvalidArgument, "the paused launch ended when Python exited");
    if (interrupt_)
      throw Error(ErrorKind::InvalidArgument, "the paused launch is moving; wait for it to stop");
    return *launch_;
  }

  void move(const std::function<void(PausedLaunch&)>& action) {
    PausedLaunch& launch = atRest();
    std::exception_ptr thrown;
    interrupt_.emplace();
    try {
      const WithoutGil unlocked;
      action(launch);
    } catch (...) {
      thrown = std::current_exception();
    }
    interrupt_.reset();
    runSignalHandlers();
    if (thrown)
      std::rethrow_exception(thrown);
    moved_();
  }

  Stop moveToStop(const std::function<Stop(PausedLaunch&)>& action) {
    Stop stop;
    move([&](PausedLaunch& launch) { stop = action(launch); });
    return stop;
  }

private:
  void close() {
    open_.erase(this);
    std::unique_ptr<PausedLaunch> launch = std::move(launch_);
    // Its thread may need the GIL, to print or to drop a handler.
    const WithoutGil unlocked;
    if (unlocked.released())
      launch.reset();
    else
      std::ignore = launch.release();
  }

  static inline std::set<Paused*> open_; // The GIL guards it.
  std::function<void()> moved_;
  std::optional<InterruptListener> interrupt_; ///< Set while it moves.
  std::unique_ptr<PausedLaunch> launch_;
};

nb::bytes bytesOf(const std::vector<std::byte>& bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}

void bindStates(nb::module_& module) {
  nb::enum_<StopReason>(module, "StopReason")
      .value("START", StopReason::Start)
      .value("STEP", StopReason::Step)
      .value("BREAKPOINT", StopReason::Breakpoint)
      .value("WATCHPOINT", StopReason::Watchpoint)
      .value("FINDING", StopReason::Finding)
      .value("FAULT", StopReason::Fault)
      .value("INTERRUPTED", StopReason::Interrupted)
      .value("WARP_EXITED", StopReason::WarpExited)
      .value("END", StopReason::End);

  bindRecord<Stop>(module, "Stop", "Why and where a paused launch stopped.")
      .def_ro("reason", &Stop::reason)
      .def_ro("warp", &Stop::warp)
      .def_ro("lane", &Stop::lane)
      .def_ro("number", &Stop::number, "Of the breakpoint or watchpoint.")
      .def_prop_ro("message", [](const Stop& stop) { return decoded(stop.message); });

  bindRecord<LaneGroup>(module, "LaneGroup", "The lanes of a warp that are at one instruction.")
      .def_ro("mask", &LaneGroup::mask)
      .def_ro("location", &LaneGroup::location, "What they run next, or wait in.")
      .def_ro("waiting", &LaneGroup::waiting);

  bindRecord<WarpState>(module, "WarpState", "Where the lanes of a warp are.")
      .def_ro("id", &WarpState::id)
      .def_ro("live", &WarpState::live, "The lanes that have not exited.")
      .def_ro("mask", &WarpState::mask, "Those that run next; 0 if all wait or have exited.")
      .def_ro("groups", &WarpState::groups, "Those of `mask` come first.");
}

auto stepping(Stop (PausedLaunch::*step)(const WarpId&)) {
  return [step](Paused& paused, const Warp& warp) {
    return paused.moveToStop([&](PausedLaunch& launch) { return (launch.*step)(idOf(warp)); });
  };
}

void bindMoves(nb::class_<Paused>& paused) {
  paused
      .def("step", stepping(&PausedLaunch::step), "warp"_a = 0, "Runs one instruction of the warp.")
      .def("step_back", stepping(&PausedLaunch::stepBack), "warp"_a = 0,
           "Goes back to just before the warp's last instruction.")
      .def(
          "resume", [](Paused& self) { return self.moveToStop(&PausedLaunch::resume); },
          "Runs until a breakpoint, a watchpoint, a finding, a fault or the end.")
      .def("resume_back", [](Paused& self) { return self.moveToStop(&PausedLaunch::resumeBack); })
      .def(
          "finish", [](Paused& self) { self.move(&PausedLaunch::finish); },
          "Runs the rest without stopping, and raises what `launch` would.")
      .def(
          "add_breakpoint",
          [](Paused& self, std::string_view place, std::string_view condition) {
            return self.atRest().addBreakpoint(place, condition);
          },
          "place"_a, "condition"_a = "", "Such as 'saxpy.cu:5'. Returns a number for `remove`.")
      .def(
          "add_watchpoint",
          [](Paused& self, std::string_view text) { return self.atRest().addWatchpoint(text); },
          "expression"_a, "Such as 'y[7]'. Returns a number for `remove`.")
      .def(
          "remove", [](Paused& self, uint32_t number) { self.atRest().remove(number); },
          "number"_a);
}

void bindQueries(nb::class_<Paused>& paused) {
  paused.def_prop_ro("stop", [](Paused& self) { return self.atRest().stop(); })
      .def(
          "warps", [](Paused& self) { return self.atRest().warps(); },
          "Those of the blocks that are under way.")
      .def(
          "state", [](Paused& self, const Warp& warp) { return self.atRest().state(idOf(warp)); },
          "warp"_a = 0)
      .def(
          "read_register",
          [](Paused& self, std::string_view name, const Warp& warp) {
            return self.atRest().readRegister(name, idOf(warp));
          },
          "name"_a, "warp"_a = 0)
      .def(
          "registers",
          [](Paused& self, const Warp& warp) { return self.atRest().registers(idOf(warp)); },
          "warp"_a = 0)
      .def(
          "call_stack",
          [](Paused& self, const Warp& warp, uint32_t lane) {
            return self.atRest().callStack(idOf(warp), lane);
          },
          "warp"_a = 0, "lane"_a = 0, "The innermost call comes first.")
      .def(
          "read_memory",
          [](Paused& self, std::string_view space, uint64_t address, size_t size, const Warp& warp,
             uint32_t lane) {
            return bytesOf(self.atRest().readMemory(space, address, size, idOf(warp), lane));
          },
          "space"_a, "address"_a, "size"_a, "warp"_a = 0, "lane"_a = 0,
          "`space` is 'generic', 'global', 'shared', 'local', 'const' or 'param'.")
      .def(
          "read_variable",
          [](Paused& self, std::string_view name, const Warp& warp, uint32_t lane) {
            return bytesOf(self.atRest().readVariable(name, idOf(warp), lane));
          },
          "name"_a, "warp"_a = 0, "lane"_a = 0, "The bytes of a variable, such as a shared array.")
      .def(
          "evaluate",
          [](Paused& self, std::string_view expression, const Warp& warp, uint32_t lane) {
            return decoded(self.atRest().evaluate(expression, idOf(warp), lane));
          },
          "expression"_a, "warp"_a = 0, "lane"_a = 0, "What the debugger's `print` shows.");
}

} // namespace

void bindPaused(nb::module_& module) {
  bindStates(module);
  nb::class_<Paused> paused(module, "PausedLaunch", nb::dynamic_attr(),
                            "A launch that moves only when told to. `Kernel.start` makes one.");
  paused.def(nb::init<const Kernel&, LaunchOptions, const std::vector<nb::bytes>&,
                      std::function<void()>>());
  bindMoves(paused);
  bindQueries(paused);
}

void closePausedLaunches() { Paused::closeAll(); }

} // namespace vgpu::python
