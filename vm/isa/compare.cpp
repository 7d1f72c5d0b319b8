// Comparisons and selections.
#include "vm/chained.h"
#include "vm/isa/operations.h"
#include "vm/numerics/formats.h"

namespace vgpu::vm {
namespace {

using ops::Operation;
using ops::Pipeline;
using ptx::Instruction;
using ptx::Type;

enum class Relation : uint8_t { Equal, Less, LessEqual, LessOrGreater, Unordered };

/// Every comparison is a relation, perhaps of swapped operands, perhaps negated.
struct Comparison {
  Relation relation;
  bool swapped = false, negated = false;
};

Comparison comparisonOf(const Instruction& instruction) {
  using enum Relation;
  static constexpr std::pair<std::string_view, Comparison> comparisons[] = {
      {"eq", {Equal}},
      {"ne", {LessOrGreater}},
      {"lt", {Less}},
      {"le", {LessEqual}},
      {"gt", {Less, true}},
      {"ge", {LessEqual, true}},
      {"lo", {Less}},
      {"ls", {LessEqual}},
      {"hi", {Less, true}},
      {"hs", {LessEqual, true}},
      {"equ", {LessOrGreater, false, true}},
      {"neu", {Equal, false, true}},
      {"ltu", {LessEqual, true, true}},
      {"leu", {Less, true, true}},
      {"gtu", {LessEqual, false, true}},
      {"geu", {Less, false, true}},
      {"nan", {Unordered}},
      {"num", {Unordered, false, true}}};
  for (const auto& [name, comparison] : comparisons)
    if (instruction.has(name))
      return comparison;
  throw std::logic_error("a form allows a comparison that its decoder lacks");
}

template <class T, Relation R, bool Ftz = false> bool holds(T a, T b) {
  if constexpr (Ftz)
    return holds<T, R>(flush(a), flush(b));
  else if constexpr (R == Relation::Equal)
    return a == b;
  else if constexpr (R == Relation::Less)
    return a < b;
  else if constexpr (R == Relation::LessEqual)
    return a <= b;
  else if constexpr (R == Relation::Unordered)
    return __builtin_isunordered(a, b);
  else if constexpr (std::is_integral_v<T>)
    return a != b;
  else
    return __builtin_islessgreater(a, b);
}

template <class T, Relation R, bool Ftz = false>
constexpr LaneKernel kComparison = [] {
  constexpr bool symmetric = R != Relation::Less && R != Relation::LessEqual;
  LaneKernel kernel = vectorised<holds<T, R, Ftz>>;
  if constexpr (sizeof(T) == 4 && !Ftz && R != Relation::Unordered)
    kernel = chained<holds<T, R, Ftz>, symmetric>;
  return std::is_same_v<T, float> ? ignoringNanBits(kernel) : kernel;
}();

template <class T> T choose(T a, T b, bool first) { return first ? a : b; }

/// The classes of `testp`, as bits.
enum FloatClass : uint8_t { Normal = 1, Subnormal = 2, Infinite = 4, NotANumber = 8 };

/// The card counts zero as normal.
template <class T> bool belongs(const uint8_t& classes, T a) {
  const uint64_t size = magnitudeOf(a);
  const FloatClass own = isNan(a)                                         ? NotANumber
                         : size == kFormatOf<T>.infinity()                ? Infinite
                         : size != 0 && size < kFormatOf<T>.leastNormal() ? Subnormal
                                                                          : Normal;
  return (classes & own) != 0;
}

Operation compareIntegers(Type type, Relation relation) {
  using enum Relation;
  const bool isSigned = ptx::isSigned(type);
  const LaneKernel& kernel = ops::forInteger(type, [&]<class T>() {
    using Bits = std::make_unsigned_t<T>;
    return std::array{&kComparison<Bits, Equal>, &kComparison<T, Less>, &kComparison<T, LessEqual>,
                      &kComparison<Bits, LessOrGreater>}
        .at(static_cast<size_t>(relation));
  });
  const std::array algebras{Algebra::Equal, isSigned ? Algebra::LessSigned : Algebra::Less,
                            isSigned ? Algebra::LessEqualSigned : Algebra::LessEqual,
                            Algebra::NotEqual};
  return {kernel,
          {.algebra = ptx::bitsOf(type) == 16 ? Algebra::None
                                              : algebras.at(static_cast<size_t>(relation))}};
}

template <class T, bool Ftz> const LaneKernel& compareFloats(Relation relation) {
  using enum Relation;
  return *std::array{&kComparison<T, Equal, Ftz>, &kComparison<T, Less, Ftz>,
                     &kComparison<T, LessEqual, Ftz>, &kComparison<T, LessOrGreater, Ftz>,
                     &kComparison<T, Unordered>}
              .at(static_cast<size_t>(relation));
}

/// Pairs and 16-bit floats must have been made f32 by now.
Operation compare(Type type, Relation relation, bool ftz) {
  if (!ptx::isFloat(type))
    return compareIntegers(type, relation);
  if (type == Type::F64)
    return compareFloats<double, false>(relation);
  return ftz ? compareFloats<float, true>(relation) : compareFloats<float, false>(relation);
}

uint32_t flushHalves(uint32_t pair) {
  return pairOf(flush(lowOf<Half>(pair)), flush(highOf<Half>(pair)));
}

/// The steps from the operands of `set` or `setp` to a predicate. `second` asks for the other one:
/// the test of a pair's high halves, or else the opposite test.
Pipeline test(const Instruction& instruction, Emitter& emitter, unsigned firstSource, bool second) {
  const Type type = instruction.types.back();
  const bool ftz = instruction.has("ftz");
  const auto source = [&](unsigned index) {
    Pipeline steps(emitter, {emitter.value(instruction.operands[firstSource + index])});
    if (ops::isShortFloat(type) && ftz)
      steps.then(scalar<flushHalves>);
    if (ops::isShortFloat(type))
      steps.then(ops::toF32(type, second));
    return steps.value();
  };
  const auto [relation, swapped, negated] = comparisonOf(instruction);
  Pipeline steps(emitter, {source(swapped ? 1 : 0), source(swapped ? 0 : 1)});
  steps.then(compare(type, relation, ftz));
  if (negated != (second && !ops::isPair(type)))
    steps.then(ops::logic(Algebra::Not, Width::Predicate));
  if (const auto combination = ops::combinationOf(instruction))
    steps.then(*combination, {emitter.value(instruction.operands.back())});
  return steps;
}

void decodeSetPredicate(const Instruction& instruction, Emitter& emitter) {
  const bool allowsSecond = instruction.type() != Type::F16 && instruction.type() != Type::BF16;
  // The first result may overwrite the predicate that both are combined with.
  Value second;
  if (allowsSecond && instruction.operands[1].present())
    second = test(instruction, emitter, 2, true).value();
  test(instruction, emitter, allowsSecond ? 2 : 1, false).into(instruction.operands[0]);
  if (second)
    emitter.move(emitter.value(instruction.operands[1]), second);
}

/// What `set` writes for true: 1.0 in a floating-point type, and all ones in any other.
uint32_t truthIn(Type type) {
  if (!ptx::isFloat(type))
    return UINT32_MAX;
  return (type == Type::F32 ? kF32 : ops::isBFloat(type) ? kBF16 : kF16).one();
}

void decodeSet(const Instruction& instruction, Emitter& emitter) {
  const auto write = [&](bool high, uint32_t truth) {
    const Value passed = test(instruction, emitter, 1, high).value();
    Pipeline steps(emitter, {emitter.constant(Width::Narrow, truth),
                             emitter.constant(Width::Narrow, 0), passed});
    steps.then(ops::select(Width::Narrow));
    return steps;
  };
  const uint32_t truth = truthIn(instruction.type(0));
  if (!ops::isPair(instruction.type(1)))
    return write(false, truth).into(instruction.operands[0]);
  const Value high = write(true, truth << 16).value();
  write(false, truth & 0xffff)
      .then(ops::logic(Algebra::Or, Width::Narrow), {high})
      .into(instruction.operands[0]);
}

void decodeSelect(const Instruction& instruction, Emitter& emitter) {
  ops::emit(emitter, instruction, ops::select(ops::widthOf(instruction.type())));
}

void decodeSelectBySign(const Instruction& instruction, Emitter& emitter) {
  const Value first =
      Pipeline(emitter,
               {emitter.constant(Width::Narrow, 0), emitter.value(instruction.operands[3])})
          .then(compare(instruction.type(1), Relation::LessEqual, instruction.has("ftz")))
          .value();
  Pipeline(emitter, instruction, 2)
      .then(ops::select(ops::widthOf(instruction.type())), {first})
      .into(instruction.operands[0]);
}

void decodeTestClass(const Instruction& instruction, Emitter& emitter) {
  constexpr std::array<uint8_t, 6> classes{
      Normal | Subnormal, Infinite, Normal | Subnormal | Infinite, NotANumber, Normal, Subnormal};
  const unsigned asked =
      *instruction.which({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  emitter.lanes(ops::forFloat(instruction.type(), []<class T>() { return &scalar<belongs<T>>; }),
                instruction, {.mode = classes[asked]});
}

} // namespace

Operation ops::select(Width width) {
  return {forWidth(width,
                   []<class T>() {
                     if constexpr (sizeof(T) == 4)
                       return &chained<choose<T>>;
                     else
                       return &vectorised<choose<T>>;
                   }),
          {.algebra = Algebra::Select}};
}

Operation ops::notEqual(Width width) {
  return compareIntegers(width == Width::Wide ? Type::U64 : Type::U32, Relation::LessOrGreater);
}

Family comparisons() {
  Family family{"Comparison and selection"};
  const auto define = [&](const std::string& start, const std::string& types,
                          const std::string& operands, Decoder decode) {
    family.definitions.push_back({start + types, operands, decode});
    family.definitions.push_back({start + ".{and,or,xor}" + types, operands + ", !pred", decode});
  };
  const auto set = [&](const std::string& tests, const std::string& types) {
    define("set" + tests, types, "=T, T1, T1", decodeSet);
  };
  const auto setp = [&](const std::string& tests, const std::string& types) {
    define("setp" + tests, types, "=pred_|pred_, T, T", decodeSetPredicate);
  };

  for (const auto& [tests, types] : {std::pair{".{eq,ne}", ".{b16,b32,b64}"},
                                     {".{eq,ne,lt,le,gt,ge}", ".{s16,s32,s64}"},
                                     {".{eq,ne,lt,le,gt,ge,lo,ls,hi,hs}", ".{u16,u32,u64}"}}) {
    set(tests, std::string(".{u32,s32,f32,f16,bf16}") + types);
    setp(tests, types);
  }

  const std::string tests = ".{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}";
  set(tests, ".ftz?.{u32,s32,f32,f16}.f32");
  set(tests, ".{u32,s32,f32,f16}.f64");
  set(tests, ".ftz?.{u16,s16,u32,s32,f16}.f16");
  set(tests, ".ftz?.{u32,s32,f16x2}.f16x2");
  set(tests, ".bf16.{f16,f32,f64}");
  set(tests, ".{u16,s16,u32,s32,bf16}.bf16");
  set(tests, ".{u32,s32,bf16x2}.bf16x2");
  setp(tests, ".ftz?.{f32,f16x2}");
  setp(tests, ".{f64,bf16x2}");
  define("setp" + tests, ".ftz?.f16", "=pred_, T, T", decodeSetPredicate);
  define("setp" + tests, ".bf16", "=pred_, T, T", decodeSetPredicate);

  const std::string types = ".{b16,u16,s16,b32,u32,s32,b64,u64,s64,f32,f64}";
  family.definitions.insert(
      family.definitions.end(),
      {{"selp" + types, "=T, T, T, !pred", decodeSelect},
       {"slct" + types + ".s32", "=T, T, T, T1", decodeSelectBySign},
       {"slct.ftz?" + types + ".f32", "=T, T, T, T1", decodeSelectBySign},
       {"testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}", "=pred, T",
        decodeTestClass}});
  return family;
}

} // namespace vgpu::vm
