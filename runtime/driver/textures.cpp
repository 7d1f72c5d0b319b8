// Texture and surface objects. Their handles are small numbers, and belong to a context.
#include "runtime/driver/allocations.h"
#include "runtime/driver/array.h"

#include <algorithm>

namespace vgpu::driver {
namespace {

/// The attribute for it says less than the card allows.
constexpr size_t kMaxBufferTexels = 1 << 30;

/// All that the driver puts in a context's table is of this type.
struct TextureObject : vm::Texture {
  CUDA_RESOURCE_DESC resource{};
  CUDA_TEXTURE_DESC description{};
  CUDA_RESOURCE_VIEW_DESC view{};
};

/// Programs destroy an object right after the launch that uses it, and get away with that. So it
/// stays in the table until the context is next seen idle.
void dropRetired() {
  Context& context = currentContext();
  Session& session = *context.session;
  if (!session.retiredTextures.empty() && context.busyStreams().empty()) {
    for (const uint64_t handle : std::exchange(session.retiredTextures, {}))
      session.textures().erase(handle);
  }
}

vm::TextureTable& table() {
  dropRetired();
  return currentContext().session->textures();
}

std::shared_ptr<const TextureObject> findTexture(uint64_t handle, bool surface) {
  const auto found = table().find(handle);
  require(found && found->surface == surface &&
          !currentContext().session->retiredTextures.contains(handle));
  return std::static_pointer_cast<const TextureObject>(found);
}

/// As on a card, it is no error if there is no such object.
void destroy(uint64_t handle, bool surface) {
  const auto found = table().find(handle);
  if (!found || found->surface != surface)
    return;
  currentContext().session->retiredTextures.insert(handle);
  dropRetired();
}

CUarray_format addLevel(TextureObject& texture, const Array& array) {
  const CUDA_ARRAY3D_DESCRIPTOR& description = array.description;
  texture.geometry = geometryOf(description);
  texture.format = texelFormatOf(description.Format, description.NumChannels);
  texture.levels.push_back(array.level);
  return description.Format;
}

/// The card lets a texture reach beyond its allocation. A fetch from there faults.
void addMemory(TextureObject& texture, const vm::Level& level) {
  require(level.address % limitOf(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT) == 0);
  const auto [width, height, depth] = level.size;
  const uint64_t end = level.addressOf(uint64_t{width} * texture.format.bytes(), height - 1, 0);
  texture.contiguous = end <= allocationAt(level.address).end() && width != 0;
  texture.levels = {level};
}

/// Returns the format that the resource names.
CUarray_format addResource(TextureObject& texture) {
  const auto& resource = texture.resource.res;
  switch (texture.resource.resType) {
  case CU_RESOURCE_TYPE_ARRAY:
    return addLevel(texture, find<Array>(resource.array.hArray));
  case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY: {
    CUarray_format format = CU_AD_FORMAT_MAX;
    for (const auto& level : find<MipmappedArray>(resource.mipmap.hMipmappedArray).levels)
      format = addLevel(texture, *level);
    return format;
  }
  case CU_RESOURCE_TYPE_LINEAR: {
    const auto& [address, format, channels, bytes] = resource.linear;
    texture.geometry = vm::Geometry::Buffer;
    texture.format = texelFormatOf(format, channels);
    const size_t width = bytes / texture.format.bytes();
    require(width <= kMaxBufferTexels);
    addMemory(texture, {address, {static_cast<uint32_t>(width), 1, 1}});
    return format;
  }
  case CU_RESOURCE_TYPE_PITCH2D: {
    const auto& [address, format, channels, width, height, pitch] = resource.pitch2D;
    texture.format = texelFormatOf(format, channels);
    require(width <= limitOf(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
            height <= limitOf(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
            pitch <= limitOf(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH) &&
            pitch % limitOf(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT) == 0);
    const auto atLeastOne = [](size_t size) { return std::max(static_cast<uint32_t>(size), 1U); };
    addMemory(texture, {address, {atLeastOne(width), atLeastOne(height), 1}, pitch});
    return format;
  }
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}

/// Keeps some of the levels and layers, and may read the texels as another format.
void applyView(TextureObject& texture) {
  const CUDA_RESOURCE_VIEW_DESC& view = texture.view;
  const CUresourcetype type = texture.resource.resType;
  require(type == CU_RESOURCE_TYPE_ARRAY || type == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
  if (view.format != CU_RES_VIEW_FORMAT_NONE) {
    const vm::TexelFormat format = texelFormatOf(view.format);
    require(format.bytes() == texture.format.bytes());
    texture.format = format;
  }
  auto& levels = texture.levels;
  require(view.firstMipmapLevel <= view.lastMipmapLevel && view.lastMipmapLevel < levels.size());
  levels.resize(view.lastMipmapLevel + 1);
  levels.erase(levels.begin(), levels.begin() + view.firstMipmapLevel);
  if (!isLayered(texture.geometry))
    return;
  require(view.firstLayer <= view.lastLayer && view.lastLayer < levels[0].size[2]);
  const unsigned layers = view.lastLayer - view.firstLayer + 1;
  require(!isCube(texture.geometry) || layers % vm::kCubeFaces == 0);
  for (vm::Level& level : levels) {
    level.address = level.addressOf(0, 0, view.firstLayer);
    level.size[2] = layers;
  }
}

vm::Sampling samplingOf(const CUDA_TEXTURE_DESC& description, CUarray_format format) {
  const auto has = [&](unsigned flag) { return (description.flags & flag) != 0; };
  const auto isLinear = [](CUfilter_mode mode) {
    require(static_cast<unsigned>(mode) <= CU_TR_FILTER_MODE_LINEAR);
    return mode == CU_TR_FILTER_MODE_LINEAR;
  };
  vm::Sampling sampling{.normalizedCoordinates = has(CU_TRSF_NORMALIZED_COORDINATES),
                        .linear = isLinear(description.filterMode),
                        .linearBetweenLevels = isLinear(description.mipmapFilterMode),
                        .readAsInteger = has(CU_TRSF_READ_AS_INTEGER) && !isNormalized(format),
                        .srgb = has(CU_TRSF_SRGB),
                        .seamless = has(CU_TRSF_SEAMLESS_CUBEMAP),
                        .levelBias = description.mipmapLevelBias,
                        .minLevel = description.minMipmapLevelClamp,
                        .maxLevel = description.maxMipmapLevelClamp,
                        .border = std::bit_cast<std::array<uint32_t, 4>>(description.borderColor)};
  for (unsigned axis = 0; axis < 3; ++axis) {
    const auto mode = static_cast<unsigned>(description.addressMode[axis]);
    require(mode <= CU_TR_ADDRESS_MODE_BORDER);
    sampling.addressModes[axis] = static_cast<vm::AddressMode>(mode);
  }
  return sampling;
}

} // namespace

void cuTexObjectCreate(CUtexObject* handle, const CUDA_RESOURCE_DESC* resource,
                       const CUDA_TEXTURE_DESC* description, const CUDA_RESOURCE_VIEW_DESC* view) {
  vm::TextureTable& textures = table();
  require(handle != nullptr);
  const auto texture = std::make_shared<TextureObject>();
  texture->resource = given(resource);
  texture->description = given(description);
  texture->sampling = samplingOf(*description, addResource(*texture));
  if (view) {
    texture->view = *view;
    applyView(*texture);
  }
  *handle = textures.insert(texture);
}

void cuTexObjectDestroy(CUtexObject handle) { destroy(handle, false); }

void cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject handle) {
  given(resource) = findTexture(handle, false)->resource;
}

void cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* description, CUtexObject handle) {
  given(description) = findTexture(handle, false)->description;
}

void cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC* view, CUtexObject handle) {
  given(view) = findTexture(handle, false)->view;
}

void cuSurfObjectCreate(CUsurfObject* handle, const CUDA_RESOURCE_DESC* resource) {
  vm::TextureTable& textures = table();
  require(handle != nullptr && given(resource).resType == CU_RESOURCE_TYPE_ARRAY);
  const auto surface = std::make_shared<TextureObject>();
  surface->surface = true;
  surface->resource = *resource;
  surface->sampling.readAsInteger = !isNormalized(addResource(*surface));
  *handle = textures.insert(surface);
}

void cuSurfObjectDestroy(CUsurfObject handle) { destroy(handle, true); }

void cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject handle) {
  given(resource) = findTexture(handle, true)->resource;
}

void cuDeviceGetTexture1DLinearMaxWidth(size_t* width, CUarray_format format, unsigned channels,
                                        CUdevice device) {
  checkedDevice(device);
  texelFormatOf(format, channels);
  given(width) = kMaxBufferTexels;
}

} // namespace vgpu::driver
