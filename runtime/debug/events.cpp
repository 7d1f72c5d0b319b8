// Turns what an observer sees into the events of the public API.
#include "vgpu/events.h"

#include "runtime/debug/location.h"
#include "runtime/instruments.h"
#include "vm/debug/inspection.h"

#include <algorithm>
#include <unordered_map>

namespace vgpu::debug {
namespace {

using vm::Dispatch;
using vm::LaneMask;
using vm::Lanes;
using vm::Warps;
using Kind = ptx::Operand::Kind;

/// Calls `use` for each register that an instruction reads, or else for each that it writes.
template <class Use>
void forEachRegister(const ptx::Instruction& instruction, bool written, Use use) {
  const auto visit = [&](const ptx::Operand& operand, bool isResult, const auto& self) -> void {
    if (operand.kind == Kind::Register && isResult == written)
      use(operand);
    for (const ptx::Operand& element : operand.elements)
      self(element, isResult && operand.kind != Kind::Address, self);
  };
  for (const ptx::Operand& operand : instruction.operands)
    visit(operand, operand.written, visit);
}

LaneMask enabledLanes(const Dispatch& mark, unsigned warp) {
  const vm::Step& step = mark.step();
  if (step.sources.empty())
    return mark.lanes(warp);
  const LaneMask guard = mark.value(step.sources[0]).bits(warp);
  return mark.lanes(warp) & (step.guardNegated ? ~guard : guard);
}

AccessKind kindOf(vm::Access access) {
  return access == vm::Access::Read    ? AccessKind::Load
         : access == vm::Access::Write ? AccessKind::Store
                                       : AccessKind::Atomic;
}

std::string spaceName(ptx::Space space) {
  return std::string(nameOf(space == ptx::Space::SharedCluster ? ptx::Space::Shared : space));
}

/// The accesses of a call's frame, and those of the host's functions, are not the kernel's own.
bool isOwnAccess(const Dispatch& dispatch) {
  const ptx::Instruction* instruction = dispatch.instruction();
  return instruction && instruction->opcode() != "call" &&
         std::ranges::count(instruction->operands, Kind::Address, &ptx::Operand::kind) > 0;
}

class Listener final : public rt::Instrument, public std::enable_shared_from_this<Listener> {
public:
  explicit Listener(EventHandlers handlers) : handlers(std::move(handlers)) {}

  std::unique_ptr<rt::Probe> probe(const rt::LaunchEvent& event) override;

  template <class Told>
  void tell(const std::function<void(const Told&)>& handler, const Told& event) {
    const std::scoped_lock lock(mutex_);
    if (subscribed)
      handler(event);
  }

  const EventHandlers handlers;
  std::atomic<bool> subscribed = true; ///< A paused launch may outlast the subscription.

private:
  std::recursive_mutex mutex_; // A handler may launch a kernel.
};

class Relay final : public rt::Probe, public vm::Observer {
public:
  explicit Relay(std::shared_ptr<Listener> listener)
      : listener_(std::move(listener)), handlers_(listener_->handlers) {}

  vm::Observer* observer() override { return this; }
  Needs needs() const override {
    return {.steps = handlers_.instruction || handlers_.memory, .registers = true};
  }
  void launchStarted(const vm::Launch& launch) override { kernel_ = launch.kernel; }
  void teamEnded(const vm::Team& team) override;
  void instruction(const Dispatch& dispatch) override;
  void afterStep(const Dispatch& dispatch) override;
  void memory(const vm::MemoryEvent& event) override;
  void range(const vm::RangeEvent& event) override;
  void barrier(const Dispatch& dispatch) override;

private:
  /// An instruction whose results are not there yet.
  struct Unfinished {
    const vm::Team* team;
    vm::WarpView view;
    const ptx::Instruction* instruction;
    InstructionEvent event;
  };

  Event eventFor(const Dispatch& dispatch, unsigned warp);
  std::vector<RegisterValue> registersOf(const vm::WarpView& view,
                                         const ptx::Instruction& instruction, bool written,
                                         LaneMask lanes) const;
  void begin(const Dispatch& mark, unsigned warp);
  void complete(Unfinished& unfinished, LaneMask lanes);
  void completeFor(const Dispatch& dispatch);
  void branch(const Dispatch& mark, unsigned warp);
  void tellRanges();

  std::shared_ptr<Listener> listener_;
  const EventHandlers& handlers_;
  const vm::Kernel* kernel_ = nullptr;
  std::unordered_map<const ptx::Instruction*, Location> locations_;
  std::vector<Unfinished> unfinished_;
  std::vector<MemoryEvent> ranges_; // Of the step that is running.
};

std::unique_ptr<rt::Probe> Listener::probe(const rt::LaunchEvent& event) {
  return event.selected ? std::make_unique<Relay>(shared_from_this()) : nullptr;
}

Event Relay::eventFor(const Dispatch& dispatch, unsigned warp) {
  const ptx::Instruction& instruction = *dispatch.instruction();
  const auto [entry, added] = locations_.try_emplace(&instruction);
  if (added)
    entry->second = locationOf(kernel_->image->module(),
                               functionOf(dispatch.program(), instruction), instruction);
  return {kernel_->function->name,
          {dispatch.blockIndex(), dispatch.warpInBlock(warp)},
          dispatch.lanes(warp),
          entry->second};
}

std::vector<RegisterValue> Relay::registersOf(const vm::WarpView& view,
                                              const ptx::Instruction& instruction, bool written,
                                              LaneMask lanes) const {
  const ptx::Function& function = functionOf(*kernel_->program, instruction);
  std::vector<RegisterValue> values;
  forEachRegister(instruction, written, [&](const ptx::Operand& operand) {
    const ptx::Register& declared = function.registers[operand.index];
    const ptx::Type type =
        bitsOf(operand.type) == bitsOf(declared.type) ? operand.type : declared.type;
    RegisterValue& value = values.emplace_back(declared.name, std::string(nameOf(type)));
    for (const unsigned lane : Lanes{lanes}) {
      value.lanes[lane] = view.registerOf(function, operand.index, lane);
      value.upperLanes[lane] = view.registerOf(function, operand.index, lane, 1);
    }
  });
  return values;
}

void Relay::begin(const Dispatch& mark, unsigned warp) {
  const ptx::Instruction& instruction = *mark.instruction();
  const vm::WarpView view(mark.executor(), warp);
  InstructionEvent event{eventFor(mark, warp), enabledLanes(mark, warp),
                         registersOf(view, instruction, false, mark.lanes(warp))};
  bool writes = false;
  forEachRegister(instruction, true, [&](const ptx::Operand&) { writes = true; });
  // A call's results come only after all the instructions of its callee.
  if (writes && instruction.opcode() != "call")
    unfinished_.push_back({mark.executor().team, view, &instruction, std::move(event)});
  else
    listener_->tell(handlers_.instruction, event);
}

void Relay::complete(Unfinished& unfinished, LaneMask lanes) {
  InstructionEvent event = unfinished.event;
  unfinished.event.mask &= ~lanes;
  event.mask = lanes;
  event.enabled &= lanes;
  for (RegisterValue& source : event.sources)
    for (const unsigned lane : Lanes{~lanes})
      source.lanes[lane] = source.upperLanes[lane] = 0;
  event.results = registersOf(unfinished.view, *unfinished.instruction, true, lanes);
  listener_->tell(handlers_.instruction, event);
}

/// The dispatch's threads are between two instructions.
void Relay::completeFor(const Dispatch& dispatch) {
  for (Unfinished& each : unfinished_) {
    if (&each.view.bundle() != dispatch.executor().bundle)
      continue;
    const unsigned warp = each.event.warp.warp - dispatch.warpInBlock(0);
    if ((dispatch.warps() >> warp & 1) != 0 && (dispatch.lanes(warp) & each.event.mask) != 0)
      complete(each, each.event.mask & (dispatch.lanes(warp) | ~each.event.enabled));
  }
  std::erase_if(unfinished_, [](const Unfinished& each) { return each.event.mask == 0; });
}

void Relay::teamEnded(const vm::Team& team) {
  tellRanges();
  for (Unfinished& each : unfinished_)
    if (each.team == &team)
      complete(each, each.event.mask);
  std::erase_if(unfinished_, [](const Unfinished& each) { return each.event.mask == 0; });
}

void Relay::branch(const Dispatch& mark, unsigned warp) {
  const ptx::Instruction& instruction = *mark.instruction();
  const std::vector<ptx::Instruction>& body = functionOf(mark.program(), instruction).body;
  const size_t target = std::min<size_t>(instruction.operands[0].index, body.size() - 1);
  listener_->tell(handlers_.branch, {eventFor(mark, warp), enabledLanes(mark, warp),
                                     kernel_->image->module().position(body[target].range).line});
}

void Relay::instruction(const Dispatch& dispatch) {
  tellRanges();
  completeFor(dispatch);
  for (const unsigned warp : Warps{dispatch.warps()}) {
    if (handlers_.instruction)
      begin(dispatch, warp);
    if (handlers_.branch && dispatch.instruction()->opcode() == "bra")
      branch(dispatch, warp);
  }
}

void Relay::afterStep(const Dispatch& dispatch) {
  tellRanges();
  if (dispatch.program().steps[dispatch.stepIndex() + 1].kind == vm::StepKind::Mark)
    completeFor(dispatch);
}

void Relay::memory(const vm::MemoryEvent& event) {
  const Dispatch& dispatch = event.dispatch;
  if (!handlers_.memory || !isOwnAccess(dispatch))
    return;
  const vm::Step& step = dispatch.step();
  const auto stored = std::span(step.sources).subspan(1);
  const uint64_t kept = ~uint64_t{0} >> (64 - 8 * step.transfer.bytes);
  for (const unsigned warp : Warps{dispatch.warps()}) {
    const auto valuesOf = [&](std::span<const vm::Value> slots, LaneMask lanes) {
      std::vector<LaneValues> values(slots.size());
      for (size_t index = 0; index < slots.size(); ++index)
        for (const unsigned lane : Lanes{lanes})
          values[index][lane] = dispatch.value(slots[index]).at(warp, lane) & kept;
      return values;
    };
    for (LaneMask rest = dispatch.lanes(warp); rest != 0;) {
      const ptx::Space space = event.place(warp, *Lanes{rest}).space;
      MemoryEvent told{eventFor(dispatch, warp), spaceName(space), kindOf(event.access),
                       event.size};
      told.mask = 0;
      for (const unsigned lane : Lanes{rest})
        if (const vm::Place place = event.place(warp, lane); place.space == space) {
          told.mask |= 1U << lane;
          told.addresses[lane] = place.address;
        }
      rest &= ~told.mask;
      const bool loads = event.access == vm::Access::Read;
      told.values = valuesOf(loads ? std::span(step.results) : stored, told.mask);
      if (event.access == vm::Access::Update)
        told.previous = valuesOf(step.results, told.mask);
      listener_->tell(handlers_.memory, told);
    }
  }
}

/// Lanes come one by one, and are gathered into as few events as will hold them.
void Relay::range(const vm::RangeEvent& event) {
  const Dispatch& dispatch = event.dispatch;
  if (!handlers_.memory || dispatch.instruction()->opcode() == "call")
    return;
  const std::string space = spaceName(event.place.space);
  const auto fits = [&](const MemoryEvent& other) {
    return other.warp.warp == dispatch.warpInBlock(event.warp) && other.space == space &&
           other.access == kindOf(event.access) && other.size == event.size &&
           (other.mask >> event.lane & 1) == 0;
  };
  auto gathered = std::ranges::find_if(ranges_, fits);
  if (gathered == ranges_.end()) {
    gathered = ranges_.insert(gathered, {eventFor(dispatch, event.warp), space,
                                         kindOf(event.access), static_cast<uint32_t>(event.size)});
    gathered->mask = 0;
  }
  gathered->mask |= 1U << event.lane;
  gathered->addresses[event.lane] = event.place.address;
}

void Relay::tellRanges() {
  for (const MemoryEvent& event : std::exchange(ranges_, {}))
    listener_->tell(handlers_.memory, event);
}

void Relay::barrier(const Dispatch& dispatch) {
  if (!handlers_.barrier)
    return;
  using enum vm::BarrierKind;
  const vm::Step& step = dispatch.step();
  for (const unsigned warp : Warps{dispatch.warps()}) {
    BarrierEvent event{eventFor(dispatch, warp)};
    event.waits = step.barrier != Arrive && step.barrier != ClusterArrive;
    if (step.barrier < ClusterArrive)
      event.barrier =
          dispatch.value(step.sources[step.barrier >= Count ? 1 : 0]).at(warp, *Lanes{event.mask});
    listener_->tell(handlers_.barrier, event);
  }
}

} // namespace
} // namespace vgpu::debug

namespace vgpu {

struct Subscription::State {
  State(const Device& device, EventHandlers handlers)
      : device(device), listener(std::make_shared<debug::Listener>(std::move(handlers))) {
    rt::instrumentsOf(device).add(listener);
  }
  State(const State&) = delete;
  ~State() {
    listener->subscribed = false;
    rt::instrumentsOf(device).remove(*listener);
  }

  Device device;
  std::shared_ptr<debug::Listener> listener;
};

Subscription::Subscription(const Device& device, EventHandlers handlers)
    : state_(std::make_unique<State>(device, std::move(handlers))) {}
Subscription::Subscription(Subscription&&) noexcept = default;
Subscription& Subscription::operator=(Subscription&&) noexcept = default;
Subscription::~Subscription() = default;

} // namespace vgpu
