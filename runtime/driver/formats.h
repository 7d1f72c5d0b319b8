// What the formats of arrays and textures hold. Both APIs use it.
#pragma once

#include "runtime/driver/entry.h"
#include "vm/textures/texture.h"

namespace vgpu::driver {

/// Both throw if the format is invalid or not supported.
VGPU_API vm::TexelFormat texelFormatOf(CUarray_format format, unsigned channels);
VGPU_API vm::TexelFormat texelFormatOf(CUresourceViewFormat format);

/// Such a format is always read as fractions.
constexpr bool isNormalized(CUarray_format format) {
  return format >= CU_AD_FORMAT_UNORM_INT8X1 && format <= CU_AD_FORMAT_SNORM_INT16X4;
}

} // namespace vgpu::driver
