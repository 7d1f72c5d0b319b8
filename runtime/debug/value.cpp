#include "runtime/debug/value.h"

#include "runtime/status.h"

#include <llvm/ADT/APInt.h>
#include <llvm/ADT/StringExtras.h>

namespace vgpu::debug {
namespace {

using NumberKind = ElementType::Kind;
using launch::toText;
using rt::text;

constexpr unsigned kMostScalars = 200;

TypePtr make(Type type) { return std::make_shared<Type>(std::move(type)); }

std::string characterText(ElementType number, uint64_t bits) {
  const auto character = static_cast<char>(bits);
  return toText(number, bits) +
         (llvm::isPrint(character) ? text(" '", std::string(1, character), "'") : "");
}

std::string formatted(ElementType number, uint64_t bits, char letter) {
  switch (letter) {
  case 'x':
    return hex(bits);
  case 't':
    return llvm::toString(llvm::APInt(64, bits), 2, false);
  case 'c':
    return characterText({NumberKind::Signed, 1}, bits & 0xff);
  case 'f':
    return toText(
        {number.isFloat() || number.size == 1 ? number.kind : NumberKind::Float, number.size},
        bits);
  default:
    return toText({letter == 'd' ? NumberKind::Signed : NumberKind::Unsigned, number.size}, bits);
  }
}

class Writer {
public:
  explicit Writer(const Format& format) : format_(format) {}

  std::string write(const Type& type, std::span<const std::byte> bytes) {
    if (type.kind == Type::Kind::Void)
      return "void";
    if (!type.isScalar())
      return "{" + (type.kind == Type::Kind::Array ? elements(type, bytes) : members(type, bytes)) +
             "}";
    if (bytes.size() < type.size)
      return "...";
    ++scalars_;
    return scalar(type, launch::ArrayView{type.number, bytes}.bits(0));
  }

private:
  std::string scalar(const Type& type, uint64_t bits) const {
    if (format_.letter != 0)
      return formatted(type.number, bits, format_.letter);
    if (type.kind == Type::Kind::Bool)
      return bits != 0 ? "true" : "false";
    if (type.kind == Type::Kind::Character)
      return characterText(type.number, bits);
    // PTX keeps pointers in plain integers.
    const bool mayPoint = !type.number.isFloat() && type.size == sizeof(uint64_t);
    const std::string name =
        mayPoint && format_.nameAddress ? format_.nameAddress(vm::placeOf(type.space, bits)) : "";
    if (!name.empty())
      return hex(bits) + " <" + name + ">";
    return type.kind == Type::Kind::Number ? toText(type.number, bits) : hex(bits);
  }

  std::string elements(const Type& array, std::span<const std::byte> bytes) {
    const TypePtr element = array.target();
    std::string list;
    for (uint64_t offset = 0; offset < array.size; offset += element->size) {
      list += offset == 0 ? "" : ", ";
      if (scalars_ >= kMostScalars || offset >= bytes.size())
        return list + "...";
      list += write(*element, bytes.subspan(offset));
    }
    return list;
  }

  std::string members(const Type& type, std::span<const std::byte> bytes) {
    std::string list;
    for (const auto& [name, offset, member] : type.members)
      list += text(list.empty() ? "" : ", ", name, name.empty() ? "" : " = ",
                   offset <= bytes.size() ? write(*member, bytes.subspan(offset)) : "...");
    return list;
  }

  const Format& format_;
  unsigned scalars_ = 0;
};

} // namespace

TypePtr numberType(ElementType number, const std::string& name) {
  return make({Type::Kind::Number, name.empty() ? number.name() : name, number.size, number});
}

TypePtr integerType(unsigned size, bool isSigned) {
  return numberType({isSigned ? NumberKind::Signed : NumberKind::Unsigned, size});
}

TypePtr boolType() { return make({Type::Kind::Bool, "bool", 1}); }

TypePtr typeFor(ptx::Type type) {
  using enum ptx::Type;
  if (type == Pred)
    return boolType();
  if (type == F16 || type == F32 || type == F64 || type == BF16)
    return numberType({type == BF16 ? NumberKind::BFloat : NumberKind::Float, bytesOf(type)});
  return integerType(std::min<unsigned>(bytesOf(type), sizeof(uint64_t)),
                     isSigned(type) || (isBits(type) && type != B8));
}

TypePtr pointerTo(const TypePtr& target, ptx::Space space) {
  const ElementType address{NumberKind::Unsigned, sizeof(uint64_t)};
  return make({Type::Kind::Pointer, target->name + "*", address.size, address,
               [target] { return target; }, space});
}

TypePtr arrayOf(const TypePtr& element, uint64_t count) {
  std::string name = element->name;
  name.insert(std::min(name.find('['), name.size()), text("[", count, "]"));
  return make({.kind = Type::Kind::Array,
               .name = name,
               .size = llvm::SaturatingMultiply(element->size, count),
               .target = [element] { return element; }});
}

std::string textOf(const Type& type, std::span<const std::byte> bytes, const Format& format) {
  return Writer(format).write(type, bytes);
}

std::string hex(uint64_t value) { return "0x" + llvm::utohexstr(value, /*LowerCase=*/true); }

} // namespace vgpu::debug
