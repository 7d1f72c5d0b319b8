// What the floating-point families share: the basic operations of each type, and their decoders.
#pragma once

#include "vm/isa/operations.h"
#include "vm/numerics/arithmetic.h"

namespace vgpu::vm {

/// For the multiplication inside `div.approx` and `div.full`, which fuses as `mul.f32` does.
const LaneKernel& multiplyF32(bool ftz);
const Contraction& contractionF32(bool ftz);

namespace ops {

/// Lane functions for one type, with or without `.ftz`.
template <class T, bool Ftz> struct FloatLanes {
  static T flushed(T a) { return Ftz ? flush(a) : a; }
  /// The operand that doubles a result. No NaN is seen through it.
  static T twice(T a) {
    if constexpr (ShortFloat<T>)
      return fp::add(a, a);
    else
      return a + a;
  }

  // A sum that is subnormal is exact, so it needs no second look.
  static T add(T a, T b) { return flushed(fp::add(flushed(a), flushed(b))); }
  static T subtract(T a, T b) { return flushed(fp::subtract(flushed(a), flushed(b))); }
  static T negate(T a) { return fp::negate(flushed(a)); }
  static T absolute(T a) { return fp::absolute(flushed(a)); }
  static T minimum(T a, T b) { return fp::minimum(flushed(a), flushed(b)); }
  static T maximum(T a, T b) { return fp::maximum(flushed(a), flushed(b)); }
  static T squareRoot(T a) { return fp::squareRoot(flushed(a)); }
  static T multiply(T a, T b) { return scaling<fp::multiply<T>>(flushed(a), flushed(b)); }
  static T divide(T a, T b) { return scaling<fp::divide<T>>(flushed(a), flushed(b)); }

  template <bool NegateProduct, bool NegateAddend> static T multiplyAdd(T a, T b, T c) {
    a = flushed(NegateProduct ? fp::opposite(a) : a);
    b = flushed(b);
    c = flushed(NegateAddend ? fp::opposite(c) : c);
    if constexpr (Ftz)
      return fp::flushRounded(fp::multiplyAdd(a, b, c), fp::multiplyAdd(twice(a), b, twice(c)));
    else
      return fp::multiplyAdd(a, b, c);
  }

  /// An operation whose result is in proportion to its first operand.
  template <T (*Apply)(T, T)> static T scaling(T a, T b) {
    if constexpr (Ftz)
      return fp::flushRounded(Apply(a, b), Apply(twice(a), b));
    else
      return Apply(a, b);
  }
};

/// The kernels of one type, with or without `.ftz`.
struct FloatKernels {
  const LaneKernel *add, *subtract, *multiply, *negate, *absolute;
  Contraction contraction;
};

/// `Build<lane>::kernel` makes a kernel of a lane function.
template <class Lanes, template <auto> class Build>
constexpr FloatKernels kFloatKernels{Build<Lanes::add>::kernel,
                                     Build<Lanes::subtract>::kernel,
                                     Build<Lanes::multiply>::kernel,
                                     Build<Lanes::negate>::kernel,
                                     Build<Lanes::absolute>::kernel,
                                     {Build<Lanes::template multiplyAdd<false, false>>::kernel,
                                      Build<Lanes::template multiplyAdd<true, false>>::kernel,
                                      Build<Lanes::template multiplyAdd<false, true>>::kernel,
                                      Build<Lanes::template multiplyAdd<true, true>>::kernel}};

template <auto Lane> struct Vectorised {
  static constexpr const LaneKernel* kernel = &vectorised<Lane>;
};

/// The steps of `add`, `sub`, `mul`, `fma`, `mad`, `neg` or `abs`, with any `.sat`.
Pipeline floatArithmetic(const FloatKernels& kernels, const ptx::Instruction& instruction,
                         Emitter& emitter);

/// The modifiers of `min` and `max`.
struct Extreme {
  explicit Extreme(const ptx::Instruction& instruction);
  Extreme() = default;

  // They are masks and not flags, so that a loop over lanes has no branches.
  uint32_t greatest, ftz, keepsNan, xorSign;

  template <class T> T operator()(T a, T b) const {
    // The greatest number is the negative of the least negative.
    const uint32_t flip = kSignBit<T> & greatest, sign = kSignBit<T> & xorSign;
    const auto prepare = [&](T x) {
      const uint32_t bits = (toBits(x) & ~ftz) | toBits(flush(x));
      return fromBits<T>((bits & ~sign) ^ flip);
    };
    const T least = fp::minimum(prepare(a), prepare(b));
    const uint32_t lost = keepsNan & -static_cast<uint32_t>(isNan(a) | isNan(b));
    const uint32_t bits = (toBits(least) ^ flip) | ((toBits(a) ^ toBits(b)) & sign);
    return canonical(fromBits<T>(bits | lost));
  }
};

} // namespace ops
} // namespace vgpu::vm
