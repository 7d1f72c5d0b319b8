// What warps do, told as it happens.
#pragma once

#include "vgpu/vgpu.h"

namespace vgpu {

/// The bits that each lane of a warp holds, padded with zeros.
using LaneValues = std::array<uint64_t, 32>;

struct WarpId {
  std::array<uint32_t, 3> block{};
  uint32_t warp = 0; ///< In its block.

  bool operator==(const WarpId&) const = default;
};

/// An instruction and where it came from.
struct Location {
  std::string function; ///< As in the PTX.
  std::string opcode;   ///< With its modifiers: "ld.global.f32".
  std::string text;     ///< The whole instruction, as written.
  std::string ptxFile;
  uint32_t ptxLine = 0;
  std::string sourceFile; ///< Empty if the PTX has no line information.
  uint32_t sourceLine = 0;
};

struct RegisterValue {
  std::string name; ///< Such as "%r3".
  std::string type; ///< As in PTX but without the dot. A "pred" holds 0 or 1.
  LaneValues lanes{};
  LaneValues upperLanes{}; ///< The upper halves of a "b128".
};

/// The lanes of `mask` have run an instruction. Values in other lanes are 0.
struct Event {
  std::string kernel;
  WarpId warp;
  uint32_t mask = 0;
  Location location;
};

/// Its registers have the types that the instruction gives them.
struct InstructionEvent : Event {
  uint32_t enabled = 0;               ///< The lanes of `mask` that its guard lets through.
  std::vector<RegisterValue> sources; ///< As they were before it.
  std::vector<RegisterValue> results; ///< As they are after it.
};

/// For `bra`.
struct BranchEvent : Event {
  uint32_t taken = 0; ///< The lanes of `mask` that jump.
  uint32_t targetPtxLine = 0;

  bool divergent() const { return taken != 0 && taken != mask; }
};

/// The lanes arrive at a `bar` or `barrier` of their block or cluster.
struct BarrierEvent : Event {
  std::optional<uint32_t> barrier; ///< From 0 to 15. The cluster's has no number.
  bool waits = true;               ///< Otherwise they only arrive.
};

enum class AccessKind : uint8_t { Load, Store, Atomic };

/// If the lanes of one instruction reach several spaces, each space has an event.
struct MemoryEvent : Event {
  std::string space; ///< "global", "shared", "local", "const" or "param"; never generic.
  AccessKind access = AccessKind::Load;
  uint32_t size = 0;      ///< In bytes, for each lane.
  LaneValues addresses{}; ///< Within `space`.
  /// One for each element of a vector: what was loaded or stored, or an atomic's operands. Empty
  /// for instructions that move whole ranges, such as `cp.async` and `ldmatrix`.
  std::vector<LaneValues> values;
  std::vector<LaneValues> previous; ///< What an `atom` found there.
};

/// Those left empty cost nothing. An exception from a handler ends the launch, which throws it.
struct EventHandlers {
  std::function<void(const InstructionEvent&)> instruction;
  std::function<void(const BranchEvent&)> branch;
  std::function<void(const BarrierEvent&)> barrier;
  std::function<void(const MemoryEvent&)> memory;
};

/// While it lives, the handlers hear of every launch that the device starts. They are called one at
/// a time, on the thread that runs the launch. Make and destroy it while the device is idle.
class VGPU_API Subscription {
public:
  Subscription(const Device& device, EventHandlers handlers);
  Subscription(Subscription&&) noexcept;
  Subscription& operator=(Subscription&&) noexcept;
  ~Subscription();

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace vgpu
