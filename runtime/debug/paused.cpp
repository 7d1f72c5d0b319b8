// The public API for a paused launch, over a Session.
#include "vgpu/paused.h"

#include "runtime/context.h"
#include "runtime/debug/session.h"
#include "runtime/launch_file/input.h"
#include "runtime/status.h"

#include <future>

namespace vgpu {

using debug::Scope;
using debug::Session;
using launch::badInput;

/// A thread of its own holds the launch open, with all that the runtime sets up around it, and
/// sleeps. The kernel runs on the caller's thread.
struct PausedLaunch::State final : rt::Conductor {
  State(const Kernel& kernel, const LaunchOptions& options, const std::vector<Argument>& arguments)
      : launch(rt::prepareLaunch(kernel, options, arguments)) {
    launch.conductor = this;
    rt::Context& context = launch.kernel.module().context();
    holder = std::async(std::launch::async, [this, &context] {
      try {
        context.run(launch);
      } catch (...) {
        if (!opened)
          opening.set_exception(std::current_exception());
        throw;
      }
    });
    const auto [machine, grid] = opening.get_future().get();
    try {
      session.emplace(
          *machine, *grid,
          Session::Surroundings{
              breakpoints, context.hardware().instruments().report(), {}, options.watch});
    } catch (...) {
      closing.set_exception(std::current_exception());
      holder.get();
    }
  }
  State(const State&) = delete;

  ~State() override {
    if (holder.valid())
      close(&vm::Timeline::abandon);
  }

  void conduct(const vm::Machine& machine, const vm::Launch& grid) override {
    opened = true;
    opening.set_value({&machine, &grid});
    closing.get_future().get();
  }

  std::future<void> close(void (vm::Timeline::*end)()) {
    try {
      (session.value().timeline().*end)();
      closing.set_value();
    } catch (...) {
      closing.set_exception(std::current_exception());
    }
    holder.wait();
    return std::move(holder);
  }

  Session& open() {
    birth.refuseIfInherited();
    if (!session)
      throw badInput("the launch has been finished");
    return *session;
  }

  Scope scopeOf(const WarpId& warp, uint32_t lane) {
    open().check({warp, lane});
    return {open().symbols(), {warp, lane}};
  }

  rt::Birth birth;
  rt::Launch launch;
  debug::Breakpoints breakpoints;
  std::promise<std::pair<const vm::Machine*, const vm::Launch*>> opening;
  bool opened = false;
  std::promise<void> closing;
  std::future<void> holder;
  std::optional<Session> session;
  Stop finalStop;
};

namespace {

/// The function that the warp's first lanes are in, and their instruction's index.
std::pair<const ptx::Function&, uint32_t> whereIs(const Session& session,
                                                  const vm::WarpView& view) {
  const std::vector<vm::Position> positions = view.positions();
  if (positions.empty())
    throw badInput("warp {0} has exited", view.index());
  const ptx::Function& function =
      functionOf(session.symbols().program(), *positions[0].instruction);
  return {function, positions[0].instruction - function.body.data()};
}

RegisterValue valueOf(const vm::WarpView& view, const ptx::Function& function, uint32_t index) {
  const ptx::Register& declared = function.registers[index];
  RegisterValue value{declared.name, std::string(nameOf(declared.type))};
  for (const unsigned lane : vm::Lanes{view.live()}) {
    value.lanes[lane] = view.registerOf(function, index, lane);
    value.upperLanes[lane] = view.registerOf(function, index, lane, 1);
  }
  return value;
}

} // namespace

PausedLaunch::PausedLaunch(const Kernel& kernel, const LaunchOptions& options,
                           const std::vector<Argument>& arguments)
    : state_(std::make_unique<State>(kernel, options, arguments)) {}
PausedLaunch::PausedLaunch(PausedLaunch&&) noexcept = default;

PausedLaunch& PausedLaunch::operator=(PausedLaunch&& other) noexcept {
  PausedLaunch taken(std::move(other));
  state_.swap(taken.state_);
  return *this;
}

PausedLaunch::~PausedLaunch() {
  if (state_ && state_->birth.inherited())
    std::ignore = state_.release();
}

Stop PausedLaunch::stop() const {
  return state_->session ? state_->session->stop() : state_->finalStop;
}

Stop PausedLaunch::step(const WarpId& warp) { return state_->open().step({warp}, {}); }
Stop PausedLaunch::stepBack(const WarpId& warp) { return state_->open().stepBack({warp}, {}); }
Stop PausedLaunch::resume() { return state_->open().resume(); }
Stop PausedLaunch::resumeBack() { return state_->open().resumeBack(); }

void PausedLaunch::finish() {
  if (!state_->session)
    return;
  Session& session = state_->open();
  state_->breakpoints.all.clear();
  while (!session.timeline().over())
    if (session.resume().reason == StopReason::Interrupted)
      throw Error(ErrorKind::Stopped, "the launch was interrupted, and is still paused");
  state_->finalStop = session.resume();
  std::future<void> outcome = state_->close(&vm::Timeline::finish);
  state_->session.reset();
  outcome.get();
}

uint32_t PausedLaunch::addBreakpoint(std::string_view place, std::string_view condition) {
  const Session& session = state_->open();
  debug::CodePlace named = session.placeNamed(place, {session.stop().warp, session.stop().lane});
  if (named.resolve(session.symbols()).empty())
    throw Error(ErrorKind::NotFound, rt::text("the kernel has no code at '", place, "'"));
  return state_->breakpoints.add(std::move(named), condition).number;
}

uint32_t PausedLaunch::addWatchpoint(std::string_view expression) {
  const Stop at = state_->open().stop();
  return state_->breakpoints
      .addWatch(state_->scopeOf(at.warp, at.lane), {at.warp, at.lane},
                debug::WatchedMemory::Trigger::Change, expression, "")
      .number;
}

void PausedLaunch::remove(uint32_t number) { state_->breakpoints.remove(number); }

std::vector<WarpId> PausedLaunch::warps() const {
  std::vector<WarpId> all;
  for (const ptx::Extent& block : state_->open().stepper().blocks())
    for (uint32_t warp = 0; warp < state_->open().stepper().shape().blockWarps(); ++warp)
      all.push_back({block, warp});
  return all;
}

WarpState PausedLaunch::state(const WarpId& warp) const {
  const Session& session = state_->open();
  session.check({warp});
  if (session.stepper().hasStarted(warp.block) && !session.stepper().find(warp.block, warp.warp))
    return {warp};
  const vm::WarpView view = session.view(warp);
  WarpState state{warp, view.live()};
  for (const auto& [lanes, instruction, waiting] : view.positions())
    state.groups.push_back({lanes, session.symbols().locate(*instruction), waiting});
  if (!state.groups.empty() && !state.groups[0].waiting)
    state.mask = state.groups[0].mask;
  return state;
}

RegisterValue PausedLaunch::readRegister(std::string_view name, const WarpId& warp) const {
  const vm::WarpView view = state_->open().view(warp);
  const auto [function, instruction] = whereIs(state_->open(), view);
  const std::optional<uint32_t> index = debug::registerNamed(function, name, instruction);
  if (!index)
    throw Error(ErrorKind::NotFound,
                rt::text("'", rt::plainName(function.name), "' uses no register '", name, "'"));
  return valueOf(view, function, *index);
}

std::vector<RegisterValue> PausedLaunch::registers(const WarpId& warp) const {
  const vm::WarpView view = state_->open().view(warp);
  const ptx::Function& function = whereIs(state_->open(), view).first;
  std::vector<RegisterValue> values;
  values.reserve(function.registers.size());
  for (uint32_t index = 0; index < function.registers.size(); ++index)
    values.push_back(valueOf(view, function, index));
  return values;
}

std::vector<Location> PausedLaunch::callStack(const WarpId& warp, uint32_t lane) const {
  const Session& session = state_->open();
  session.check({warp, lane});
  std::vector<Location> locations;
  for (const vm::Frame& frame : session.view(warp).callStack(lane))
    locations.push_back(session.symbols().locate(*frame.instruction));
  return locations;
}

std::vector<std::byte> PausedLaunch::readMemory(std::string_view space, uint64_t address,
                                                size_t size, const WarpId& warp,
                                                uint32_t lane) const {
  const auto named = space == "generic" ? ptx::Space::Generic : ptx::spaceNamed(space);
  if (!named)
    throw badInput("'{0}' is none of generic, global, shared, local, const and param", space);
  return state_->scopeOf(warp, lane).read(vm::placeOf(*named, address), size);
}

std::vector<std::byte> PausedLaunch::readVariable(std::string_view name, const WarpId& warp,
                                                  uint32_t lane) const {
  const Scope scope = state_->scopeOf(warp, lane);
  const std::optional<debug::Value> found = scope.findMemory(name);
  const debug::Value value = found ? *found : scope.lookUp(name);
  if (!value.place)
    throw badInput("'{0}' is not in memory", name);
  return scope.read(*value.place, value.type->size);
}

std::string PausedLaunch::evaluate(std::string_view expression, const WarpId& warp,
                                   uint32_t lane) const {
  const Scope scope = state_->scopeOf(warp, lane);
  return scope.textOf(debug::parseExpression(expression)(scope));
}

} // namespace vgpu
