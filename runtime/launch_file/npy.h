// NumPy's .npy files, and raw files of elements.
#pragma once

#include "runtime/launch_file/array.h"

#include <optional>

namespace vgpu::launch {

/// Reads versions 1 to 3, of any shape, order and byte order. The elements come out as from
/// `numpy.load(...).ravel()`, and booleans as u8.
Array parseNpy(std::string_view contents);

/// Reads a .npy file, whose elements must be stored as `type` if that is given. Any other file is
/// raw elements of `type`.
Array readArray(const std::string& path, std::optional<ElementType> type);

/// Writes the file whole or not at all: as `numpy.save` would if its name ends in ".npy", with
/// bf16 as u16, and otherwise raw.
void writeArray(const std::string& path, ArrayView array);

} // namespace vgpu::launch
