// What an instruction's decoder uses to say what the instruction does, as one or more steps.
#pragma once

#include "frontend/ir.h"
#include "vm/lanes.h"
#include "vm/warp.h"

#include <functional>
#include <optional>
#include <vector>

namespace vgpu::vm {

/// A register or a constant of the kernel being compiled.
struct Value {
  uint32_t id = UINT32_MAX;
  explicit operator bool() const { return id != UINT32_MAX; }
  bool operator==(const Value&) const = default;
};
using Values = std::vector<Value>;

enum class Rounding : uint8_t { Nearest, Zero, Down, Up };

/// What the engine may assume of a lane step. With it, addresses and loop counters are worked out
/// once for a block and not once for each thread. The integer ones hold for 32 and 64 bits only.
// clang-format off
enum class Algebra : uint8_t {
  None,
  Move,                         ///< a
  Add, Subtract, Multiply,      ///< a op b, wrapping
  MultiplyAdd,                  ///< a * b + c, wrapping
  And, Or, Xor, Not,            ///< Also of predicates.
  ShiftLeft, ShiftRight, ShiftRightSigned,  ///< With the count clamped.
  MultiplyWide, MultiplyWideSigned,         ///< 32 bits by 32 into 64.
  Extend, ExtendSigned, Truncate,           ///< Between 32 and 64 bits.
  Equal, NotEqual, Less, LessEqual, LessSigned, LessEqualSigned,
  Minimum, Maximum, MinimumSigned, MaximumSigned,
  Divide, Remainder, DivideSigned, RemainderSigned,
  Select,                       ///< c ? a : b, of any type.
  FloatMultiply, FloatAdd, FloatSubtract, FloatNegate,  ///< See Contraction.
};
// clang-format on

/// Lets a FloatMultiply fuse with the FloatAdd or FloatSubtract steps that use it, as in ptxas.
/// Steps fuse when they point to the same Contraction, so there is one for each type and `.ftz`.
struct Contraction {
  const LaneKernel* multiplyAdd;             ///< a * b + c
  const LaneKernel* negatedMultiplyAdd;      ///< -(a * b) + c
  const LaneKernel* multiplySubtract;        ///< a * b - c
  const LaneKernel* negatedMultiplySubtract; ///< -(a * b) - c
};

struct LaneOptions {
  Mode mode;
  Algebra algebra = Algebra::None;
  /// The host's rounding mode while the kernel runs.
  Rounding rounding = Rounding::Nearest;
  const Contraction* contraction = nullptr;
};

using WarpFunction = std::function<void(Warp&)>;

struct WarpOptions {
  /// A 32-bit member mask. The step waits for its lanes, also at another instruction of the same
  /// name, and runs once for each distinct mask; Warp::mask() is then the members that still live.
  Value members;
  /// Other blocks could tell when it ran, as with `printf`. Such steps run in one fixed order.
  bool ordered = false;
};

/// `base + offset` in a state space. The base has 32 or 64 bits.
struct Address {
  ptx::Space space;
  Value base;
  int64_t offset = 0;
};

enum class Strength : uint8_t {
  Weak,
  Uncached, ///< `.cg`: strong in a kernel that has a fence.
  Strong,   ///< Volatile, relaxed, acquire or release: another thread may be meant to see it.
};

/// What each thread moves: `count` elements, aligned to their total size of at most 16 bytes.
/// Elements under 4 bytes come singly, and are extended with zeros.
struct Transfer {
  uint8_t bytes = 4; ///< Of an element: 1, 2, 4 or 8.
  uint8_t count = 1;
  Strength strength = Strength::Weak;

  unsigned size() const { return bytes * count; }
};

struct AtomicOperation {
  /// The new value in memory, from the old one and the operands.
  using Update = uint64_t (*)(uint64_t old, uint64_t b, uint64_t c);
  Update global, shared;
  bool commutes = false;   ///< Memory ends the same in any order of such operations.
  bool integerAdd = false; ///< The host has an instruction for it.
};

// clang-format off
enum class BarrierKind : uint8_t {
  Sync, Arrive,         ///< Sources: the barrier's number and, if there is one, the thread count.
  Count, All, Any,      ///< `bar.red`: the predicate comes before those sources.
  ClusterArrive, ClusterWait,
};
// clang-format on

/// The steps of an instruction all run under its guard. A result's register may also be a source,
/// so only the last step that reads the sources may write it: use temporaries before that.
class Emitter {
public:
  virtual ~Emitter() = default;

  /// A scalar operand: a register, literal, special register or symbol, with any `!` applied.
  /// A sink or an absent result gives a temporary. An Address gives its sum, in 64 bits.
  virtual Value value(const ptx::Operand& operand) = 0;
  /// Each element of a list, or the one scalar. A 128-bit register is two values, low first.
  virtual Values values(const ptx::Operand& operand) = 0;
  /// The bits of a literal, or of a register whose only write is a `mov` of one.
  virtual std::optional<uint64_t> literal(const ptx::Operand& operand) = 0;
  virtual Value constant(Width width, uint64_t bits) = 0;
  virtual Value temporary(Width width) = 0;
  /// The predicate that `add.cc` writes and `addc` reads.
  virtual Value carry() = 0;
  virtual Width widthOf(Value value) const = 0;

  /// result = kernel(sources). A register of another width than the kernel's is cut or extended.
  virtual void lanes(const LaneKernel& kernel, Value result, const Values& sources,
                     const LaneOptions& options = {}) = 0;
  /// Copies, cutting or zero-extending.
  virtual void move(Value result, Value source) = 0;
  /// A step that is called for each warp. It may keep no state of its own: workers share it.
  virtual void warps(WarpFunction function, const Values& results, const Values& sources,
                     const WarpOptions& options = {}) = 0;
  /// The kernels that use this instruction cannot run. `what` completes "vgpu does not support".
  [[noreturn]] virtual void unsupported(const std::string& what) = 0;

  /// An Address operand, for an instruction that names `space`.
  virtual Address address(const ptx::Operand& operand, ptx::Space space) = 0;
  /// The generic address at which a space starts.
  virtual Value windowOf(ptx::Space space) = 0;
  virtual uint64_t constantBytes() const = 0;
  virtual void load(const Transfer& transfer, const Address& from, const Values& results) = 0;
  virtual void store(const Transfer& transfer, const Address& to, const Values& sources) = 0;
  /// `operation` must outlive the kernel. `result` may be empty.
  virtual void atomic(const AtomicOperation& operation, unsigned bytes, const Address& at,
                      Value result, const Values& operands) = 0;
  virtual void fence() = 0;
  virtual void barrier(BarrierKind kind, Value result, const Values& sources) = 0;

  /// These end their instruction.
  virtual void branch(const ptx::Operand& label) = 0;
  virtual void branchByIndex(Value index, const ptx::Operand& labels) = 0;
  virtual void call(const ptx::Instruction& instruction) = 0;
  virtual void leaveFunction() = 0;
  virtual void exitThread() = 0;

  /// The local address at which the thread's stack ends, in 64 bits and a multiple of 16.
  virtual Value stackTop() = 0;
  virtual void setStackTop(Value top) = 0;

  /// The usual case: the first operand is the result, and those present after it are the sources.
  void lanes(const LaneKernel& kernel, const ptx::Instruction& instruction,
             const LaneOptions& options = {});
  /// The same into a new temporary, which it returns.
  Value compute(const LaneKernel& kernel, const Values& sources, const LaneOptions& options = {});
};

} // namespace vgpu::vm
