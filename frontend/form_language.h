// A Form's two texts, read. form.h describes the language.
#pragma once

#include "frontend/form.h"

#include <map>
#include <mutex>
#include <span>

namespace vgpu::ptx {

/// A place in a pattern for one modifier.
struct Place {
  std::vector<std::string> choices;
  bool optional = false;
};

/// What one operand may be.
struct Role {
  enum class Kind : uint8_t { Value, Address, Handle, Label, Labels, Call };
  enum class Count : uint8_t { One, Fixed, Vector, Any, Parts };

  Kind kind = Kind::Value;
  std::optional<Type> fixedType; ///< Otherwise that of the type modifier at `typePosition`.
  unsigned typePosition = 0;
  bool doubled = false;
  Count count = Count::One;
  unsigned length = 0; ///< For Count::Fixed.
  char negation = 0;   ///< The sign that may precede it: '!' or '-'.
  bool written = false, sink = false, wider = false, symbol = false, literal = false;
  bool selector = false, optional = false;
  bool afterBar = false;      ///< It is the `p` of `d|p`.
  std::optional<Space> space; ///< Of an address, unless that is the instruction's.
  std::vector<Role> parts;    ///< Of a handle's brackets.

  Type typeIn(const Instruction& instruction) const;
};

struct ReadForm {
  uint32_t index = 0;
  std::vector<Place> places; ///< Without the opcode.
  std::vector<Role> roles;
  /// How many places are part of the instruction's name, as in `cp.async.bulk`, and cannot move.
  size_t namePlaces = 0;
};

struct FormTable::Index {
  struct Opcode {
    std::vector<uint32_t> indices;
    mutable std::once_flag read;
    mutable std::vector<ReadForm> forms;
  };

  /// Throws std::logic_error if one of them is malformed.
  std::span<const ReadForm> formsOf(std::string_view opcode) const;

  std::vector<Form> forms;
  std::map<std::string, Opcode, std::less<>> opcodes;
};

} // namespace vgpu::ptx
