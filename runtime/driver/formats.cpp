#include "runtime/driver/formats.h"

namespace vgpu::driver {

vm::TexelFormat texelFormatOf(CUarray_format format, unsigned channels) {
  using enum vm::ChannelKind;
  require(channels == 1 || channels == 2 || channels == 4);
  const auto texel = [channels](vm::ChannelKind kind, unsigned bytes) {
    return vm::TexelFormat{kind, static_cast<uint8_t>(bytes), static_cast<uint8_t>(channels)};
  };
  if (format >= CU_AD_FORMAT_UNSIGNED_INT8 && format <= CU_AD_FORMAT_UNSIGNED_INT32)
    return texel(Unsigned, 1 << (format - CU_AD_FORMAT_UNSIGNED_INT8));
  if (format >= CU_AD_FORMAT_SIGNED_INT8 && format <= CU_AD_FORMAT_SIGNED_INT32)
    return texel(Signed, 1 << (format - CU_AD_FORMAT_SIGNED_INT8));
  if (format == CU_AD_FORMAT_HALF || format == CU_AD_FORMAT_FLOAT)
    return texel(Float, format / 8);
  if (isNormalized(format)) {
    // They are listed by sign, then by size, then by the number of channels.
    const unsigned index = format - CU_AD_FORMAT_UNORM_INT8X1;
    require(channels == 1U << index % 3);
    return texel(index < 6 ? Unsigned : Signed, index % 6 < 3 ? 1 : 2);
  }
  require(format > CU_AD_FORMAT_FLOAT && format < CU_AD_FORMAT_UNORM_INT8X1);
  fail(CUDA_ERROR_NOT_SUPPORTED, "vgpu does not support compressed, packed or video formats");
}

vm::TexelFormat texelFormatOf(CUresourceViewFormat format) {
  // They are listed by type, then by the number of channels.
  constexpr std::array types{CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,
                             CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
                             CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32,
                             CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT};
  const unsigned index = format - CU_RES_VIEW_FORMAT_UINT_1X8;
  require(index <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7 - CU_RES_VIEW_FORMAT_UINT_1X8);
  if (index / 3 >= types.size())
    fail(CUDA_ERROR_NOT_SUPPORTED, "vgpu does not support block-compressed views");
  return texelFormatOf(types[index / 3], 1U << index % 3);
}

} // namespace vgpu::driver
