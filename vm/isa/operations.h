// What the arithmetic families share: steps that several of them emit, and a way to chain steps.
#pragma once

#include "vm/isa/family.h"

#include <optional>

namespace vgpu::vm::ops {

/// Rounds as the host does. Between f32 and f64, a NaN keeps its sign and the top of its payload.
template <class To, class From> To cast(From value) { return static_cast<To>(value); }

/// A lane kernel with what the engine needs to know of it.
struct Operation {
  Operation(const LaneKernel& kernel, const LaneOptions& options = {})
      : kernel(&kernel), options(options) {}

  const LaneKernel* kernel;
  LaneOptions options;
};

/// Works a value out in steps, each the first source of the next. Only the last writes the result.
class Pipeline {
public:
  Pipeline(Emitter& emitter, Values sources) : emitter_(emitter), sources_(std::move(sources)) {}
  /// Starts from the `count` operands after the result.
  Pipeline(Emitter& emitter, const ptx::Instruction& instruction, unsigned count);

  /// `more` are further sources.
  Pipeline& then(const Operation& operation, const Values& more = {});
  /// With no steps, these give the source itself and a copy of it.
  Value value();
  void into(Value result);
  void into(const ptx::Operand& result) { into(emitter_.value(result)); }

private:
  Emitter& emitter_;
  Values sources_;
  std::optional<Operation> last_;
};

/// An instruction of one step, whose first operand is the result.
void emit(Emitter& emitter, const ptx::Instruction& instruction, const Operation& operation);

Width widthOf(ptx::Type type);
/// From `.rn`, `.rzi` and the like.
std::optional<Rounding> roundingOf(const ptx::Instruction& instruction);

/// `pick` is a template lambda that gives the address of a kernel for a C++ type.
template <class... Types, class Pick> const LaneKernel& forType(ptx::Type type, Pick pick) {
  const LaneKernel* kernel = nullptr;
  withType<Types...>(type, [&]<class T>() { kernel = pick.template operator()<T>(); });
  return *kernel;
}

const LaneKernel& forInteger(ptx::Type type, auto pick) {
  return forType<uint16_t, int16_t, uint32_t, int32_t, uint64_t, int64_t>(type, pick);
}

const LaneKernel& forLongInteger(ptx::Type type, auto pick) {
  return forType<uint32_t, int32_t, uint64_t, int64_t>(type, pick);
}

const LaneKernel& forFloat(ptx::Type type, auto pick) { return forType<float, double>(type, pick); }

/// For operations whose low bits depend neither on the sign nor on the higher bits.
const LaneKernel& forWidth(Width width, auto pick) {
  return *(width == Width::Wide ? pick.template operator()<uint64_t>()
                                : pick.template operator()<uint32_t>());
}

// In integer.cpp.
Operation add(Width width);
/// The low or the high half of a product.
Operation multiply(ptx::Type type, bool high);

// In logic.cpp.
/// `algebra` is And, Or, Xor or Not.
Operation logic(Algebra algebra, Width width);
/// `.and`, `.or` or `.xor` on predicates, if the instruction has one.
std::optional<Operation> combinationOf(const ptx::Instruction& instruction);

// In compare.cpp.
Operation select(Width width);
Operation notEqual(Width width);

// In convert_integer.cpp.
/// From an integer of 8 or 16 bits to 32.
Operation extend(ptx::Type type);
/// The type of 32 or 64 bits that holds the type's values.
ptx::Type promoted(ptx::Type type);

// In convert_float.cpp.
/// From an f16 or a bf16, or from the low or the high half of a pair.
Operation toF32(ptx::Type type, bool high = false);
/// An f32's subnormals become zeros and its NaNs canonical.
Operation flushF32();
/// To an f32 or f64 that is an integer.
Operation roundToIntegral(ptx::Type type, Rounding rounding);

// In floating.cpp and half.cpp.
/// `.sat`, for any floating-point type that has it.
Operation saturate(ptx::Type type);
Operation saturateF16();
/// `.relu`, for f16, bf16 and their pairs.
Operation rectify(ptx::Type type);

inline bool isBFloat(ptx::Type type) {
  return type == ptx::Type::BF16 || type == ptx::Type::BF16x2;
}
inline bool isPair(ptx::Type type) { return type == ptx::Type::F16x2 || type == ptx::Type::BF16x2; }
inline bool isShortFloat(ptx::Type type) {
  return type == ptx::Type::F16 || type == ptx::Type::BF16 || isPair(type);
}

} // namespace vgpu::vm::ops
