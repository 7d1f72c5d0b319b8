// Events, and the values that they carry.
#include "vgpu/events.h"

#include "python/core/bindings.h"

namespace vgpu::python {
namespace {

using Lanes = nb::ndarray<nb::numpy, const uint64_t, nb::shape<32>>;
using LaneRows = nb::ndarray<nb::numpy, const uint64_t, nb::shape<-1, 32>>;

constexpr size_t kLanes = std::tuple_size_v<LaneValues>;

Lanes viewOf(const LaneValues& lanes) { return {lanes.data(), {kLanes}}; }

LaneRows viewOf(const std::vector<LaneValues>& rows) {
  return {rows.empty() ? nullptr : rows.front().data(), {rows.size(), kLanes}};
}

/// A read-only array over a member, which keeps its owner alive.
template <class Struct, class Member> auto arrayOf(Member Struct::* member) {
  return [member](const Struct& owner) { return viewOf(owner.*member); };
}

nb::object typedValues(const RegisterValue& value) {
  return nb::module_::import_("vgpu._types").attr("lane_values")(viewOf(value.lanes), value.type);
}

/// Python gets copies, since it may keep an event for longer than the call.
template <class Kind> using Handler = std::optional<std::function<nb::object(Kind)>>;

template <class Kind> std::function<void(const Kind&)> orNone(const Handler<Kind>& handler) {
  if (!handler)
    return nullptr;
  // What the handler returns is a Python object, and dropping it needs the lock too.
  return [call = *handler](const Kind& event) {
    const nb::gil_scoped_acquire locked;
    call(event);
  };
}

void bindPlaces(nb::module_& module) {
  bindRecord<WarpId>(module, "WarpId", "A warp. A plain number stands for that warp of block 0.")
      .def(
          "__init__",
          [](WarpId* id, uint32_t warp, const Triple& block) {
            const auto [x, y, z] = block;
            new (id) WarpId{{x, y, z}, warp};
          },
          "warp"_a = 0, "block"_a = Triple{})
      .def_prop_ro("block", [](const WarpId& id) { return tripleOf(id.block); })
      .def_ro("warp", &WarpId::warp, "In its block.")
      .def(
          "__eq__", [](const WarpId& a, const WarpId& b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__",
           [](const WarpId& id) { return nb::hash(nb::make_tuple(tripleOf(id.block), id.warp)); });

  bindRecord<Location>(module, "Location", "An instruction and where it came from.")
      .def_ro("function", &Location::function)
      .def_ro("opcode", &Location::opcode, "With its modifiers: 'ld.global.f32'.")
      .def_ro("text", &Location::text, "The whole instruction, as written.")
      .def_ro("ptx_file", &Location::ptxFile)
      .def_ro("ptx_line", &Location::ptxLine)
      .def_ro("source_file", &Location::sourceFile, "Empty if the PTX has no line information.")
      .def_ro("source_line", &Location::sourceLine);

  bindRecord<RegisterValue>(module, "RegisterValue", "A register, across the 32 lanes of a warp.")
      .def_ro("name", &RegisterValue::name)
      .def_ro("type", &RegisterValue::type, "As in PTX but without the dot.")
      .def_prop_ro("values", typedValues, "In that type, or as bits if NumPy lacks it.",
                   nb::sig("def values(self) -> numpy.typing.NDArray[typing.Any]"))
      .def_prop_ro("bits", arrayOf(&RegisterValue::lanes))
      .def_prop_ro("upper_bits", arrayOf(&RegisterValue::upperLanes), "Of a 'b128'.");
}

void bindKinds(nb::module_& module) {
  bindRecord<Event>(module, "Event", "The lanes of `mask` have run an instruction.")
      .def_ro("kernel", &Event::kernel)
      .def_ro("warp", &Event::warp)
      .def_ro("mask", &Event::mask)
      .def_ro("location", &Event::location);

  bindRecord<InstructionEvent, Event>(module, "InstructionEvent", "For any instruction.")
      .def_ro("enabled", &InstructionEvent::enabled, "The lanes that its guard lets through.")
      .def_ro("sources", &InstructionEvent::sources, "As they were before it.")
      .def_ro("results", &InstructionEvent::results, "As they are after it.");

  bindRecord<BranchEvent, Event>(module, "BranchEvent", "For `bra`.")
      .def_ro("taken", &BranchEvent::taken, "The lanes that jump.")
      .def_ro("target_ptx_line", &BranchEvent::targetPtxLine)
      .def_prop_ro("divergent", &BranchEvent::divergent);

  bindRecord<BarrierEvent, Event>(module, "BarrierEvent", "For a block's or a cluster's barrier.")
      .def_ro("barrier", &BarrierEvent::barrier, "From 0 to 15. The cluster's has no number.")
      .def_ro("waits", &BarrierEvent::waits, "Otherwise the lanes only arrive.");

  nb::enum_<AccessKind>(module, "AccessKind")
      .value("LOAD", AccessKind::Load)
      .value("STORE", AccessKind::Store)
      .value("ATOMIC", AccessKind::Atomic);

  bindRecord<MemoryEvent, Event>(module, "MemoryEvent", "For each space that an access reaches.")
      .def_ro("space", &MemoryEvent::space, "'global', 'shared', 'local', 'const' or 'param'.")
      .def_ro("access", &MemoryEvent::access)
      .def_ro("size", &MemoryEvent::size, "In bytes, for each lane.")
      .def_prop_ro("addresses", arrayOf(&MemoryEvent::addresses), "Within the space.")
      .def_prop_ro("values", arrayOf(&MemoryEvent::values),
                   "Bits, in a row for each element of a vector or operand of an atomic.")
      .def_prop_ro("previous", arrayOf(&MemoryEvent::previous), "What an `atom` found there.");
}

} // namespace

void bindEvents(nb::module_& module) {
  bindPlaces(module);
  bindKinds(module);
  nb::class_<Subscription>(module, "Subscription")
      .def(
          "__init__",
          [](Subscription* subscription, const Device& device,
             const Handler<InstructionEvent>& instruction, const Handler<BranchEvent>& branch,
             const Handler<BarrierEvent>& barrier, const Handler<MemoryEvent>& memory) {
            new (subscription) Subscription(
                device, {orNone(instruction), orNone(branch), orNone(barrier), orNone(memory)});
          },
          "device"_a, "instruction"_a.none(), "branch"_a.none(), "barrier"_a.none(),
          "memory"_a.none());
}

} // namespace vgpu::python
