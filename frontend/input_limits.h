// The limits on the PTX that we read. Past one, a module is refused at once.
#pragma once

#include <cstddef>
#include <cstdint>

namespace vgpu::ptx::limits {

/// Of all the sources of one module together.
inline constexpr size_t kTextBytes = size_t{512} << 20;
/// Of blocks, and of the brackets and operators in one expression.
inline constexpr unsigned kNesting = 200;
inline constexpr uint64_t kGlobalVariableBytes = uint64_t{64} << 30;
/// In any other state space. A launch has tighter limits of its own.
inline constexpr uint64_t kVariableBytes = uint64_t{1} << 30;
inline constexpr uint64_t kAlignment = uint64_t{1} << 24;
/// Of `name<N>`, unless it declares registers: those cost nothing until they are used.
inline constexpr uint64_t kNumberedNames = 256;
/// Of the targets that all of one function's indirect branches and calls list together.
inline constexpr size_t kTargets = size_t{1} << 20;
/// Reading stops after this many.
inline constexpr size_t kErrors = 20;

} // namespace vgpu::ptx::limits
