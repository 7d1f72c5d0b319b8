// Expressions in the manner of C, with gdb's `@` for arrays and cuda-gdb's `@shared` in casts.
#pragma once

#include "runtime/debug/operators.h"

namespace vgpu::debug {

/// Names are looked up each time. It throws Error, as does `parseExpression`.
using Expression = std::function<Value(const Scope&)>;

Expression parseExpression(std::string_view text);

} // namespace vgpu::debug
