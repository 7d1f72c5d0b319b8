// A kernel and the functions that it calls, as one list of steps over numbered slots.
#pragma once

#include "vm/emitter.h"

#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace vgpu::vm {

enum class StepKind : uint8_t {
  Lanes,
  Mark, ///< Starts an instruction, for observers.
  /// These two do the work of the `covered` steps after them, when they can.
  Chain,  ///< Of lane steps.
  Gather, ///< Of loads, with any steps that take them from an index, which `offset` then scales.
  Warps,
  Special,
  SharedOrigin, ///< The shared address of the block's static memory, or its dynamic if `offset`
                ///< is 1.
  Recognise,    ///< Looks for a pattern in the lanes of its result.
  Load,         ///< The first source of these three is the address.
  Store,
  Atomic,
  Barrier,
  BarrierResult,
  Reserve, ///< Makes local memory reach the source plus `offset`.
  // The rest end a basic block. In a Program, Jump and Exit may have guards and there is no
  // Branch, Call or Return.
  Jump,
  Branch, ///< To the first successor if the source is true, and otherwise to the second.
  Switch, ///< To the successor whose key is the source.
  Call,
  Return,
  Exit,
};

struct WarpStep {
  WarpFunction function;
  bool collective = false; ///< The last source is the member mask.
  bool ordered = false;
};

struct Step {
  StepKind kind = StepKind::Lanes;
  Values results, sources;
  Value guard;
  bool guardNegated = false;
  bool partial = false; ///< Where the guard is false, the results' old values still matter.
  const ptx::Instruction* origin = nullptr;

  const LaneKernel* kernel = nullptr;
  LaneOptions options;
  std::shared_ptr<const WarpStep> warps;

  ptx::Space space = ptx::Space::Generic;
  Transfer transfer;
  int64_t offset = 0; ///< Also a special register's component.
  /// A compiler may widen a vector load past the end of an array, and never read the last elements.
  uint8_t unusedBytes = 0;
  bool viewable = false; ///< Memory cannot change while the load's result is in use.
  const AtomicOperation* atomic = nullptr;

  ptx::Special special = ptx::Special::Tid;
  BarrierKind barrier = BarrierKind::Sync;
  uint32_t covered = 0;
  uint32_t callee = 0;
  std::vector<uint32_t> targets; ///< Basic blocks; in a Program, steps.
  std::vector<uint64_t> keys;    ///< In rising order.

  /// In a Program: the Slot::keep bits of what a thread needs if it waits before this step.
  uint64_t live = 0;
  /// In a Program: a bit for each of a lane step's sources that nothing needs after it.
  uint8_t lastUses = 0;

  bool is(Algebra algebra) const { return kind == StepKind::Lanes && options.algebra == algebra; }
  bool hasPatternRule() const {
    return kind == StepKind::Lanes && options.algebra != Algebra::None &&
           options.algebra < Algebra::FloatMultiply;
  }
  Access access() const {
    return kind == StepKind::Load    ? Access::Read
           : kind == StepKind::Store ? Access::Write
                                     : Access::Update;
  }
  /// Those that must be in bounds. The others share their aligned 16 bytes, so the host can read
  /// them.
  unsigned neededBytes() const { return transfer.size() - unusedBytes; }
  bool accessesMemory() const { return kind >= StepKind::Load && kind <= StepKind::Atomic; }
};

/// Storage for a register of every thread. Registers whose lives do not overlap share one.
struct Slot {
  Width width = Width::Narrow;
  /// One bit, which slots may share, if threads can wait while they need this slot. Otherwise 0,
  /// and a write never has to spare the lanes that are elsewhere.
  uint64_t keep = 0;
  uint64_t initial = 0; ///< The value of a constant.
};

/// How much of the order in which threads run can show in the results.
enum class Order : uint8_t { Hidden, WithinBlocks, BetweenBlocks };

struct SharedArray {
  std::string name;
  int64_t offset;
  uint64_t size;
};

/// Where a function keeps its variables, for a debugger.
struct FrameLayout {
  Value base;          ///< Holds the frame's local address.
  uint64_t stride = 0; ///< From there to the frame of a callee, unless `alloca` has added to it.
  /// As in ptx::Function::variables. The shared ones have no base.
  std::vector<Address> variables;
};

struct Code;

struct Program {
  /// A prologue, which works out what all blocks share, comes first and ends with an Exit.
  std::vector<Step> steps;
  uint32_t entry = 0;
  std::vector<Slot> slots;
  std::vector<uint32_t> cleared; ///< Slots that a thread may read before it writes them.

  /// In a Build::Inspectable: for each function, the slots of each of its registers.
  std::map<const ptx::Function*, std::vector<Values>> registerSlots;
  std::map<const ptx::Function*, FrameLayout> frames;

  std::vector<SharedArray> sharedArrays; ///< In rising order, for messages.
  uint32_t staticSharedBytes = 0;        ///< Up to where the dynamic memory starts.
  uint32_t frameBytes = 0;               ///< The end of the kernel's own frame in local memory.
  uint64_t allFramesBytes = 0;           ///< Enough for any chain of calls without recursion.
  Order order = Order::Hidden;
  bool readsClock = false;
  bool ignoresWarps = false; ///< Nothing in it depends on which threads share a warp.
  /// Each thread's bytes of the registers that are likely to be held lane by lane.
  uint32_t varyingBytes = 0;
  /// Addresses and branches keep their patterns when neighbouring blocks issue together.
  bool suitsGangs = true;

  /// The engine's form of it for each target, made on first use.
  mutable std::array<std::pair<std::once_flag, std::shared_ptr<const Code>>, kTargetCount> bound;
};

/// Local memory starts here, so that a null pointer is out of bounds.
constexpr uint32_t kLocalBase = 16;

} // namespace vgpu::vm
