// Flat arrays of numbers, in the types that launch files name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace vgpu::launch {

using Bytes = std::vector<std::byte>;

struct ElementType {
  enum class Kind : uint8_t { Unsigned, Signed, Float, BFloat };

  Kind kind = Kind::Unsigned;
  unsigned size = 1; ///< In bytes.

  /// Throws if `name` is none of `names()`.
  static ElementType named(std::string_view name);
  static const std::vector<std::string>& names();

  std::string name() const;
  bool isFloat() const { return kind == Kind::Float || kind == Kind::BFloat; }
  bool operator==(const ElementType&) const = default;
};

/// Holds every s64 and every u64.
using Integer = __int128;
using Number = std::variant<Integer, double>;

/// Reads a decimal or hexadecimal integer, a decimal fraction, "inf" or "nan".
Number parseNumber(std::string_view text);
double toDouble(const Number& number);

/// Throws unless the number is whole and fits `type`'s bits, as either a signed or unsigned value.
Integer toInteger(const Number& number, ElementType type);
/// The bits of the nearest value of a floating-point type.
uint64_t roundTo(ElementType type, double value);
/// The bits of `number` in `type`. Throws as `toInteger` does.
uint64_t encode(ElementType type, const Number& number);
/// Adds the low bytes of `bits`.
void append(Bytes& bytes, uint64_t bits, unsigned size);

double valueOf(ElementType type, uint64_t bits);
/// The shortest text that reads back as the same value.
std::string toText(ElementType type, uint64_t bits);

struct ArrayView {
  ElementType type;
  std::span<const std::byte> bytes;

  size_t size() const { return bytes.size() / type.size; }
  uint64_t bits(size_t index) const;
  /// Tells whether the contents have changed, without a copy of them.
  uint64_t hash() const;
  std::string text(size_t index) const { return toText(type, bits(index)); }
};

struct Array {
  ElementType type;
  Bytes bytes;

  ArrayView view() const { return {type, bytes}; }
};

} // namespace vgpu::launch
