// Integer steps on registers that have patterns. Each rule gives up when its result might differ
// from the lane kernel's in any lane, and the kernel then runs.
#include "vm/engine/lane_ops.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

namespace vgpu::vm {
namespace {

using Rule = Recipe::Rule;

Patterned valueOf(const Register& held) { return {held.pattern, held.base}; }
bool isUniform(Patterned value) { return value.pattern == &kUniform; }

[[gnu::always_inline]] inline Patterned derive(const Op* op, Executor& x, const Recipe& recipe,
                                               uint64_t base) {
  Derivation& last = x.derivations[op->memo];
  if (last.recipe != recipe) [[unlikely]]
    last = {recipe, x.bundle->patterns.derive(recipe)};
  return {last.result.pattern, last.result.base + base};
}

/// k * a + b. For a narrow result, `k` is extended by its sign.
[[gnu::always_inline]] inline Patterned linear(const Op* op, Executor& x, int64_t k, Patterned a,
                                               Patterned b) {
  const uint64_t base = static_cast<uint64_t>(k) * a.base + b.base;
  if (isUniform(a))
    return {b.pattern, base};
  if (k == 1 && isUniform(b))
    return {a.pattern, base};
  return derive(op, x, {Rule::Linear, a.pattern, b.pattern, k}, base);
}

constexpr Patterned kZero{&kUniform, 0};

template <class T> int64_t factor(uint64_t base) {
  return static_cast<std::make_signed_t<T>>(base);
}

/// Whether no lane wraps round, when the value is read as a T.
template <class T> bool staysInRange(Patterned value) {
  return static_cast<T>(value.base) <=
         std::numeric_limits<T>::max() - static_cast<T>(value.pattern->max);
}

/// Whether base + offset is base | offset in every lane, so that bitwise operations take them
/// apart.
bool isDisjoint(Patterned value) { return (value.base & value.pattern->bits) == 0; }

// A rule is a function of the op, the executor and its sources, all of which have patterns.

Patterned add(const Op* op, Executor& x, Patterned a, Patterned b) {
  return linear(op, x, 1, a, b);
}
Patterned subtract(const Op* op, Executor& x, Patterned a, Patterned b) {
  return linear(op, x, -1, b, a);
}

template <class T>
Patterned multiplyAdd(const Op* op, Executor& x, Patterned a, Patterned b, Patterned c) {
  if (isUniform(b))
    return linear(op, x, factor<T>(b.base), a, c);
  return isUniform(a) ? linear(op, x, factor<T>(a.base), b, c) : Patterned{};
}

template <class T> Patterned multiply(const Op* op, Executor& x, Patterned a, Patterned b) {
  return multiplyAdd<T>(op, x, a, b, kZero);
}

template <class From> Patterned extend(const Op*, Executor&, Patterned a) {
  if (!staysInRange<From>(a))
    return {};
  return {a.pattern, static_cast<uint64_t>(int64_t{static_cast<From>(a.base)})};
}

Patterned same(const Op*, Executor&, Patterned a) { return a; }

template <class From> Patterned multiplyWide(const Op* op, Executor& x, Patterned a, Patterned b) {
  a = extend<From>(op, x, a);
  b = extend<From>(op, x, b);
  return a.pattern && b.pattern ? multiply<uint64_t>(op, x, a, b) : Patterned{};
}

template <class T> Patterned shiftLeft(const Op* op, Executor& x, Patterned a, Patterned b) {
  const auto count = static_cast<uint32_t>(b.base);
  if (!isUniform(b) || count >= 8 * sizeof(T))
    return {};
  return linear(op, x, factor<T>(uint64_t{1} << count), a, kZero);
}

template <class T> Patterned shiftRight(const Op* op, Executor& x, Patterned a, Patterned b) {
  const auto count = static_cast<uint32_t>(b.base);
  if (!isUniform(b) || count >= 8 * sizeof(T))
    return {};
  const auto base = static_cast<uint64_t>(static_cast<T>(a.base) >> count);
  if (isUniform(a))
    return {&kUniform, base};
  return isDisjoint(a) ? derive(op, x, {Rule::Shift, a.pattern, nullptr, count}, base)
                       : Patterned{};
}

Patterned bitAnd(const Op* op, Executor& x, Patterned a, Patterned b) {
  if (isUniform(a))
    std::swap(a, b);
  if (isUniform(a))
    return {&kUniform, a.base & b.base};
  if (!isUniform(b) || !isDisjoint(a))
    return {};
  const auto mask = static_cast<int64_t>(b.base & a.pattern->bits);
  return derive(op, x, {Rule::Mask, a.pattern, nullptr, mask}, a.base & b.base);
}

/// `or` and `xor` add, as far as the patterns go, when nothing else has the patterns' bits.
template <class Operation> Patterned bitSum(const Op* op, Executor& x, Patterned a, Patterned b) {
  const uint64_t patterned = a.pattern->bits | b.pattern->bits;
  if ((a.pattern->bits & b.pattern->bits) != 0 || ((a.base | b.base) & patterned) != 0)
    return {};
  return linear(op, x, 1, {a.pattern, Operation()(a.base, b.base)}, {b.pattern, 0});
}

Patterned bitNot(const Op* op, Executor& x, Patterned a) {
  return linear(op, x, -1, a, {&kUniform, ~uint64_t{0}});
}

/// Holds where one operand wins in every lane, as away from the edge that an index is clamped to.
template <class T, bool Greatest>
Patterned extreme(const Op*, Executor&, Patterned a, Patterned b) {
  if (!staysInRange<T>(a) || !staysInRange<T>(b))
    return {};
  if (static_cast<T>(a.base) > static_cast<T>(b.base))
    std::swap(a, b);
  if (static_cast<T>(a.base + a.pattern->max) > static_cast<T>(b.base))
    return {};
  return Greatest ? b : a;
}

/// Holds where all lanes have one quotient, and often for a power of two.
template <class T, bool Remainder>
Patterned divide(const Op* op, Executor& x, Patterned a, Patterned b) {
  const auto first = static_cast<T>(a.base);
  const auto divisor = static_cast<T>(b.base);
  if (!isUniform(b) || !staysInRange<T>(a) || std::cmp_less(first, 0) || divisor <= 0)
    return {};
  const auto quotient = static_cast<uint64_t>(first / divisor);
  const auto rest = static_cast<uint64_t>(first % divisor);
  if (a.pattern->max < static_cast<uint64_t>(divisor) - rest)
    return Remainder ? Patterned{a.pattern, rest} : Patterned{&kUniform, quotient};
  const auto size = static_cast<uint64_t>(divisor);
  if (!std::has_single_bit(size))
    return {};
  return Remainder ? bitAnd(op, x, a, {&kUniform, size - 1})
                   : shiftRight<T>(op, x, a, {&kUniform, std::bit_width(size) - uint64_t{1}});
}

template <auto TheRule, unsigned Arity> const Op* byRule(const Op* op, Executor& x) {
  const Patterned a = valueOf(x[op->a]);
  const Patterned b = Arity > 1 ? valueOf(x[op->b]) : a;
  const Patterned c = Arity > 2 ? valueOf(x[op->c]) : a;
  if (a.pattern && b.pattern && c.pattern) {
    Patterned result;
    if constexpr (Arity == 1)
      result = TheRule(op, x, a);
    else if constexpr (Arity == 2)
      result = TheRule(op, x, a, b);
    else
      result = TheRule(op, x, a, b, c);
    if (result.pattern) {
      x.write(op, result);
      return op + 1;
    }
  }
  return runLanes<Arity>(op, x);
}

const Op* select(const Op* op, Executor& x) {
  const Register& condition = x[op->c];
  if (!condition.pattern)
    return runLanes<3>(op, x);
  const uint32_t chosen = condition.base != 0 ? op->a : op->b;
  if (chosen == op->result)
    return op + 1;
  if (!x[chosen].pattern)
    return runLanes<3>(op, x);
  x.write(op, valueOf(x[chosen]));
  return op + 1;
}

/// Finishes a predicate whose words a handler has put in `out`'s own room. `any` and `all` are the
/// union and the intersection of those words.
void publish(const Op* op, Executor& x, Register& out, LaneMask any, LaneMask all) {
  if (any == 0 || all == kAllLanes)
    out.setUniform(any & 1);
  else
    out.setOwn();
  if (x.mustMerge(op))
    x.merge(x[op->result], out);
}

template <class Words> const Op* writePredicate(const Op* op, Executor& x, Words wordOf) {
  Register& out = x.mustMerge(op) ? x.spare(Width::Predicate) : x[op->result];
  auto* words = reinterpret_cast<LaneMask*>(out.own);
  LaneMask any = 0;
  LaneMask all = kAllLanes;
  for (const unsigned warp : Warps{x.path.warps}) {
    const LaneMask word = words[warp] = wordOf(warp);
    any |= word;
    all &= word;
  }
  publish(op, x, out, any, all);
  return op + 1;
}

const Op* decide(const Op* op, Executor& x, bool result) {
  x.write(op, {&kUniform, result});
  return op + 1;
}

struct NotFirst {
  LaneMask operator()(LaneMask a, LaneMask) const { return ~a; }
};

template <class Operation>
const Op* combineRows(const Op* op, Executor& x, const LaneMask* a, const LaneMask* b) {
  Register& out = x[op->result];
  auto* words = &out.ownBits(0);
  const size_t count = std::bit_width(x.path.warps);
  LaneMask any = 0;
  LaneMask all = kAllLanes;
  const auto combine = [&](size_t warp) {
    const LaneMask word = words[warp] = Operation()(a[warp], b[warp]);
    any |= word;
    all &= word;
  };
  const size_t whole = count / 4 * 4;
  VGPU_INDEPENDENT_LANES
  for (size_t warp = 0; warp < whole; ++warp)
    combine(warp);
  for (size_t warp = whole; warp < count; ++warp)
    combine(warp);
  publish(op, x, out, any, all);
  return op + 1;
}

template <class Operation> const Op* onPredicates(const Op* op, Executor& x) {
  Register& a = x[op->a];
  Register& b = std::is_same_v<Operation, NotFirst> ? a : x[op->b];
  if (a.pattern && b.pattern) {
    x.write(op, {&kUniform, Operation()(a.bits(0), b.bits(0)) & 1});
    return op + 1;
  }
  // A uniform operand often settles the result, as when one of several tests of an edge holds.
  if (const Register& fixed = a.pattern ? a : b; fixed.pattern && &a != &b) {
    const LaneMask bits = fixed.bits(0);
    if (Operation()(bits, LaneMask{0}) == Operation()(bits, kAllLanes))
      return decide(op, x, Operation()(bits, LaneMask{0}) != 0);
  }
  const Stream left = x.expanded(a).stream;
  const Stream right = x.expanded(b).stream;
  // The usual path has the first warps, and the words then lie in a row.
  if (const WarpMask warps = x.path.warps; (warps & (warps + 1)) == 0 && !x.mustMerge(op)) {
    const auto rowOf = [&](Register& held) {
      if (held.periodic())
        std::fill_n(&x.spare(Width::Predicate).ownBits(0), x.bundle->warps, held.bits(0));
      return held.periodic() ? &x.spare(Width::Predicate).ownBits(0) : held.lanes<LaneMask>(0);
    };
    if (!a.periodic() || !b.periodic())
      return combineRows<Operation>(op, x, rowOf(a), rowOf(b));
  }
  return writePredicate(op, x, [=](unsigned warp) {
    return Operation()(*reinterpret_cast<const LaneMask*>(left.warp(warp)),
                       *reinterpret_cast<const LaneMask*>(right.warp(warp)));
  });
}

/// Compares a pattern's offsets with a threshold, looking only into the warps that it divides.
template <bool Equality>
const Op* compareOffsets(const Op* op, Executor& x, const Pattern& pattern, int32_t threshold,
                         LaneMask flip) {
  return writePredicate(op, x, [&](unsigned warp) {
    if (threshold > pattern.warpMax[warp])
      return Equality ? flip : ~flip;
    if (threshold < pattern.warpMin[warp] + (Equality ? 0 : 1))
      return flip;
    const auto* offsets = reinterpret_cast<const int32_t*>(pattern.offsets) + warp * kWarpSize;
    LaneMask bits = 0;
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      bits |=
          detail::kLaneBits[lane] &
          -static_cast<LaneMask>(Equality ? offsets[lane] == threshold : offsets[lane] < threshold);
    return bits ^ flip;
  });
}

template <class T, bool Negate> const Op* equal(const Op* op, Executor& x) {
  Patterned a = valueOf(x[op->a]);
  Patterned b = valueOf(x[op->b]);
  if (isUniform(a))
    std::swap(a, b);
  if (!a.pattern || !isUniform(b))
    return runLanes<2>(op, x);
  const auto distance = static_cast<T>(b.base - a.base);
  if (distance > a.pattern->max || isUniform(a))
    return decide(op, x, (distance == 0) != Negate);
  return compareOffsets<true>(op, x, *a.pattern, static_cast<int32_t>(distance),
                              Negate ? kAllLanes : 0);
}

/// a < b, or with `Reversed` a <= b, which is !(b < a).
template <class T, bool Reversed> const Op* less(const Op* op, Executor& x) {
  const Patterned a = valueOf(x[Reversed ? op->b : op->a]);
  const Patterned b = valueOf(x[Reversed ? op->a : op->b]);
  if (!a.pattern || !b.pattern || !staysInRange<T>(a) || !staysInRange<T>(b))
    return runLanes<2>(op, x);
  const auto lowA = static_cast<T>(a.base);
  const auto lowB = static_cast<T>(b.base);
  if (lowA + static_cast<T>(a.pattern->max) < lowB)
    return decide(op, x, !Reversed);
  if (lowA >= lowB + static_cast<T>(b.pattern->max))
    return decide(op, x, Reversed);
  constexpr LaneMask flip = Reversed ? kAllLanes : 0;
  if (isUniform(b))
    return compareOffsets<false>(op, x, *a.pattern, static_cast<int32_t>(lowB - lowA), flip);
  if (isUniform(a))
    return compareOffsets<false>(op, x, *b.pattern, static_cast<int32_t>(lowA - lowB + 1), ~flip);
  return runLanes<2>(op, x);
}

Handler predicateHandler(Algebra algebra) {
  switch (algebra) {
  case Algebra::And:
    return onPredicates<std::bit_and<>>;
  case Algebra::Or:
    return onPredicates<std::bit_or<>>;
  case Algebra::Xor:
    return onPredicates<std::bit_xor<>>;
  case Algebra::Not:
    return onPredicates<NotFirst>;
  default:
    return nullptr;
  }
}

template <class T> Handler integerHandler(Algebra algebra, Target target) {
  using Signed = std::make_signed_t<T>;
  // clang-format off
  switch (algebra) {
  case Algebra::Add:                return byRule<add, 2>;
  case Algebra::Subtract:           return byRule<subtract, 2>;
  case Algebra::Multiply:           return byRule<multiply<T>, 2>;
  case Algebra::MultiplyAdd:        return byRule<multiplyAdd<T>, 3>;
  case Algebra::And:                return byRule<bitAnd, 2>;
  case Algebra::Or:                 return byRule<bitSum<std::bit_or<>>, 2>;
  case Algebra::Xor:                return byRule<bitSum<std::bit_xor<>>, 2>;
  case Algebra::Not:                return byRule<bitNot, 1>;
  case Algebra::ShiftLeft:          return byRule<shiftLeft<T>, 2>;
  case Algebra::ShiftRight:         return byRule<shiftRight<T>, 2>;
  case Algebra::ShiftRightSigned:   return byRule<shiftRight<Signed>, 2>;
  case Algebra::MultiplyWide:       return byRule<multiplyWide<uint32_t>, 2>;
  case Algebra::MultiplyWideSigned: return byRule<multiplyWide<int32_t>, 2>;
  case Algebra::Extend:             return byRule<extend<uint32_t>, 1>;
  case Algebra::ExtendSigned:       return byRule<extend<int32_t>, 1>;
  case Algebra::Truncate:           return byRule<same, 1>;
  case Algebra::Minimum:            return byRule<extreme<T, false>, 2>;
  case Algebra::Maximum:            return byRule<extreme<T, true>, 2>;
  case Algebra::MinimumSigned:      return byRule<extreme<Signed, false>, 2>;
  case Algebra::MaximumSigned:      return byRule<extreme<Signed, true>, 2>;
  case Algebra::Divide:             return byRule<divide<T, false>, 2>;
  case Algebra::Remainder:          return byRule<divide<T, true>, 2>;
  case Algebra::DivideSigned:       return byRule<divide<Signed, false>, 2>;
  case Algebra::RemainderSigned:    return byRule<divide<Signed, true>, 2>;
  case Algebra::Equal:              return compiledFor<equal<T, false>>(target);
  case Algebra::NotEqual:           return compiledFor<equal<T, true>>(target);
  case Algebra::Less:               return compiledFor<less<T, false>>(target);
  case Algebra::LessEqual:          return compiledFor<less<T, true>>(target);
  case Algebra::LessSigned:         return compiledFor<less<Signed, false>>(target);
  case Algebra::LessEqualSigned:    return compiledFor<less<Signed, true>>(target);
  default:                          return nullptr;
  }
  // clang-format on
}

} // namespace

Handler algebraHandler(const Step& step, Target target) {
  const Algebra algebra = step.options.algebra;
  if (algebra == Algebra::Move)
    return byRule<same, 1>;
  if (algebra == Algebra::Select)
    return select;
  switch (step.kernel->sources[0]) {
  case Width::Predicate:
    return predicateHandler(algebra);
  case Width::Narrow:
    return integerHandler<uint32_t>(algebra, target);
  default:
    return integerHandler<uint64_t>(algebra, target);
  }
}

} // namespace vgpu::vm
