// The types and values of a debugger's expressions, and their text.
#pragma once

#include "runtime/launch_file/array.h"
#include "vm/observer.h"

namespace vgpu::debug {

using launch::ElementType;

struct Type;
using TypePtr = std::shared_ptr<const Type>;

struct Type {
  enum class Kind : uint8_t { Void, Number, Bool, Character, Pointer, Reference, Array, Struct };

  struct Member {
    std::string name; ///< Empty for a base class.
    uint64_t offset;
    TypePtr type;
  };

  Kind kind = Kind::Void;
  std::string name;
  uint64_t size = 0;
  ElementType number; ///< How a scalar is held.
  /// What it points to or is an array of. It is found late, since types may refer to themselves.
  std::function<TypePtr()> target;
  ptx::Space space = ptx::Space::Generic; ///< That a pointer leads into.
  std::vector<Member> members;

  bool isScalar() const { return kind != Kind::Void && kind < Kind::Array; }
};

TypePtr numberType(ElementType number, const std::string& name = {});
TypePtr integerType(unsigned size, bool isSigned);
TypePtr boolType();
/// Bits that have no other meaning count as signed, as the `int` that they mostly are.
TypePtr typeFor(ptx::Type type);
TypePtr pointerTo(const TypePtr& target, ptx::Space space);
TypePtr arrayOf(const TypePtr& element, uint64_t count);

struct Value {
  TypePtr type;
  std::optional<vm::Place> place; ///< Where it lies, if it is in memory.
  uint64_t bits = 0;              ///< Otherwise.
};

struct Format {
  /// As gdb's: 'x', 't', 'd', 'u' or 'c', or 'f' to take the bits for a float's. 0 suits the type.
  char letter = 0;
  /// Gives a text such as "buffer 'x'+16", or an empty one. May be null.
  std::function<std::string(vm::Place)> nameAddress;
};

/// Shows the first part of a long array, or of one whose `bytes` end early.
std::string textOf(const Type& type, std::span<const std::byte> bytes, const Format& format);
std::string hex(uint64_t value);

} // namespace vgpu::debug
