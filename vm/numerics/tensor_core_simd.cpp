// The tensor cores' operations across the lanes of a tile. Highway compiles this file once for each
// target. Four lanes share a row, so a factor of A is a broadcast within a 128-bit block, and the
// factors of B are one block, repeated.
#include "vm/numerics/formats.h"
#include "vm/numerics/tensor_core.h"

#include <algorithm>
#include <cmath>

#ifdef __x86_64__
#define HWY_DISABLED_TARGETS (~(HWY_SSE2 | HWY_AVX2 | HWY_AVX3 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_COMPILE_ONLY_STATIC
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vm/numerics/tensor_core_simd.cpp"
#include <hwy/foreach_target.h> // must precede highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace vgpu::vm::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using ptx::Type;

using FloatTag = hn::CappedTag<float, kTileWords>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
constexpr FloatTag kFloats;
constexpr IntTag kInts;

HWY_INLINE Ints all(int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Ints bitsOf(Floats values) { return hn::BitCast(kInts, values); }
HWY_INLINE Floats floatsOf(Ints bits) { return hn::BitCast(kFloats, bits); }

HWY_INLINE Floats powerOfTwo(Ints exponent) {
  return floatsOf(hn::ShiftLeft<23>(hn::Add(exponent, all(kF32.bias()))));
}

HWY_INLINE Ints exponentsOf(Floats values, int least) {
  const Ints magnitude = hn::And(bitsOf(values), all(INT32_MAX));
  const Ints exponent = hn::Sub(hn::ShiftRight<23>(magnitude), all(kF32.bias()));
  const Ints finite =
      hn::IfThenElse(hn::Eq(magnitude, all(0)), all(Panel::kZero), hn::Max(exponent, all(least)));
  return hn::IfThenElse(hn::Gt(exponent, all(kF32.bias())), all(Panel::kNotFinite), finite);
}

/// The f16 in the high half of each lane.
HWY_INLINE Floats fromHalves(Ints words) {
  const hn::Rebind<uint16_t, FloatTag> shorts;
  const hn::Rebind<hwy::float16_t, FloatTag> halves;
  const auto low = hn::ShiftRight<16>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), words));
  const Floats values = hn::PromoteTo(kFloats, hn::BitCast(halves, hn::TruncateTo(shorts, low)));
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return values;
#else
  // Where Highway emulates the conversion, it takes the greatest exponent for a number's.
  const auto special = hn::Eq(hn::And(words, all(0x7c00 << 16)), all(0x7c00 << 16));
  return floatsOf(hn::Or(bitsOf(values), hn::IfThenElseZero(special, all(kF32.infinity()))));
#endif
}

/// The value of the element at the top of each lane. The bits below it are zero.
HWY_INLINE Floats decode(Type type, int width, Ints top) {
  switch (type) {
  case Type::F16:
  case Type::E5M2:
    return fromHalves(top);
  case Type::BF16:
    return floatsOf(top);
  case Type::TF32:
    return floatsOf(hn::And(top, all(-(1 << kTF32Padding))));
  case Type::E4M3: {
    // With one more exponent bit it is an f16, whose bias is greater by 8.
    const Ints half = hn::And(hn::ShiftRight<1>(top), all(~(1 << 30)));
    const Ints number = bitsOf(hn::Mul(fromHalves(half), hn::Set(kFloats, 0x1p8F)));
    const auto nan = hn::Eq(hn::And(top, all(INT32_MAX)), all(0x7f << 24));
    return floatsOf(hn::IfThenElse(nan, all(kF32.canonicalNan()), number));
  }
  case Type::S4:
  case Type::S8:
    return hn::ConvertTo(kFloats, hn::ShiftRightSame(top, 32 - width));
  default:
    return hn::ConvertTo(kFloats,
                         hn::And(hn::ShiftRightSame(top, 32 - width), all((1 << width) - 1)));
  }
}

HWY_INLINE void unpackTile(Type type, int width, int least, Tile tile, Panel::Plane* plane,
                           size_t step) {
  const Ints topMask = all(static_cast<int32_t>(~0U << (32 - width)));
  for (int below = 32 - width; below >= 0; below -= width, plane += step)
    for (size_t lane = 0; lane < kTileWords; lane += hn::Lanes(kInts)) {
      const Ints words = hn::LoadU(kInts, reinterpret_cast<const int32_t*>(tile) + lane);
      const Floats values = decode(type, width, hn::And(hn::ShiftLeftSame(words, below), topMask));
      hn::Store(values, kFloats, &plane->values[lane]);
      hn::Store(exponentsOf(values, least), kInts, &plane->exponents[lane]);
    }
}

void unpack(Type type, int least, Panel::Side side, std::span<const Tile> tiles, Panel& panel) {
  const int width = static_cast<int>(elementBits(type));
  for (size_t index = 0; index < tiles.size(); ++index) {
    Tile tile = tiles[index];
    alignas(64) std::array<uint32_t, kTileWords> arranged;
    if (side == Panel::Side::Right) {
#pragma GCC unroll 32
      for (unsigned word = 0; word < kTileWords; ++word)
        arranged[Panel::slot(Panel::Side::Right, word / kTileRowWords, word % kTileRowWords)] =
            tile[word];
      tile = arranged.data();
    }
    // The commonest types get loops of their own.
    Panel::Plane* first = &panel.planes[index];
    if (type == Type::F16)
      unpackTile(Type::F16, 16, least, tile, first, tiles.size());
    else if (type == Type::BF16)
      unpackTile(Type::BF16, 16, least, tile, first, tiles.size());
    else
      unpackTile(type, width, least, tile, first, tiles.size());
  }
}

/// Calls `use(a, even, odd)` with each factor of these lanes' rows, and the factors that it meets
/// in their two columns. `field` picks the values or the exponents.
template <class Tag, class Field, class Use>
HWY_INLINE void forEachFactor(Tag tag, Planes a, Planes b, Field field, size_t lane, Use use) {
  for (size_t plane = 0; plane < a.size(); ++plane) {
    const auto left = hn::Load(tag, &(a[plane].*field)[lane]);
    const auto* right = (b[plane].*field).data();
    use(hn::Broadcast<0>(left), hn::LoadDup128(tag, right), hn::LoadDup128(tag, right + 4));
    use(hn::Broadcast<1>(left), hn::LoadDup128(tag, right + 8), hn::LoadDup128(tag, right + 12));
    use(hn::Broadcast<2>(left), hn::LoadDup128(tag, right + 16), hn::LoadDup128(tag, right + 20));
    use(hn::Broadcast<3>(left), hn::LoadDup128(tag, right + 24), hn::LoadDup128(tag, right + 28));
  }
}

/// Rounds to the nearest f16, as an f32. Adding a power of two pushes the excess bits out.
HWY_INLINE Floats roundToHalf(Floats values) {
  const Floats size = hn::Min(hn::Abs(values), hn::Set(kFloats, 0x1p16F));
  const Floats binade = floatsOf(hn::And(bitsOf(size), all(kF32.infinity())));
  const Floats pusher =
      hn::Mul(hn::Max(binade, hn::Set(kFloats, 0x1p-14F)), hn::Set(kFloats, 0x1p13F));
  const Floats rounded = hn::Sub(hn::Add(size, pusher), pusher);
  const auto overflows = hn::Ge(rounded, hn::Set(kFloats, 0x1p16F));
  const Floats result = hn::IfThenElse(overflows, hn::Inf(kFloats), rounded);
  return hn::Add(hn::CopySignToAbs(result, values), hn::Zero(kFloats)); // never -0
}

/// A vector of sums on their way. Lanes whose terms an f32 or an int32_t cannot hold are left to
/// accumulateOne.
struct Sums {
  /// With a largest exponent in this range, every term that counts is a normal f32.
  static constexpr int kLeastTop = -100, kGreatestTop = 120;

  Floats addends, scale;
  Ints top, units;

  HWY_INLINE Sums(const float* from, Accumulation how)
      : addends(hn::LoadU(kFloats, from)), scale(addends),
        top(exponentsOf(addends, leastExponent(how))), units(all(0)) {}

  HWY_INLINE Ints alignment(Accumulation how) const {
    return hn::Max(top, all(std::max(kLeastTop, leastAlignment(how))));
  }
  HWY_INLINE void align(Accumulation how) {
    scale = powerOfTwo(hn::Sub(all(how.fractionBits), alignment(how)));
  }
  HWY_INLINE void add(Floats term) {
    units = hn::Add(units, hn::ConvertInRangeTo(kInts, hn::Mul(term, scale)));
  }

  /// Stores the sums, but leaves the addend in the lanes that it returns.
  HWY_INLINE uint64_t finish(Accumulation how, float* to) {
    const auto tiny = hn::And(hn::Lt(top, all(kLeastTop)), hn::Gt(top, all(Panel::kZero / 2)));
    const auto crowded = hn::Gt(hn::Abs(units), all(INT32_MAX - (1 << 26)));
    const auto hard = hn::Or(hn::Or(tiny, crowded), hn::Gt(top, all(kGreatestTop)));
    add(addends);

    // With its rounding bit cleared, the conversion truncates.
    const Ints size = hn::Abs(units);
    const Floats truncated = hn::ConvertTo(kFloats, hn::AndNot(hn::ShiftRight<24>(size), size));
    Ints bits = hn::And(bitsOf(truncated), all(static_cast<int32_t>(keptBits(how))));
    // An odd last bit stands for those that were dropped, so that rounding again does no harm.
    if (how.half)
      bits = hn::Or(bits, hn::Min(hn::Sub(size, hn::ConvertInRangeTo(kInts, truncated)), all(1)));
    Floats sums = hn::Mul(floatsOf(hn::Or(bits, hn::And(units, all(INT32_MIN)))),
                          powerOfTwo(hn::Sub(alignment(how), all(how.fractionBits))));
    if (how.half)
      sums = roundToHalf(sums);
    hn::StoreU(hn::IfThenElse(hn::RebindMask(kFloats, hard), addends, sums), kFloats, to);
    return hn::BitsFromMask(kInts, hard);
  }
};

HWY_FLATTEN void accumulate(Planes a, Planes b, Accumulation how, SumTile<float>& sums) {
  uint64_t hard = 0;
  for (size_t lane = 0; lane < kTileWords; lane += hn::Lanes(kFloats)) {
    Sums even(&sums[0][lane], how), odd(&sums[1][lane], how);
    forEachFactor(kInts, a, b, &Panel::Plane::exponents, lane,
                  [&](Ints left, Ints first, Ints second) HWY_ATTR {
                    even.top = hn::Max(even.top, hn::Add(left, first));
                    odd.top = hn::Max(odd.top, hn::Add(left, second));
                  });
    even.align(how);
    odd.align(how);
    forEachFactor(kFloats, a, b, &Panel::Plane::values, lane,
                  [&](Floats left, Floats first, Floats second) HWY_ATTR {
                    even.add(hn::Mul(left, first));
                    odd.add(hn::Mul(left, second));
                  });
    hard |= (even.finish(how, &sums[0][lane]) | odd.finish(how, &sums[1][lane]) << kTileWords)
            << lane;
  }
  for (; hard != 0; hard &= hard - 1) {
    const unsigned half = std::countr_zero(hard) / kTileWords;
    const unsigned lane = std::countr_zero(hard) % kTileWords;
    sums[half][lane] = accumulateOne(a, b, lane / kTileRowWords, lane % kTileRowWords * 2 + half,
                                     how, sums[half][lane]);
  }
}

/// No sum reaches 2^24, so floats are exact.
HWY_FLATTEN void sumIntegers(Planes a, Planes b, SumTile<int32_t>& sums) {
  for (size_t lane = 0; lane < kTileWords; lane += hn::Lanes(kFloats)) {
    Floats even = hn::Zero(kFloats), odd = even;
    forEachFactor(kFloats, a, b, &Panel::Plane::values, lane,
                  [&](Floats left, Floats first, Floats second) HWY_ATTR {
                    even = hn::MulAdd(left, first, even);
                    odd = hn::MulAdd(left, second, odd);
                  });
    hn::StoreU(hn::ConvertInRangeTo(kInts, even), kInts, &sums[0][lane]);
    hn::StoreU(hn::ConvertInRangeTo(kInts, odd), kInts, &sums[1][lane]);
  }
}

constexpr TensorCore kCore{unpack, accumulate, sumIntegers};

} // namespace
} // namespace vgpu::vm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace vgpu::vm {

const TensorCore& tensorCore([[maybe_unused]] Target target) {
#if HWY_TARGETS & HWY_AVX3
  if (target == Target::Avx512)
    return N_AVX3::kCore;
#endif
#if HWY_TARGETS & HWY_AVX2
  if (target != Target::Portable)
    return N_AVX2::kCore;
#endif
  return HWY_STATIC_DISPATCH(kCore);
}

} // namespace vgpu::vm
#endif
