// The operations of asynchronous reductions, on runs of elements.
#pragma once

#include "vm/numerics/reducers.h"

#include <cstddef>

namespace vgpu::vm {

/// Combines `bytes` of elements into `to`, each of them atomically.
using Reduction = void (*)(std::byte* to, const std::byte* from, size_t bytes);

/// The plain copy, in the same shape.
void copyBytes(std::byte* to, const std::byte* from, size_t bytes);

/// Null where the card has no such operation on the type. Unlike `atom`, an f32 sum keeps
/// subnormals unless it `flushes`.
Reduction reductionFor(Reducer reducer, ptx::Type type, bool flushes = false);

} // namespace vgpu::vm
