#include "frontend/initialiser.h"

#include "frontend/constant.h"
#include "frontend/reporter.h"

#include <bit>
#include <charconv>
#include <cstring>

namespace vgpu::ptx {
namespace {

using syntax::Expression;
using Kind = Expression::Kind;

bool isGeneric(const Expression& value) {
  return value.kind == Kind::Apply && value.text == "generic";
}

bool isAddress(const Expression& value) {
  return value.isSymbol() || isGeneric(value) ||
         (value.isBinary("+") && isAddress(value.children[0]));
}

/// Which byte a mask such as `0xff00(...)` selects.
uint8_t maskedByte(const Expression& mask) {
  const uint64_t bits = integerLiteral({mask.text, mask.range});
  const int shift = std::countr_zero(bits);
  if (bits == 0 || shift % 8 != 0 || bits >> shift != 0xFF)
    fail("bad-initialiser", mask.range, "a mask must select one whole byte, as 0xff00 does");
  return shift / 8;
}

class Filler {
public:
  Filler(Variable& variable, const SymbolFinder& find)
      : variable_(variable), find_(find), width_(bytesOf(variable.type)) {}

  /// Like ptxas, and unlike C, it packs the elements end to end even when an inner list is short.
  void fill(const Expression& value, std::span<const uint64_t> dimensions) {
    const bool isList = value.kind == Kind::Braces || value.kind == Kind::Table;
    if (isList == dimensions.empty() || (value.kind == Kind::Table && dimensions.size() > 1))
      fail("bad-initialiser", value.range,
           "the braces do not match the dimensions of " + quote(variable_.name));
    if (!isList)
      return element(value);
    if (value.kind == Kind::Table)
      return table(value, dimensions[0]);
    checkLength(value, value.children.size(), dimensions[0]);
    for (const Expression& child : value.children)
      fill(child, dimensions.subspan(1));
  }

private:
  static void checkLength(const Expression& list, uint64_t length, uint64_t most) {
    if (length > most)
      fail("bad-initialiser", list.range, "there is room for only " + counted(most, "element"));
  }

  void table(const Expression& list, uint64_t most) {
    uint64_t count = 0;
    for (size_t at = 0; at < list.text.size(); ++count) {
      Constant constant;
      const char* end = list.text.data() + list.text.size();
      at = std::from_chars(&list.text[at], end, constant.bits).ptr - list.text.data() + 2;
      checkLength(list, count + 1, most);
      append(constant, list.range);
    }
  }

  void element(const Expression& written) {
    const bool masked = written.kind == Kind::Apply && !isGeneric(written);
    const Expression& value = masked ? written.children[0] : written;
    const uint8_t firstByte = masked ? maskedByte(written) : 0;
    if (!isAddress(value)) {
      const Constant constant = masked ? Constant{Constant::Kind::Unsigned,
                                                  evaluateInteger(value) >> 8 * firstByte & 0xFF}
                                       : evaluate(value);
      return append(constant, written.range);
    }
    if (!masked && width_ != 4 && width_ != 8)
      fail("bad-initialiser", value.range, "an address needs a 64-bit element, or a mask");
    Relocation relocation{.offset = variable_.initial.size(),
                          .bytes = static_cast<uint8_t>(masked ? 1 : width_),
                          .firstByte = firstByte};
    readAddress(value, relocation);
    append({}, written.range);
    variable_.relocations.push_back(std::move(relocation));
  }

  void readAddress(const Expression& value, Relocation& relocation) const {
    Operand& target = relocation.target;
    if (!value.isSymbol()) {
      if (!isAddress(value))
        fail("bad-initialiser", value.range, "expected the name of a variable");
      relocation.generic |= isGeneric(value);
      target.value += isGeneric(value) ? 0 : evaluateInteger(value.children[1]);
      return readAddress(value.children[0], relocation);
    }
    const Symbol* symbol = find_(std::string(value.text));
    if (!symbol)
      fail("unknown-name", value.range, quote(value.text) + " is not declared");
    const bool function = symbol->kind == Symbol::Kind::Function;
    if (symbol->kind == Symbol::Kind::Opaque)
      fail("unsupported", value.range, "vgpu does not support texture and surface references");
    if (!function && symbol->space != Space::Global && symbol->space != Space::Const)
      fail("bad-initialiser", value.range,
           "only a function or a .global or .const variable has a fixed address");
    target.kind = function ? Operand::Kind::Function : Operand::Kind::ModuleVariable;
    target.type = Type::U64;
    target.index = symbol->index;
    target.range = value.range;
  }

  void append(Constant constant, Range range) {
    // Here, unlike in an instruction, untyped bits take a number of either precision.
    const bool real = variable_.type == Type::B32 && !constant.isInteger();
    const std::optional<uint64_t> bits = constant.as(real ? Type::F32 : variable_.type);
    if (!bits)
      fail("bad-initialiser", range,
           "this value does not suit the type '." + std::string(nameOf(variable_.type)) + "'");
    const size_t offset = variable_.initial.size();
    variable_.initial.resize(offset + width_);
    std::memcpy(&variable_.initial[offset], &*bits, std::min(width_, sizeof *bits));
  }

  Variable& variable_;
  const SymbolFinder& find_;
  uint64_t width_;
};

} // namespace

void initialise(Variable& variable, std::span<const uint64_t> dimensions, const Expression& value,
                const SymbolFinder& find) {
  Filler(variable, find).fill(value, dimensions);
}

} // namespace vgpu::ptx
