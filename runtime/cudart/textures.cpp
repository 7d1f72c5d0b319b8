// Arrays, and texture and surface objects. Copies to and from arrays are with the other copies.
#include "runtime/cudart/entry.h"
#include "runtime/driver/formats.h"

#include <algorithm>

#include <cstring>

namespace vgpu::cudart {
namespace {

using driver::isNormalized;

/// A format in the driver's terms.
struct Format {
  CUarray_format type = CU_AD_FORMAT_MAX;
  unsigned channels = 0;

  vm::TexelFormat texel() const { return driver::texelFormatOf(type, channels); }
};

/// Both APIs list their normalized formats in one order.
constexpr int kNormalizedShift =
    int{CU_AD_FORMAT_UNORM_INT8X1} - int{cudaChannelFormatKindUnsignedNormalized8X1};

cudaChannelFormatDesc describe(const Format& format) {
  const vm::TexelFormat texel = format.texel();
  const auto bits = [&](unsigned channel) {
    return channel < texel.channels ? 8 * texel.channelBytes : 0;
  };
  cudaChannelFormatKind kind = cudaChannelFormatKindFloat;
  if (isNormalized(format.type))
    kind = static_cast<cudaChannelFormatKind>(format.type - kNormalizedShift);
  else if (texel.kind != vm::ChannelKind::Float)
    kind = texel.kind == vm::ChannelKind::Signed ? cudaChannelFormatKindSigned
                                                 : cudaChannelFormatKindUnsigned;
  return {bits(0), bits(1), bits(2), bits(3), kind};
}

Format formatOf(const cudaChannelFormatDesc& channel) {
  const unsigned channels = channel.z != 0 ? 4 : channel.y != 0 ? 2 : 1;
  const auto fits = [&](CUarray_format type) {
    const auto [x, y, z, w, kind] = describe({type, channels});
    return x == channel.x && y == channel.y && z == channel.z && w == channel.w &&
           kind == channel.f;
  };
  for (const CUarray_format type :
       {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_UNSIGNED_INT32,
        CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_SIGNED_INT32,
        CU_AD_FORMAT_HALF, CU_AD_FORMAT_FLOAT}) {
    if (fits(type))
      return {type, channels};
  }
  require(channel.f > cudaChannelFormatKindNone, cudaErrorInvalidChannelDescriptor);
  const auto type = static_cast<CUarray_format>(channel.f + kNormalizedShift);
  if (!isNormalized(type))
    fail(cudaErrorNotSupported, "vgpu does not support compressed, packed or video formats");
  require(fits(type), cudaErrorInvalidChannelDescriptor);
  return {type, channels};
}

CUDA_ARRAY3D_DESCRIPTOR describeArray(const cudaChannelFormatDesc* channel, cudaExtent extent,
                                      unsigned flags) {
  const auto [type, channels] = formatOf(given(channel));
  return {extent.width, extent.height, extent.depth, type, channels, flags};
}

CUDA_ARRAY3D_DESCRIPTOR descriptionOf(CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR description;
  driver::cuArray3DGetDescriptor_v2(&description, array);
  return description;
}

Format formatOf(const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR)
    return {resource.res.linear.format, resource.res.linear.numChannels};
  if (resource.resType == CU_RESOURCE_TYPE_PITCH2D)
    return {resource.res.pitch2D.format, resource.res.pitch2D.numChannels};
  CUarray array = resource.res.array.hArray;
  if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
    driver::cuMipmappedArrayGetLevel(&array, resource.res.mipmap.hMipmappedArray, 0);
  const CUDA_ARRAY3D_DESCRIPTOR description = descriptionOf(array);
  return {description.Format, description.NumChannels};
}

CUDA_RESOURCE_DESC inDriverTerms(const cudaResourceDesc& resource) {
  CUDA_RESOURCE_DESC result{.resType = same<CUresourcetype>(resource.resType)};
  switch (resource.resType) {
  case cudaResourceTypeArray:
    result.res.array.hArray = same<CUarray>(resource.res.array.array);
    return result;
  case cudaResourceTypeMipmappedArray:
    result.res.mipmap.hMipmappedArray = same<CUmipmappedArray>(resource.res.mipmap.mipmap);
    return result;
  case cudaResourceTypeLinear: {
    const auto& [pointer, channel, bytes] = resource.res.linear;
    const auto [type, channels] = formatOf(channel);
    result.res.linear = {addressOf(pointer), type, channels, bytes};
    return result;
  }
  case cudaResourceTypePitch2D: {
    const auto& [pointer, channel, width, height, pitch] = resource.res.pitch2D;
    const auto [type, channels] = formatOf(channel);
    result.res.pitch2D = {addressOf(pointer), type, channels, width, height, pitch};
    return result;
  }
  }
  fail(cudaErrorInvalidValue);
}

cudaResourceDesc inRuntimeTerms(const CUDA_RESOURCE_DESC& resource) {
  cudaResourceDesc result{.resType = same<cudaResourceType>(resource.resType)};
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
    result.res.array.array = same<cudaArray_t>(resource.res.array.hArray);
  } else if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
    result.res.mipmap.mipmap = same<cudaMipmappedArray_t>(resource.res.mipmap.hMipmappedArray);
  } else if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& [address, type, channels, bytes] = resource.res.linear;
    result.res.linear = {pointerTo(address), describe({type, channels}), bytes};
  } else {
    const auto& [address, type, channels, width, height, pitch] = resource.res.pitch2D;
    result.res.pitch2D = {pointerTo(address), describe({type, channels}), width, height, pitch};
  }
  return result;
}

/// The runtime API refuses what the driver would quietly read in another way.
void checkReading(const cudaTextureDesc& how, vm::TexelFormat texel, bool normalizedFormat) {
  if (how.readMode == cudaReadModeNormalizedFloat) {
    require(texel.channelBytes < 4, cudaErrorInvalidNormSetting);
    return;
  }
  require(how.readMode == cudaReadModeElementType);
  require(!normalizedFormat, cudaErrorInvalidNormSetting);
  require(texel.kind == vm::ChannelKind::Float || how.filterMode != cudaFilterModeLinear,
          cudaErrorInvalidFilterSetting);
}

/// Calls `link(field, flag)` for the fields that are flags in the driver's description.
template <class Description, class Link> void forEachFlag(Description& how, Link link) {
  link(how.normalizedCoords, CU_TRSF_NORMALIZED_COORDINATES);
  link(how.sRGB, CU_TRSF_SRGB);
  link(how.disableTrilinearOptimization, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION);
  link(how.seamlessCubemap, CU_TRSF_SEAMLESS_CUBEMAP);
}

/// The fields that the two APIs' descriptions share.
template <class To, class From> To sharedFieldsOf(const From& from) {
  To to{};
  const auto convert = []<class Field>(Field& field, auto value) { field = same<Field>(value); };
  for (unsigned axis = 0; axis < 3; ++axis)
    convert(to.addressMode[axis], from.addressMode[axis]);
  convert(to.filterMode, from.filterMode);
  convert(to.mipmapFilterMode, from.mipmapFilterMode);
  to.maxAnisotropy = from.maxAnisotropy;
  to.mipmapLevelBias = from.mipmapLevelBias;
  to.minMipmapLevelClamp = from.minMipmapLevelClamp;
  to.maxMipmapLevelClamp = from.maxMipmapLevelClamp;
  std::ranges::copy(from.borderColor, to.borderColor);
  return to;
}

} // namespace

void cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* channel, cudaExtent extent,
                       unsigned flags) {
  given(array) = nullptr;
  const CUDA_ARRAY3D_DESCRIPTOR description = describeArray(channel, extent, flags);
  forward(driver::cuArray3DCreate_v2, array, &description);
}

void cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* channel, size_t width,
                     size_t height, unsigned flags) {
  cudart::cudaMalloc3DArray(array, channel, {width, height, 0}, flags);
}

void cudaMallocMipmappedArray(cudaMipmappedArray_t* mipmap, const cudaChannelFormatDesc* channel,
                              cudaExtent extent, unsigned levels, unsigned flags) {
  given(mipmap) = nullptr;
  const CUDA_ARRAY3D_DESCRIPTOR description = describeArray(channel, extent, flags);
  forward(driver::cuMipmappedArrayCreate, mipmap, &description, levels);
}

void cudaFreeArray(cudaArray_t array) {
  if (array)
    forward(driver::cuArrayDestroy, array);
}

void cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  if (mipmap)
    forward(driver::cuMipmappedArrayDestroy, mipmap);
}

void cudaArrayGetInfo(cudaChannelFormatDesc* channel, cudaExtent* extent, unsigned* flags,
                      cudaArray_t array) {
  const auto [width, height, depth, type, channels, ownFlags] = descriptionOf(same<CUarray>(array));
  setIfWanted(channel, describe({type, channels}));
  setIfWanted(extent, cudaExtent{width, height, depth});
  setIfWanted(flags, ownFlags);
}

void cudaGetChannelDesc(cudaChannelFormatDesc* channel, cudaArray_const_t array) {
  cudart::cudaArrayGetInfo(&given(channel), nullptr, nullptr, const_cast<cudaArray_t>(array));
}

void cudaDeviceGetTexture1DLinearMaxWidth(size_t* width, const cudaChannelFormatDesc* channel,
                                          int device) {
  const auto [type, channels] = formatOf(given(channel));
  driver::cuDeviceGetTexture1DLinearMaxWidth(width, type, channels, device);
}

void cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
                             const cudaTextureDesc* how, const cudaResourceViewDesc* view) {
  const CUDA_RESOURCE_DESC texels = inDriverTerms(given(resource));
  const Format format = formatOf(texels);
  const bool reinterpreted = view && view->format != cudaResViewFormatNone;
  const vm::TexelFormat texel =
      reinterpreted ? driver::texelFormatOf(same<CUresourceViewFormat>(view->format))
                    : format.texel();
  checkReading(given(how), texel, isNormalized(format.type));

  auto description = sharedFieldsOf<CUDA_TEXTURE_DESC>(*how);
  forEachFlag(*how, [&](int field, unsigned flag) { description.flags |= field != 0 ? flag : 0; });
  if (how->readMode == cudaReadModeElementType && texel.kind != vm::ChannelKind::Float)
    description.flags |= CU_TRSF_READ_AS_INTEGER;
  // CUDA 12's struct lacks the reserved words at the end.
  CUDA_RESOURCE_VIEW_DESC fullView{};
  if (view)
    std::memcpy(&fullView, view, sizeof *view);
  driver::cuTexObjectCreate(texture, &texels, &description, view ? &fullView : nullptr);
}

void cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource, cudaTextureObject_t texture) {
  CUDA_RESOURCE_DESC texels{};
  driver::cuTexObjectGetResourceDesc(&texels, texture);
  given(resource) = inRuntimeTerms(texels);
}

void cudaGetTextureObjectTextureDesc(cudaTextureDesc* how, cudaTextureObject_t texture) {
  CUDA_RESOURCE_DESC texels{};
  CUDA_TEXTURE_DESC description{};
  driver::cuTexObjectGetResourceDesc(&texels, texture);
  driver::cuTexObjectGetTextureDesc(&description, texture);
  given(how) = sharedFieldsOf<cudaTextureDesc>(description);
  forEachFlag(*how,
              [&](int& field, unsigned flag) { field = (description.flags & flag) != 0 ? 1 : 0; });
  if (formatOf(texels).texel().normalizable() && (description.flags & CU_TRSF_READ_AS_INTEGER) == 0)
    how->readMode = cudaReadModeNormalizedFloat;
}

void cudaCreateSurfaceObject(cudaSurfaceObject_t* surface, const cudaResourceDesc* resource) {
  const CUDA_RESOURCE_DESC texels = inDriverTerms(given(resource));
  driver::cuSurfObjectCreate(surface, &texels);
}

void cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource, cudaSurfaceObject_t surface) {
  CUDA_RESOURCE_DESC texels{};
  driver::cuSurfObjectGetResourceDesc(&texels, surface);
  given(resource) = inRuntimeTerms(texels);
}

} // namespace vgpu::cudart
