// A family is one file of related instructions: their forms, each beside what it does.
#pragma once

#include "frontend/form.h"
#include "vm/emitter.h"

#include <string>
#include <vector>

namespace vgpu::vm {

using Decoder = void (*)(const ptx::Instruction&, Emitter&);

struct Definition {
  std::string pattern, operands; ///< See ptx::Form.
  Decoder decode;
  std::string (*check)(const ptx::Instruction&) = nullptr;
  /// For the manual: where the result may differ from an H100's.
  std::string_view caveat;
};

struct Family {
  std::string_view title;
  std::vector<Definition> definitions;
};

#define VGPU_FAMILY(name) Family name();
#include "vm/isa/families.def"
#undef VGPU_FAMILY

/// Calls `use.template operator()<T>()` with the first of `Types` that has the size, the sign and
/// the kind (integer or floating point) of `type`. Untyped bits count as unsigned.
template <class... Types, class Use> void withType(ptx::Type type, Use use) {
  const bool found =
      (... ||
       (sizeof(Types) == ptx::bytesOf(type) && std::is_integral_v<Types> != ptx::isFloat(type) &&
        (ptx::isFloat(type) || std::is_signed_v<Types> == ptx::isSigned(type)) &&
        (use.template operator()<Types>(), true)));
  if (!found)
    throw std::logic_error("a form allows a type that its decoder lacks");
}

} // namespace vgpu::vm
