// A checked PTX function: names are resolved, literals are bits, and each instruction has its form.
#pragma once

#include "frontend/diagnostic.h"
#include "frontend/types.h"

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vgpu::ptx {

/// A `.loc`: `file` is a key of the module's `.file` table. Line 0 means none.
struct SourceLine {
  uint32_t file = 0, line = 0, column = 0;
};

// clang-format off
enum class Special : uint8_t {
  // These have the components x, y, z and w.
  Tid, Ntid, Ctaid, Nctaid, Clusterid, Nclusterid, ClusterCtaid, ClusterNctaid,
  // These are numbered.
  Envreg, Pm,
  Laneid, Warpid, Nwarpid, Smid, Nsmid, Gridid, IsExplicitCluster, ClusterCtarank, ClusterNctarank,
  LanemaskEq, LanemaskLe, LanemaskLt, LanemaskGe, LanemaskGt,
  Clock, ClockHi, Clock64, Globaltimer, GlobaltimerLo, GlobaltimerHi,
  TotalSmemSize, AggrSmemSize, DynamicSmemSize, ReservedSmemOffsetBegin, ReservedSmemOffsetEnd,
  ReservedSmemOffsetCap, ReservedSmemOffset, CurrentGraphExec,
};
// clang-format on

struct Operand {
  enum class Kind : uint8_t {
    Absent,         ///< An optional operand that was left out.
    Sink,           ///< `_`
    Register,       ///< `index` is into Function::registers.
    Immediate,      ///< `value` holds the bits, already of `type`.
    Special,        ///< `index` is a ptx::Special, `value` its component or number.
    Variable,       ///< The address of Function::variables[index] in its own space, plus `value`.
    ModuleVariable, ///< The same for Module::variables()[index].
    Function,       ///< `index` is into Module::functions().
    Label,          ///< `index` is into Function::body, and may be its size.
    List,           ///< `{a, b}`, a vector register, a call's `(a, b)`, or `.branchtargets`.
    Address,        ///< `[base + value]`: `elements` has the base, then whatever follows a comma.
  };

  Kind kind = Kind::Absent;
  Type type = Type::B32; ///< As the form sees it (of one element); a register may be wider.
  bool written = false;  ///< The instruction writes it.
  bool negated = false;  ///< `!p`, or `-a` in `vmad`.
  uint32_t index = 0;
  uint64_t value = 0;
  std::string selector; ///< Of a video operand, such as "b3210".
  std::vector<Operand> elements;
  Range range;

  bool present() const { return kind != Kind::Absent; }
};

struct Instruction {
  static constexpr uint32_t kUnsupported = UINT32_MAX;

  /// Its index in the FormTable, or kUnsupported for valid PTX that has no form.
  uint32_t form = kUnsupported;
  std::string name;        ///< As written: "ld.global.v2.f32".
  std::vector<Type> types; ///< The modifiers that name types, in order.
  Operand guard;           ///< Absent, or a predicate.
  /// One for each operand of the form, so an index means the same whatever was left out.
  /// `d|p` counts as two. `call` has its results (a List), its target and its arguments (a List).
  std::vector<Operand> operands;
  Range range;
  SourceLine source;
  std::string obstacle; ///< With kUnsupported, a phrase such as "needs sm_100 or later".

  std::string_view opcode() const;
  std::vector<std::string_view> modifiers() const; ///< Without their dots.
  bool has(std::string_view modifier) const;
  /// The position in `choices` of the first of them that is a modifier, if any is.
  std::optional<unsigned> which(std::initializer_list<std::string_view> choices) const;
  Type type(unsigned position = 0) const { return types.at(position); }
  /// The first state space among the modifiers, or Generic.
  Space space() const;
  /// From `.v2`, `.v4` or `.v8`; otherwise 1.
  unsigned vectorLength() const;
};

/// A scalar register. Only those in use are listed, and a vector register is several.
struct Register {
  std::string name;
  Type type = Type::B32;
};

/// An address inside a variable's initial bytes.
struct Relocation {
  uint64_t offset = 0;
  Operand target;       ///< A ModuleVariable or a Function.
  bool generic = false; ///< Written as `generic(name)`.
  uint8_t bytes = 8;    ///< With `firstByte`, the part of the address that is stored.
  uint8_t firstByte = 0;
};

enum class Linkage : uint8_t { Internal, Visible, Weak, Common, Extern };

struct Variable {
  std::string name;
  Space space = Space::Global;
  Type type = Type::B8;
  uint64_t size = 0; ///< In bytes. An `.extern .shared` array, the dynamic memory, has 0.
  uint32_t alignment = 1;
  Linkage linkage = Linkage::Internal;
  bool managed = false;
  std::vector<uint8_t> initial; ///< May be shorter than `size`; the rest is zero.
  std::vector<Relocation> relocations;
  Range range;
};

using Extent = std::array<uint32_t, 3>;

struct Function {
  std::string name;
  bool kernel = false;
  std::vector<Register> registers;
  /// Its `.param`, `.local` and `.shared` variables, from every scope. A `.global` or `.const`
  /// variable that a function declares belongs to the module.
  std::vector<Variable> variables;
  /// Each is a Variable in the parameter space, or a Register.
  std::vector<Operand> parameters, results;
  std::vector<Instruction> body;

  std::optional<Extent> maxThreads, requiredThreads, requiredCluster;
  std::optional<uint32_t> maxRegisters, minBlocksPerSm, maxClusterRank;
  bool explicitCluster = false;
  bool debug = false; ///< Its text had `.target ..., debug`.
  Range range;        ///< Of its name.
};

} // namespace vgpu::ptx
