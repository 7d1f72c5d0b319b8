// Rounding to any narrower format in any direction, in integer arithmetic.
#pragma once

#include "vm/emitter.h"
#include "vm/numerics/formats.h"
#include "vm/numerics/integers.h"

namespace vgpu::vm {

/// A conversion with its modifiers. It works with masks, so a lane loop can have it as its mode and
/// still become vector code.
struct Narrowing {
  FloatFormat format;
  Rounding rounding;
  bool relu = false;   ///< A negative number gives +0.
  bool finite = false; ///< The greatest number stands in for an infinity.

  /// A NaN gives the canonical one.
  template <std::floating_point T> uint32_t operator()(T value) const {
    using integer::maximum, integer::minimum;
    using Word = WordOf<T>;
    using Signed = std::make_signed_t<Word>;
    constexpr FloatFormat from = kFormatOf<T>;
    const auto maskIf = [](bool condition) { return Word{0} - condition; };

    const Word size = magnitudeOf(value), negative = maskIf(signOf(value) != 0);
    const Word nearest = maskIf(rounding == Rounding::Nearest);
    const Word outward = (negative & maskIf(rounding == Rounding::Down)) |
                         (~negative & maskIf(rounding == Rounding::Up));

    // Exponent fields less one, for the leading digit adds that, as does a carry out of the
    // fraction.
    const Signed oldField = maximum<Signed>(size >> from.fractionBits, 1) - 1;
    const Signed field = oldField - from.bias() + format.bias();
    const Word digits = size - (static_cast<Word>(oldField) << from.fractionBits);
    const Word dropped =
        minimum<Signed>(from.fractionBits - format.fractionBits + maximum<Signed>(-field, 0),
                        from.fractionBits + 2);
    const Word rest = (Word{1} << dropped) - 1;
    const Word increment = (nearest & (rest / 2 + (digits >> dropped & 1))) | (outward & rest);
    const Word rounded = (static_cast<Word>(maximum<Signed>(field, 0)) << format.fractionBits) +
                         ((digits + increment) >> dropped);

    const Word infinite = (nearest | outward | maskIf(size == Word{from.infinity()})) &
                          maskIf(format.hasInfinity & !finite);
    const Word limit = static_cast<Word>(format.greatestFinite()) + (infinite & 1);
    const Word bits = (minimum(rounded, limit) | (negative & static_cast<Word>(format.sign()))) &
                      ~(negative & maskIf(relu));
    return isNan(value) ? static_cast<Word>(format.canonicalNan()) : bits;
  }
};

} // namespace vgpu::vm
