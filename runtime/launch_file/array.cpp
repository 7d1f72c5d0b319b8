#include "runtime/launch_file/array.h"

#include "runtime/launch_file/input.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/xxhash.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace vgpu::launch {

using Kind = ElementType::Kind;

static_assert(std::endian::native == std::endian::little, "elements are the low bytes of a word");

const std::vector<std::string>& ElementType::names() {
  static const std::vector<std::string> all = {"f32", "f64", "f16", "bf16", "s32", "s64",
                                               "s16", "s8",  "u32", "u64",  "u16", "u8"};
  return all;
}

ElementType ElementType::named(std::string_view name) {
  if (!llvm::is_contained(names(), name))
    throw badInput("unknown type '{0}'; the types are {1}", name, llvm::join(names(), " "));
  if (name == "bf16")
    return {Kind::BFloat, 2};
  const unsigned size = std::stoul(std::string(name.substr(1))) / 8;
  if (name[0] == 'f')
    return {Kind::Float, size};
  return {name[0] == 's' ? Kind::Signed : Kind::Unsigned, size};
}

std::string ElementType::name() const {
  constexpr std::array kPrefixes = {"u", "s", "f", "bf"};
  return kPrefixes[static_cast<size_t>(kind)] + std::to_string(size * 8);
}

namespace {

template <class... Format> std::string charsOf(Format... format) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), format...).ptr};
}

std::string textOf(const Number& number) {
  const Integer* whole = std::get_if<Integer>(&number);
  if (!whole)
    return charsOf(std::get<double>(number));
  return *whole < 0 ? charsOf(static_cast<int64_t>(*whole))
                    : charsOf(static_cast<uint64_t>(*whole));
}

/// The standard library has no shortest form for 16-bit floats, and five digits always do.
std::string shortestHalf(ElementType type, uint64_t bits) {
  const double value = valueOf(type, bits);
  for (int digits = 1; digits <= 5; ++digits) {
    const double rounded =
        toDouble(parseNumber(charsOf(value, std::chars_format::general, digits)));
    if (roundTo(type, rounded) == bits)
      return charsOf(rounded);
  }
  return charsOf(value);
}

} // namespace

Number parseNumber(std::string_view text) {
  llvm::StringRef digits = text;
  const bool negative = digits.consume_front("-");
  if (!negative)
    digits.consume_front("+");
  llvm::StringRef whole = digits;
  uint64_t magnitude = 0;
  const unsigned base = whole.consume_front_insensitive("0x") ? 16 : 10;
  // Only a float can hold "-0".
  if (!whole.getAsInteger(base, magnitude) &&
      (!negative || (magnitude > 0 && magnitude <= uint64_t{1} << 63)))
    return negative ? -Integer{magnitude} : Integer{magnitude};

  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end() || digits.starts_with("-"))
    throw badInput("'{0}' is not a number", text);
  return negative ? -value : value;
}

double toDouble(const Number& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

Integer toInteger(const Number& number, ElementType type) {
  const double real = toDouble(number);
  if (std::trunc(real) != real)
    throw badInput("{0} is not a whole number, as {1} needs", textOf(number), type.name());
  const Integer limit = Integer{1} << (type.size * 8);
  if (std::abs(real) <= static_cast<double>(limit)) {
    const auto whole = std::visit([](auto value) { return static_cast<Integer>(value); }, number);
    if (whole >= -limit / 2 && whole < limit)
      return whole;
  }
  throw badInput("{0} does not fit in {1}", textOf(number), type.name());
}

uint64_t roundTo(ElementType type, double value) {
  if (type.size == 8)
    return std::bit_cast<uint64_t>(value);
  if (type == ElementType{Kind::Float, 2})
    return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  const auto single = std::bit_cast<uint32_t>(static_cast<float>(value));
  // The format defines bf16 as f32, rounded again to nearest even.
  return type.size == 4 ? single : (single + 0x7FFF + ((single >> 16) & 1)) >> 16;
}

uint64_t encode(ElementType type, const Number& number) {
  if (!type.isFloat())
    return static_cast<uint64_t>(toInteger(number, type));
  // By way of double, a large integer would be rounded twice.
  const Integer* whole = std::get_if<Integer>(&number);
  return roundTo(type, whole && type.size < 8 ? static_cast<float>(*whole) : toDouble(number));
}

void append(Bytes& bytes, uint64_t bits, unsigned size) {
  const auto word = std::as_bytes(std::span(&bits, 1));
  bytes.insert(bytes.end(), word.begin(), word.begin() + size);
}

double valueOf(ElementType type, uint64_t bits) {
  if (type.kind == Kind::Unsigned)
    return static_cast<double>(bits);
  if (type.kind == Kind::Signed)
    return static_cast<double>(llvm::SignExtend64(bits, type.size * 8));
  if (type.size == 8)
    return std::bit_cast<double>(bits);
  if (type == ElementType{Kind::Float, 2})
    return static_cast<double>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
  return std::bit_cast<float>(static_cast<uint32_t>(type.size == 4 ? bits : bits << 16));
}

std::string toText(ElementType type, uint64_t bits) {
  if (type.kind == Kind::Unsigned)
    return charsOf(bits);
  if (type.kind == Kind::Signed)
    return charsOf(llvm::SignExtend64(bits, type.size * 8));
  if (type.size == 2)
    return shortestHalf(type, bits);
  const double value = valueOf(type, bits);
  return type.size == 4 ? charsOf(static_cast<float>(value)) : charsOf(value);
}

uint64_t ArrayView::hash() const {
  return llvm::xxh3_64bits({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
}

uint64_t ArrayView::bits(size_t index) const {
  uint64_t word = 0;
  std::memcpy(&word, &bytes[index * type.size], type.size);
  return word;
}

} // namespace vgpu::launch
