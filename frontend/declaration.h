// From a declaration's words to variables: types, sizes and alignments. All of it throws Failure.
#pragma once

#include "frontend/symbol.h"

namespace vgpu::ptx {

/// One declarator's meaning, without its initial value.
struct Declared {
  Variable variable;
  Symbol symbol; ///< Its kind is Register, Opaque or Variable. It has no index yet.
  /// Outermost first, with a vector's length last. 0 stands for an unknown one.
  std::vector<uint64_t> dimensions;
};

/// `mayLackSize` allows `name[]` with no initialiser, as a last parameter may be.
Declared declare(const syntax::Declaration& declaration, const syntax::Declarator& declarator,
                 bool mayLackSize = false);

/// The declarator's name, or all those that `name<N>` stands for.
std::vector<std::string> namesOf(const syntax::Declarator& declarator);

Linkage linkageNamed(std::string_view word);

/// Whether it declares `.global` or `.const` variables, which outlive a call.
bool belongsToModule(const syntax::Declaration& declaration);

/// What a caller must know of a parameter or a result.
struct Slot {
  Type type = Type::B32;
  uint64_t size = 0; ///< 0 for an array of any length.
};

struct Prototype {
  std::vector<Slot> results, parameters;
};

Prototype prototypeOf(const syntax::Signature& signature);

} // namespace vgpu::ptx
