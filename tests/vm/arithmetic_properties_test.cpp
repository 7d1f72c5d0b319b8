// Seeded property tests: floating point against llvm::APFloat, and SIMD code against portable code.
#include "tests/vm/scalar_instruction.h"

#include <catch2/catch_test_macros.hpp>
#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/APSInt.h>
#include <llvm/Support/FormatVariadic.h>

#include <random>

using namespace vgpu;
using llvm::APFloat;
using llvm::RoundingMode;
using test::Column;

namespace {

constexpr size_t kRows = 1024;

struct Format {
  std::string name, held; ///< The type, and the registers that hold it.
  const llvm::fltSemantics& semantics;

  unsigned bits() const { return APFloat::getSizeInBits(semantics); }
  unsigned fractionBits() const { return APFloat::semanticsPrecision(semantics) - 1; }
  APFloat read(uint64_t value) const { return {semantics, llvm::APInt(bits(), value)}; }
};

const Format kF16{"f16", "%h", APFloat::IEEEhalf()}, kBF16{"bf16", "%h", APFloat::BFloat()};
const Format kF32{"f32", "%r", APFloat::IEEEsingle()}, kF64{"f64", "%d", APFloat::IEEEdouble()};

struct Rounding {
  std::string name;
  RoundingMode mode;
};

const std::vector<Rounding> kRoundings{{"rn", RoundingMode::NearestTiesToEven},
                                       {"rz", RoundingMode::TowardZero},
                                       {"rm", RoundingMode::TowardNegative},
                                       {"rp", RoundingMode::TowardPositive}};

/// Bits that are often zeros, ones or a lone one from some place down, as limits and ties are.
uint64_t raggedBits(std::mt19937_64& random, unsigned bits) {
  const uint64_t tail = (uint64_t{1} << random() % bits) - 1,
                 head = random() % 4 != 0 ? random() : 0;
  const uint64_t value = (head & ~tail) + std::array{random() & tail, uint64_t{0}, tail, tail + 1,
                                                     ~uint64_t{0}}[random() % 5];
  return value & ~uint64_t{0} >> (64 - bits);
}

/// Numbers near one, near either end of the range, and anywhere.
uint64_t randomFloat(std::mt19937_64& random, const Format& format) {
  const uint64_t exponents = uint64_t{1} << (format.bits() - 1 - format.fractionBits());
  const uint64_t exponent =
      std::array{exponents / 2 - 3 + random() % 5, exponents / 2 - 30 + random() % 96, random() % 3,
                 exponents - 1 - random() % 3, random()}[random() % 5];
  return (random() % 2 * exponents + exponent % exponents) << format.fractionBits() |
         raggedBits(random, format.fractionBits());
}

std::vector<Column> randomColumns(size_t count, auto draw) {
  std::mt19937_64 random(count);
  std::vector<Column> columns(count, Column(kRows));
  for (Column& column : columns)
    for (uint64_t& value : column)
      value = draw(random);
  return columns;
}

std::vector<Column> randomFloats(size_t count, const Format& format) {
  return randomColumns(count, [&](auto& random) { return randomFloat(random, format); });
}

/// `model` gives a row's result. Any NaN will do, because payloads are the card's own.
void checkAgainst(const std::string& instruction, const Format& result,
                  const std::vector<Column>& operands, auto model) {
  CAPTURE(instruction);
  const Column got = test::evaluate(instruction, operands);
  Column expected;
  for (size_t row = 0; row < kRows; ++row) {
    const APFloat value = model(row);
    expected.push_back(value.isNaN() && result.read(got[row]).isNaN()
                           ? got[row]
                           : value.bitcastToAPInt().getZExtValue());
  }
  test::checkColumn(got, expected, operands);
}

void checkArithmetic(const std::string& opcode, const Format& format, const Rounding& rounding) {
  const auto operands = randomFloats(opcode == "fma" ? 3 : 2, format);
  std::string instruction =
      opcode + "." + rounding.name + "." + format.name + " " + format.held + "0";
  for (size_t index = 1; index <= operands.size(); ++index)
    instruction += ", " + format.held + std::to_string(index);
  checkAgainst(instruction, format, operands, [&](size_t row) {
    APFloat a = format.read(operands[0][row]);
    const APFloat b = format.read(operands[1][row]);
    if (opcode == "add")
      a.add(b, rounding.mode);
    else if (opcode == "sub")
      a.subtract(b, rounding.mode);
    else if (opcode == "mul")
      a.multiply(b, rounding.mode);
    else if (opcode == "div")
      a.divide(b, rounding.mode);
    else
      a.fusedMultiplyAdd(b, format.read(operands[2][row]), rounding.mode);
    return a;
  });
}

std::string conversion(const std::string& rounding, const std::string& to,
                       const std::string& result, const std::string& from,
                       const std::string& source) {
  return "cvt" + rounding + "." + to + "." + from + " " + result + "0, " + source + "1";
}

struct Integer {
  std::string name, held;
  unsigned bits;
  bool isSigned;
};

const std::vector<Integer> kIntegers{{"u16", "%h", 16, false}, {"s16", "%h", 16, true},
                                     {"u32", "%r", 32, false}, {"s32", "%r", 32, true},
                                     {"u64", "%d", 64, false}, {"s64", "%d", 64, true}};

/// Each spelling of the patterns, which share their operands, on every target.
void checkTargetsAgree(const std::string& operands, const std::vector<Column>& columns,
                       const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns)
    for (const std::string& opcode : test::spell(pattern)) {
      const Column expected =
          test::evaluate(opcode + " " + operands, columns, {.target = vm::Target::Portable});
      for (const vm::Target target : vm::supportedTargets()) {
        CAPTURE(opcode, nameOf(target));
        test::checkColumn(test::evaluate(opcode + " " + operands, columns, {.target = target}),
                          expected, columns);
      }
    }
}

} // namespace

TEST_CASE("arithmetic rounds as APFloat does", "[vm][float][property]") {
  for (const std::string opcode : {"add", "sub", "mul", "fma", "div"}) {
    for (const Rounding& rounding : kRoundings)
      for (const Format& format : {kF32, kF64})
        checkArithmetic(opcode, format, rounding);
    if (opcode != "div")
      for (const Format& format : {kF16, kBF16})
        checkArithmetic(opcode, format, kRoundings[0]);
  }
}

TEST_CASE("conversions between floats round as APFloat does", "[vm][convert][property]") {
  for (const Format& from : {kF16, kBF16, kF32, kF64}) {
    const auto operands = randomFloats(1, from);
    for (const Format& to : {kF16, kBF16, kF32, kF64})
      for (const Rounding& rounding : kRoundings) {
        const bool exact = to.bits() > from.bits() || to.name == from.name;
        const std::string modifier = exact ? "" : "." + rounding.name;
        checkAgainst(conversion(modifier, to.name, to.held, from.name, from.held), to, operands,
                     [&](size_t row) {
                       APFloat value = from.read(operands[0][row]);
                       bool inexact = false;
                       value.convert(to.semantics, rounding.mode, &inexact);
                       return value;
                     });
      }
  }
}

TEST_CASE("conversions from integers round as APFloat does", "[vm][convert][property]") {
  for (const Integer& from : kIntegers) {
    const auto operands =
        randomColumns(1, [&](auto& random) { return raggedBits(random, from.bits); });
    for (const Format& to : {kF16, kBF16, kF32, kF64})
      for (const Rounding& rounding : kRoundings)
        checkAgainst(conversion("." + rounding.name, to.name, to.held, from.name, from.held), to,
                     operands, [&](size_t row) {
                       APFloat value(to.semantics);
                       value.convertFromAPInt(llvm::APInt(from.bits, operands[0][row]),
                                              from.isSigned, rounding.mode);
                       return value;
                     });
  }
}

TEST_CASE("conversions to integers round and saturate as APFloat does", "[vm][convert][property]") {
  for (const Format& from : {kF16, kBF16, kF32, kF64}) {
    auto operands = randomFloats(1, from);
    std::ranges::replace_if(operands[0], [&](uint64_t bits) { return from.read(bits).isNaN(); }, 0);
    for (const Integer& to : kIntegers)
      for (const Rounding& rounding : kRoundings) {
        Column expected;
        for (const uint64_t bits : operands[0]) {
          llvm::APSInt value(to.bits, !to.isSigned);
          bool exact = false;
          from.read(bits).convertToInteger(value, rounding.mode, &exact);
          expected.push_back(value.getZExtValue());
        }
        const std::string instruction =
            conversion("." + rounding.name + "i", to.name, to.held, from.name, from.held);
        CAPTURE(instruction);
        test::checkColumn(test::evaluate(instruction, operands), expected, operands);
      }
  }
}

TEST_CASE("integer instructions give the same bits on every SIMD target",
          "[vm][integer][property]") {
  const auto columns = randomColumns(
      4, [](auto& random) { return raggedBits(random, std::array{7, 32, 64}[random() % 3]); });
  const auto check = [&](const std::string& operands, const std::vector<std::string>& patterns) {
    checkTargetsAgree(operands, columns, patterns);
  };
  for (const auto& [name, held, bits, isSigned] : kIntegers) {
    const std::string d = held + "0, ", a = held + "1", ab = a + ", " + held + "2",
                      raw = "b" + std::to_string(bits);
    check(d + ab, {"{add,sub,mul.lo,mul.hi,div,rem,min,max}." + name, "{and,or,xor}." + raw});
    check(d + ab + ", " + held + "3", {"{mad.lo,sad}." + name});
    check(d + ab + ", %p3", {"selp." + name});
    check(d + a, {isSigned ? "abs." + name : "not." + raw});
    check(d + a + ", %r2", {"shr." + name, "shl." + raw});
    check("%p0, " + ab, {"setp.{eq,ne,lt,le}." + name});
    check("%d0, " + a, {"cvt.{s8,u8,s16,u32,s64}." + name, "cvt.sat.u8." + name,
                        "cvt.{rn,rm}.{f32,f64}." + name});
    if (bits == 16)
      continue;
    check(d + a, {"brev." + raw});
    check("%r0, " + a, {"{popc,clz}." + raw});
    check(d + a + ", %r2, %r3", {"bfe." + name});
    check(d + ab + ", %r3, %r4", {"bfi." + raw});
    check(a + ", " + ab + "; addc." + name + " " + d + a + ", 0", {"{add,sub}.cc." + name});
  }
  check("%r0, %h1, %h2", {"mul.wide.{u16,s16}"});
  check("%d0, %r1, %r2", {"mul.wide.{u32,s32}"});
  check("%r0, %r1, %r2", {"mul24.lo.{u32,s32}"});
  check("%r0, %r1, %r2, %r3",
        {"{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}", "shf.{l,r}.{clamp,wrap}.b32", "prmt.b32"});
  check("%r0, %r1, %r2, 0x9c72", {"prmt.b32"});
  check("%r0, %r1, %r2, %r3, 0x6b", {"lop3.b32"});
}

TEST_CASE("a value that rises with the thread is divided and clamped as any other is",
          "[vm][integer][property]") {
  std::mt19937_64 random(1);
  for (const auto& [name, held, bits, isSigned] : kIntegers)
    for (unsigned trial = 0; trial < 40; ++trial) {
      const uint64_t top = uint64_t{1} << (bits - 1);
      const uint64_t start =
          std::array{uint64_t{0}, top, 2 * top}[random() % 3] + 64 * (random() % 9) - 256;
      const uint64_t step = std::array<uint64_t, 3>{1, 3, ~uint64_t{0}}[random() % 3];
      const uint64_t other = std::array{start + random() % 256, uint64_t{1} << random() % bits,
                                        random() % 1000, -(random() % 3)}[random() % 4];
      std::vector<Column> columns{Column(64), Column(64, other)};
      for (uint64_t thread = 0; thread < 64; ++thread)
        columns[0][thread] = start + step * thread;
      const auto literal = [&](uint64_t value) {
        return std::to_string(llvm::SignExtend64(value, bits));
      };
      const std::string regular =
          llvm::formatv("mov.u32 %r5, %tid.x; cvt.{0}.u32 {1}5, %r5; mad.lo.{0} {1}1, {1}5, {2}, "
                        "{3}; mov.{0} {1}2, {4};",
                        name, held, literal(step), literal(start), literal(other));
      for (const std::string& opcode : test::spell("{div,rem,min,max}." + name)) {
        const std::string instruction = llvm::formatv("{0} {1}0, {1}1, {1}2", opcode, held);
        CAPTURE(regular, instruction);
        test::checkColumn(test::evaluate(regular + instruction, columns),
                          test::evaluate(instruction, columns), columns);
      }
    }
}

TEST_CASE("floating-point instructions give the same bits on every SIMD target",
          "[vm][float][property]") {
  for (const Format& format : {kF16, kBF16, kF32, kF64}) {
    const auto columns = randomFloats(3, format);
    const auto check = [&](const std::string& operands, const std::vector<std::string>& patterns) {
      checkTargetsAgree(operands, columns, patterns);
    };
    const std::string& held = format.held;
    const std::string d = held + "0, ", a = held + "1", ab = a + ", " + held + "2";
    const std::string type = (format.bits() == 32 ? "{,.ftz}." : ".") + format.name;
    const std::string rounding = format.bits() == 16 ? ".rn" : ".{rn,rz,rm,rp}";
    check(d + a, {"{abs,neg}" + type, "cvt.{rni,rzi,rmi,rpi}" + type + "." + format.name});
    check(d + ab, {"{add,sub,mul}" + rounding + type, "{min,max}" + type});
    check(d + ab + ", " + held + "3", {"fma" + rounding + type});
    check("%p0, " + ab, {"setp.{eq,ne,lt,le,nan}" + type});
    check("%r0, " + a, {"cvt.rzi.{u32,s32}." + format.name});
    check("%d0, " + a, {"cvt.rzi.{u64,s64}." + format.name});
    if (format.bits() == 16)
      continue;
    check(d + a, {"sqrt" + rounding + type, "cvt.sat." + format.name + "." + format.name});
    check(d + ab, {"div" + rounding + type, "copysign." + format.name});
    check("%h0, " + a, {"cvt.rn.{f16,bf16}." + format.name, "cvt.rzi.s8." + format.name});
  }
  checkTargetsAgree("%r0, %d1", randomFloats(1, kF64), {"cvt.{rn,rp}{,.ftz}.f32.f64"});

  const auto singles = randomFloats(3, kF32);
  checkTargetsAgree("%h0, %r1", singles, {"cvt.{rz,rm,rp}.{f16,bf16}.f32"});
  checkTargetsAgree("%h0, %r1, %r2", singles, {"cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f32"});
  checkTargetsAgree("%r0, %h1", singles, {"cvt.rn.f16x2.{e4m3x2,e5m2x2}"});
  checkTargetsAgree("%d0, %r1", singles, {"cvt{,.ftz}.f64.f32"});
  checkTargetsAgree("%r0, %r1", singles, {"cvt.{rn,rna}.tf32.f32", "{abs,neg}.{f16x2,bf16x2}"});
  checkTargetsAgree("%r0, %r1, %r2", singles,
                    {"cvt.rn.{f16x2,bf16x2}.f32", "{add,sub,mul,min,max}.{f16x2,bf16x2}",
                     "{min,max}{,.ftz}.NaN{,.xorsign.abs}.f32"});
  checkTargetsAgree("%r0, %r1, %r2, %r3", singles, {"fma.rn.{f16x2,bf16x2}"});
}
