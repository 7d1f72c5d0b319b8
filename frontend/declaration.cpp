#include "frontend/declaration.h"

#include "frontend/constant.h"
#include "frontend/input_limits.h"
#include "frontend/reporter.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace vgpu::ptx {
namespace {

using syntax::Declaration;
using syntax::Declarator;
using syntax::Directive;

/// The others exist only in instructions, and are held in untyped bits.
constexpr auto kDeclarableTypes = std::to_array<std::string_view>(
    {"b32", "u32", "s32", "f32", "b64", "u64", "s64", "f64", "b16", "u16", "s16", "f16", "b8", "u8",
     "s8", "b128", "f16x2", "pred"});

Type declarableType(syntax::Word word) {
  const std::string_view name = word.text.substr(1);
  const std::optional<Type> type = typeNamed(name);
  if (std::ranges::count(kDeclarableTypes, name) != 0)
    return *type;
  if (type)
    fail("bad-declaration", word.range,
         "only instructions can name " + quote(word.text) + "; declare it as '.b" +
             std::to_string(8 * bytesOf(*type)) + "'");
  const std::vector<std::string> known(kDeclarableTypes.begin(), kDeclarableTypes.end());
  fail("bad-declaration", word.range,
       "unknown type " + quote(word.text) + didYouMean(name, known, "."));
}

uint32_t alignmentOf(const Directive& qualifier) {
  const uint64_t alignment = integerLiteral(qualifier.arguments.at(0));
  if (!std::has_single_bit(alignment) || alignment > limits::kAlignment)
    fail("bad-declaration", qualifier.arguments[0].range,
         "an alignment must be a power of two, at most " + std::to_string(limits::kAlignment));
  return alignment;
}

void readQualifiers(const Declaration& declaration, Declared& result) {
  bool typed = false;
  for (const Directive& qualifier : declaration.qualifiers) {
    const std::string_view word = qualifier.name.text;
    // What follows `.ptr` describes the memory that the parameter points to.
    if (word == ".ptr" && declaration.space.text == ".param")
      break;
    if (word == ".align") {
      result.variable.alignment = alignmentOf(qualifier);
    } else if (word == ".attribute") {
      result.variable.managed |=
          std::ranges::count(qualifier.arguments, ".managed", &syntax::Word::text) != 0;
    } else if (word == ".v2" || word == ".v4" || word == ".v8") {
      result.symbol.vectorLength = word.back() - '0';
    } else if (std::exchange(typed, true)) {
      fail("bad-declaration", qualifier.name.range, "expected a name before " + quote(word));
    } else if (word == ".texref" || word == ".surfref" || word == ".samplerref") {
      result.symbol.kind = Symbol::Kind::Opaque;
      result.symbol.type = Type::B64;
    } else {
      result.symbol.type = declarableType(qualifier.name);
    }
  }
  if (!typed)
    fail("bad-declaration", declaration.space.range,
         "expected a type, such as '.u32', after " + quote(declaration.space.text));
}

uint64_t elementCount(const syntax::Expression& initial) {
  if (initial.kind == syntax::Expression::Kind::Table)
    return std::ranges::count(initial.text, ',') + 1;
  return initial.children.size();
}

void readDimensions(const Declarator& declarator, bool mayLackSize, Declared& result) {
  for (const auto& written : declarator.dimensions) {
    const bool outermost = result.dimensions.empty();
    uint64_t length = written ? evaluateInteger(*written) : 0;
    if (length == 0 && outermost && declarator.initial)
      length = elementCount(*declarator.initial);
    if (length == 0 && !(outermost && mayLackSize))
      fail("bad-declaration", declarator.name.range,
           "the array " + quote(declarator.name.text) + " needs a size, unless it is '.extern'");
    result.dimensions.push_back(length);
  }
  if (result.symbol.vectorLength > 1)
    result.dimensions.push_back(result.symbol.vectorLength);
}

uint64_t sizeOf(const Declared& declared) {
  const Variable& variable = declared.variable;
  const uint64_t most =
      variable.space == Space::Global ? limits::kGlobalVariableBytes : limits::kVariableBytes;
  uint64_t size = bytesOf(variable.type);
  for (const uint64_t length : declared.dimensions)
    if (__builtin_mul_overflow(size, length, &size) || size > most)
      fail("limit", variable.range,
           quote(variable.name) + " is larger than " + std::to_string(most >> 30) + " GiB");
  return size;
}

void checkUse(const Declaration& declaration, const Declarator& declarator, const Symbol& symbol) {
  const auto refuse = [&](const std::string& why) {
    fail("bad-declaration", declarator.name.range, quote(declarator.name.text) + " " + why);
  };
  const bool inRegister = declaration.space.text == ".reg";
  if (declarator.name.text.find('.') != std::string_view::npos)
    refuse("cannot be a name, as it has a dot");
  if (inRegister && !declarator.dimensions.empty())
    refuse("is a register, so it cannot be an array; 'name<N>' declares N registers");
  if (symbol.type == Type::Pred && (!inRegister || symbol.vectorLength > 1))
    refuse("is a predicate, so it must be a scalar register");
  if (declarator.initial && !belongsToModule(declaration))
    refuse("cannot have an initial value: only .global and .const variables can");
  if (declarator.initial && (declaration.linkage.text == ".extern" || declarator.count))
    refuse("cannot have an initial value here");
}

std::vector<Slot> slotsOf(const std::vector<Declaration>& declarations) {
  std::vector<Slot> slots;
  for (const Declaration& declaration : declarations) {
    const Declared declared = declare(declaration, declaration.declarators.at(0), true);
    const Symbol& symbol = declared.symbol;
    if (symbol.kind == Symbol::Kind::Register)
      slots.insert(slots.end(), symbol.vectorLength, {symbol.type, bytesOf(symbol.type)});
    else
      slots.push_back({symbol.type, declared.variable.size});
  }
  return slots;
}

} // namespace

Declared declare(const Declaration& declaration, const Declarator& declarator, bool mayLackSize) {
  Declared result;
  const std::optional<Space> space = spaceNamed(declaration.space.text.substr(1));
  result.symbol.kind = space ? Symbol::Kind::Variable : Symbol::Kind::Register;
  result.symbol.space = space.value_or(Space::Generic);
  readQualifiers(declaration, result);
  checkUse(declaration, declarator, result.symbol);

  Variable& variable = result.variable;
  variable.name = declarator.name.text;
  variable.range = declarator.name.range;
  variable.space = result.symbol.space;
  variable.type = result.symbol.type;
  variable.linkage = linkageNamed(declaration.linkage.text);
  variable.alignment =
      std::max(variable.alignment, bytesOf(variable.type) * result.symbol.vectorLength);
  readDimensions(declarator, mayLackSize || variable.linkage == Linkage::Extern, result);
  variable.size = sizeOf(result);
  return result;
}

std::vector<std::string> namesOf(const Declarator& declarator) {
  const std::string stem(declarator.name.text);
  if (!declarator.count)
    return {stem};
  const uint64_t count = integerLiteral(*declarator.count);
  if (count > limits::kNumberedNames)
    fail("limit", declarator.count->range,
         "only registers can be numbered past " + std::to_string(limits::kNumberedNames));
  std::vector<std::string> names(count);
  for (uint64_t number = 0; number < count; ++number)
    names[number] = stem + std::to_string(number);
  return names;
}

Linkage linkageNamed(std::string_view word) {
  if (word == ".visible")
    return Linkage::Visible;
  if (word == ".weak")
    return Linkage::Weak;
  if (word == ".common")
    return Linkage::Common;
  return word == ".extern" ? Linkage::Extern : Linkage::Internal;
}

bool belongsToModule(const Declaration& declaration) {
  return declaration.space.text == ".global" || declaration.space.text == ".const";
}

Prototype prototypeOf(const syntax::Signature& signature) {
  return {slotsOf(signature.results), slotsOf(signature.parameters)};
}

} // namespace vgpu::ptx
