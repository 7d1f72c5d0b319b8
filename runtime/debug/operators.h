// What the operators of an expression do. They follow C, and throw Error where it would refuse.
#pragma once

#include "runtime/debug/scope.h"

namespace vgpu::debug {

bool isTrue(const Scope& scope, const Value& value);
Value truthValue(bool truth);
Value convert(const Scope& scope, const Value& value, const TypePtr& type);
/// What a pointer, an array or a plain address leads to, or the element `index` places after that.
Value dereference(const Scope& scope, const Value& pointer, const Value& index = {});
Value memberOf(const Value& structure, std::string_view name);

Value applyUnary(const Scope& scope, char symbol, const Value& operand);
/// For all but `&&` and `||`.
Value applyBinary(const Scope& scope, std::string_view symbol, const Value& left,
                  const Value& right);

} // namespace vgpu::debug
