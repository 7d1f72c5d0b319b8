// The video instructions: integer operations on selected bytes and halves of words.
#include "vm/isa/family.h"
#include "vm/numerics/integers.h"

#include <algorithm>
#include <cstdlib>

namespace vgpu::vm {
namespace {

using integer::boundsOf;
using ptx::Instruction;
using ptx::Operand;

// clang-format off
enum class VideoOperation : uint8_t {
  Add, Subtract, Average, Distance, Minimum, Maximum, ShiftLeft, ShiftRight,
  Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, None,
};
// clang-format on

/// The operands have at most 33 bits, and a shift's count is at most 32.
int64_t evaluate(VideoOperation operation, int64_t a, int64_t b) {
  using enum VideoOperation;
  // clang-format off
  switch (operation) {
  case Add: return a + b;
  case Subtract: return a - b;
  case Average: return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
  case Distance: return std::abs(a - b);
  case Minimum: return std::min(a, b);
  case Maximum: return std::max(a, b);
  case ShiftLeft: // Past 2^62 only the sign and the low word, which is then zero, can show.
    return std::min<__int128_t>(__int128_t{a} << b, int64_t{1} << 62 | static_cast<uint32_t>(a << b));
  case ShiftRight: return a >> b;
  case Equal: return a == b;
  case NotEqual: return a != b;
  case Less: return a < b;
  case LessEqual: return a <= b;
  case Greater: return a > b;
  case GreaterEqual: return a >= b;
  case None: break;
  }
  // clang-format on
  return a;
}

/// A byte, a half or the whole of a word.
struct Part {
  uint8_t position, bits;
  bool isSigned;

  int64_t of(uint64_t words) const {
    const auto word = static_cast<uint32_t>(words >> position);
    if (isSigned)
      return integer::extendLow<int32_t>(word, bits);
    return integer::extendLow(word, bits);
  }
  int64_t clamp(int64_t value) const { return boundsOf(bits, isSigned).clamp(value); }
  uint32_t merge(int64_t value, uint32_t into) const {
    const uint32_t mask = integer::extendLow(UINT32_MAX, bits) << position;
    return (static_cast<uint32_t>(value) << position & mask) | (into & ~mask);
  }
};

struct ScalarMode {
  Part d, a, b;
  VideoOperation operation, secondary;
  bool saturates, wraps;
};

uint32_t scalarVideo(const ScalarMode& mode, uint32_t a, uint32_t b, uint32_t c) {
  int64_t second = mode.b.of(b);
  if (mode.operation == VideoOperation::ShiftLeft || mode.operation == VideoOperation::ShiftRight)
    second = mode.wraps ? second % 32 : std::min<int64_t>(second, 32);
  int64_t value = evaluate(mode.operation, mode.a.of(a), second);
  if (mode.saturates)
    value = mode.d.clamp(value);
  return mode.d.merge(evaluate(mode.secondary, value, Part{0, 32, mode.d.isSigned}.of(c)), c);
}

struct MultiplyAddMode {
  Part d, a, b;
  bool negatesProduct, negatesAddend, plusOne, saturates;
  uint8_t shift;
};

uint32_t multiplyAdd(const MultiplyAddMode& mode, uint32_t a, uint32_t b, uint32_t c) {
  const __int128_t product = __int128_t{mode.a.of(a)} * mode.b.of(b);
  const int64_t addend = mode.negatesAddend ? mode.d.of(~c) + 1 : mode.d.of(c);
  const __int128_t total =
      ((mode.negatesProduct ? -product : product) + addend + mode.plusOne) >> mode.shift;
  const auto [low, high] = boundsOf(32, mode.d.isSigned);
  return mode.saturates ? std::clamp<__int128_t>(total, low, high) : total;
}

struct PackedMode {
  /// For each lane, which of the elements of `a` and then `b` it reads.
  std::array<uint8_t, 4> fromA, fromB;
  uint8_t bits, writtenLanes;
  VideoOperation operation;
  bool signedD, signedA, signedB, saturates, accumulates;
};

uint32_t packedVideo(const PackedMode& mode, uint32_t a, uint32_t b, uint32_t c) {
  const uint64_t both = a | uint64_t{b} << 32;
  const auto element = [&](unsigned index, bool isSigned) {
    return Part{static_cast<uint8_t>(index * mode.bits), mode.bits, isSigned};
  };
  for (unsigned lane = 0; lane < 32U / mode.bits; ++lane) {
    if ((mode.writtenLanes >> lane & 1) == 0)
      continue;
    const int64_t value = evaluate(mode.operation, element(mode.fromA[lane], mode.signedA).of(both),
                                   element(mode.fromB[lane], mode.signedB).of(both));
    const Part d = element(lane, mode.signedD);
    c = mode.accumulates ? c + value : d.merge(mode.saturates ? d.clamp(value) : value, c);
  }
  return c;
}

VideoOperation operationOf(const Instruction& instruction) {
  constexpr std::array<std::string_view, 8> opcodes{"vadd", "vsub", "vavrg", "vabsdiff",
                                                    "vmin", "vmax", "vshl",  "vshr"};
  if (const auto test = instruction.which({"eq", "ne", "lt", "le", "gt", "ge"}))
    return static_cast<VideoOperation>(opcodes.size() + *test);
  const auto named = [&](std::string_view opcode) {
    return instruction.opcode().starts_with(opcode);
  };
  return static_cast<VideoOperation>(std::ranges::find_if(opcodes, named) - opcodes.begin());
}

VideoOperation secondaryOf(const Instruction& instruction) {
  using enum VideoOperation;
  return std::array{Add, Minimum, Maximum,
                    None}[instruction.which({"add", "min", "max"}).value_or(3)];
}

/// Of `d`, `a` or `b`. A comparison names no type for its result, which is unsigned.
bool isSigned(const Instruction& instruction, unsigned operand) {
  const size_t unnamed = 3 - instruction.types.size();
  return operand >= unnamed && ptx::isSigned(instruction.type(operand - unnamed));
}

Part partOf(const Instruction& instruction, unsigned operand) {
  const std::string& selector = instruction.operands[operand].selector;
  if (selector.empty())
    return {0, 32, isSigned(instruction, operand)};
  const uint8_t bits = selector[0] == 'b' ? 8 : 16;
  return {static_cast<uint8_t>(bits * (selector[1] - '0')), bits, isSigned(instruction, operand)};
}

void decodeScalar(const Instruction& instruction, Emitter& emitter) {
  const ScalarMode mode{partOf(instruction, 0),   partOf(instruction, 1),   partOf(instruction, 2),
                        operationOf(instruction), secondaryOf(instruction), instruction.has("sat"),
                        instruction.has("wrap")};
  const auto& operands = instruction.operands;
  const Value c =
      operands[3].present() ? emitter.value(operands[3]) : emitter.constant(Width::Narrow, 0);
  emitter.lanes(scalar<scalarVideo>, emitter.value(operands[0]),
                {emitter.value(operands[1]), emitter.value(operands[2]), c}, {.mode = mode});
}

bool negatesProduct(const Instruction& instruction) {
  return instruction.operands[1].negated != instruction.operands[2].negated;
}

void decodeMultiplyAdd(const Instruction& instruction, Emitter& emitter) {
  MultiplyAddMode mode{{0, 32},
                       partOf(instruction, 1),
                       partOf(instruction, 2),
                       negatesProduct(instruction),
                       instruction.operands[3].negated,
                       instruction.has("po"),
                       instruction.has("sat")};
  mode.shift = instruction.has("shr7") ? 7 : instruction.has("shr15") ? 15 : 0;
  // The operands decide the result's sign, whatever type it is given.
  mode.d.isSigned = mode.a.isSigned || mode.b.isSigned || mode.negatesProduct || mode.negatesAddend;
  Instruction withoutMinus = instruction;
  for (Operand& operand : withoutMinus.operands)
    operand.negated = false;
  emitter.lanes(scalar<multiplyAdd>, withoutMinus, {.mode = mode});
}

unsigned laneCount(const Instruction& instruction) { return instruction.opcode().back() - '0'; }

/// A selector's digits, from the lowest lane up. Without one, lanes count from `first`.
std::array<uint8_t, 4> digitsOf(const Operand& operand, unsigned lanes, unsigned first) {
  std::array<uint8_t, 4> digits{};
  for (unsigned lane = 0; lane < lanes; ++lane)
    digits[lane] = operand.selector.empty() ? first + lane : operand.selector.rbegin()[lane] - '0';
  return digits;
}

void decodePacked(const Instruction& instruction, Emitter& emitter) {
  const unsigned lanes = laneCount(instruction);
  const std::string& mask = instruction.operands[0].selector;
  uint8_t written = 0;
  for (unsigned lane = 0; lane < lanes; ++lane)
    if (mask.empty() || mask.find(static_cast<char>('0' + lane)) != std::string::npos)
      written |= 1 << lane;
  const PackedMode mode{digitsOf(instruction.operands[1], lanes, 0),
                        digitsOf(instruction.operands[2], lanes, lanes),
                        static_cast<uint8_t>(32 / lanes),
                        written,
                        operationOf(instruction),
                        isSigned(instruction, 0),
                        isSigned(instruction, 1),
                        isSigned(instruction, 2),
                        instruction.has("sat"),
                        instruction.has("add")};
  emitter.lanes(scalar<packedVideo>, instruction, {.mode = mode});
}

/// Whether it is the letter, and then `least` to `most` digits below `limit`.
bool isSelector(std::string_view selector, char letter, unsigned least, unsigned most,
                unsigned limit) {
  const auto isDigit = [&](char digit) { return static_cast<unsigned>(digit - '0') < limit; };
  return selector.starts_with(letter) && selector.size() > least && selector.size() <= most + 1 &&
         std::ranges::all_of(selector.substr(1), isDigit);
}

std::string checkParts(const Instruction& instruction) {
  for (const Operand& operand : instruction.operands)
    if (const std::string& selector = operand.selector; !selector.empty() &&
                                                        !isSelector(selector, 'b', 1, 1, 4) &&
                                                        !isSelector(selector, 'h', 1, 1, 2))
      return "'." + selector + "' is not one of .b0, .b1, .b2, .b3, .h0 and .h1";
  return "";
}

std::string checkScalar(const Instruction& instruction) {
  const bool merges = !instruction.operands[0].selector.empty();
  const bool hasSecondary = secondaryOf(instruction) != VideoOperation::None;
  if (merges && hasSecondary)
    return "a result with a selector cannot have a secondary operation";
  if ((merges || hasSecondary) && !instruction.operands[3].present())
    return "a merge or a secondary operation needs a fourth operand";
  return checkParts(instruction);
}

std::string checkMultiplyAdd(const Instruction& instruction) {
  const int negations = negatesProduct(instruction) + instruction.operands[3].negated;
  if (negations == 2)
    return "either the product or the last operand may be negated, but not both";
  if (negations == 1 && instruction.has("po"))
    return "'.po' allows no negation";
  return checkParts(instruction);
}

std::string checkPacked(const Instruction& instruction) {
  const unsigned lanes = laneCount(instruction);
  const char letter = lanes == 2 ? 'h' : 'b';
  const std::string& mask = instruction.operands[0].selector;
  const bool descends = std::ranges::adjacent_find(mask, std::less_equal{}) == mask.end();
  if (!mask.empty() && !(isSelector(mask, letter, 1, lanes, lanes) && descends))
    return "'." + mask + "' is not a mask of lanes from high to low, such as " +
           (lanes == 2 ? ".h10" : ".b320");
  for (const unsigned operand : {1, 2})
    if (const std::string& selector = instruction.operands[operand].selector;
        !selector.empty() && !isSelector(selector, letter, lanes, lanes, 2 * lanes))
      return "'." + selector + "' does not select an element for each lane, as " +
             (lanes == 2 ? ".h32" : ".b7654") + " does";
  if (std::ranges::count(instruction.operands, Operand::Kind::Immediate, &Operand::kind) != 0)
    return "the operands must be registers";
  return "";
}

} // namespace

Family video() {
  const std::string sign = ".{u32,s32}", two = sign + sign, three = two + sign;
  const std::string tests = ".{eq,ne,lt,le,gt,ge}", secondary = ".{add,min,max}?";
  const std::string selected = "=u32.sel, u32.sel, u32.sel, u32";
  constexpr std::string_view byTheManual =
      "Follows the PTX manual. The code that ptxas makes for the card often gives other results.";
  return {"Video",
          {
              {"{vadd,vsub,vabsdiff,vmin,vmax}" + three + ".sat?" + secondary, selected + "?",
               decodeScalar, checkScalar, byTheManual},
              {"{vshl,vshr}" + two + ".u32.sat?.{clamp,wrap}" + secondary, selected + "?",
               decodeScalar, checkScalar, byTheManual},
              {"vmad" + three + ".po?.sat?.{shr7,shr15}?", "=u32, -u32.sel, -u32.sel, -u32",
               decodeMultiplyAdd, checkMultiplyAdd, byTheManual},
              {"vset" + two + tests + secondary, selected + "?", decodeScalar, checkScalar,
               byTheManual},
              {"{vadd2,vsub2,vavrg2,vabsdiff2,vmin2,vmax2}" + three + ".{sat,add}?", selected,
               decodePacked, checkPacked},
              {"{vadd4,vsub4,vavrg4,vabsdiff4,vmin4,vmax4}" + three + ".{sat,add}?", selected,
               decodePacked, checkPacked},
              {"{vset2,vset4}" + two + tests + ".add?", selected, decodePacked, checkPacked},
          }};
}

} // namespace vgpu::vm
