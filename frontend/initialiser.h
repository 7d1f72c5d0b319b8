// A variable's initial bytes, and the addresses among them.
#pragma once

#include "frontend/symbol.h"

#include <functional>
#include <span>

namespace vgpu::ptx {

using SymbolFinder = std::function<const Symbol*(const std::string&)>;

/// Fills in `initial` and `relocations`. Throws Failure.
void initialise(Variable& variable, std::span<const uint64_t> dimensions,
                const syntax::Expression& value, const SymbolFinder& find);

} // namespace vgpu::ptx
