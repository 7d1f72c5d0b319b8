// Creates, describes and destroys arrays and mipmapped arrays.
#include "runtime/driver/array.h"
#include "runtime/driver/capture.h"

#include <algorithm>
#include <bit>

namespace vgpu::driver {
namespace {

using vm::Geometry;
using Size = std::array<size_t, 3>;

/// So that the widest surface access is aligned in every row.
constexpr uint64_t kRowAlignment = 16;

void checkFlags(unsigned flags) {
  if ((flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0)
    fail(CUDA_ERROR_NOT_SUPPORTED, "vgpu does not support sparse arrays or deferred mapping");
  require((flags & ~(CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_CUBEMAP |
                     CUDA_ARRAY3D_TEXTURE_GATHER)) == 0);
}

void checkShape(const CUDA_ARRAY3D_DESCRIPTOR& description) {
  const auto& [width, height, depth, format, channels, flags] = description;
  const Geometry geometry = geometryOf(description);
  require(width != 0 && (height != 0 || geometry != Geometry::Volume));
  require(depth != 0 || !isLayered(geometry));
  require(geometry == Geometry::Plane || (flags & CUDA_ARRAY3D_TEXTURE_GATHER) == 0);
  if (isCube(geometry))
    require(width == height &&
            (isLayered(geometry) ? depth % vm::kCubeFaces : depth - vm::kCubeFaces) == 0);
}

/// A surface has the limits of a texture, but for the width of a line.
bool withinLimits(const CUDA_ARRAY3D_DESCRIPTOR& description, bool mipmapped) {
#define LIMIT(name) limitOf(CU_DEVICE_ATTRIBUTE_MAXIMUM_##name)
  const auto within = [&](const Size& most) {
    return description.Width <= most[0] && description.Height <= most[1] &&
           description.Depth <= most[2];
  };
  switch (geometryOf(description)) {
  case Geometry::Line:
    if ((description.Flags & CUDA_ARRAY3D_SURFACE_LDST) != 0)
      return within({LIMIT(SURFACE1D_WIDTH)});
    return within({mipmapped ? LIMIT(TEXTURE1D_MIPMAPPED_WIDTH) : LIMIT(TEXTURE1D_WIDTH)});
  case Geometry::Plane:
    if (mipmapped)
      return within({LIMIT(TEXTURE2D_MIPMAPPED_WIDTH), LIMIT(TEXTURE2D_MIPMAPPED_HEIGHT)});
    if ((description.Flags & CUDA_ARRAY3D_TEXTURE_GATHER) != 0)
      return within({LIMIT(TEXTURE2D_GATHER_WIDTH), LIMIT(TEXTURE2D_GATHER_HEIGHT)});
    return within({LIMIT(TEXTURE2D_WIDTH), LIMIT(TEXTURE2D_HEIGHT)});
  case Geometry::Volume:
    return within({LIMIT(TEXTURE3D_WIDTH), LIMIT(TEXTURE3D_HEIGHT), LIMIT(TEXTURE3D_DEPTH)}) ||
           within({LIMIT(TEXTURE3D_WIDTH_ALTERNATE), LIMIT(TEXTURE3D_HEIGHT_ALTERNATE),
                   LIMIT(TEXTURE3D_DEPTH_ALTERNATE)});
  case Geometry::Lines:
    return within({LIMIT(TEXTURE1D_LAYERED_WIDTH), 0, LIMIT(TEXTURE1D_LAYERED_LAYERS)});
  case Geometry::Planes:
    return within({LIMIT(TEXTURE2D_LAYERED_WIDTH), LIMIT(TEXTURE2D_LAYERED_HEIGHT),
                   LIMIT(TEXTURE2D_LAYERED_LAYERS)});
  default:
    return within({LIMIT(TEXTURECUBEMAP_WIDTH), LIMIT(TEXTURECUBEMAP_WIDTH),
                   LIMIT(TEXTURECUBEMAP_LAYERED_LAYERS)});
  }
#undef LIMIT
}

void check(const CUDA_ARRAY3D_DESCRIPTOR& description, bool mipmapped) {
  currentContext();
  refuseUnsafeCall();
  checkFlags(description.Flags);
  checkShape(description);
  require(withinLimits(description, mipmapped));
}

/// It has no handle yet.
std::shared_ptr<Array> allocate(const CUDA_ARRAY3D_DESCRIPTOR& description) {
  const Context& context = currentContext();
  const auto array = std::make_shared<Array>();
  array->owner = &context;
  array->description = description;
  array->elementBytes = texelFormatOf(description.Format, description.NumChannels).bytes();
  array->extent = {description.Width * array->elementBytes, std::max<size_t>(description.Height, 1),
                   std::max<size_t>(description.Depth, 1)};
  const auto& [rowBytes, height, depth] = array->extent;
  const uint64_t pitch = rt::roundUp(rowBytes, kRowAlignment), slicePitch = pitch * height;
  array->memory =
      memory().allocate({.size = slicePitch * depth, .device = context.device, .name = "an array"});
  array->rows = {array->memory->host, pitch, slicePitch};
  array->level = {array->memory->address,
                  {static_cast<uint32_t>(description.Width), static_cast<uint32_t>(height),
                   static_cast<uint32_t>(depth)},
                  pitch,
                  slicePitch};
  return array;
}

/// As on a card, freeing first waits for the work that may be using the memory.
template <class Kind> std::shared_ptr<Kind> retireWhenIdle(const void* handle) {
  const auto context = share(currentContext());
  refuseUnsafeCall();
  find<Kind>(handle);
  context->drain();
  context->observe();
  auto object = share(find<Kind>(handle));
  retire(*object);
  return object;
}

size_t halved(size_t size) { return size > 1 ? size / 2 : size; }

} // namespace

Geometry geometryOf(const CUDA_ARRAY3D_DESCRIPTOR& description) {
  const bool layered = (description.Flags & CUDA_ARRAY3D_LAYERED) != 0;
  if ((description.Flags & CUDA_ARRAY3D_CUBEMAP) != 0)
    return layered ? Geometry::Cubes : Geometry::Cube;
  if (layered)
    return description.Height != 0 ? Geometry::Planes : Geometry::Lines;
  if (description.Depth != 0)
    return Geometry::Volume;
  return description.Height != 0 ? Geometry::Plane : Geometry::Line;
}

size_t limitOf(CUdevice_attribute attribute) {
  int value = 0;
  driver::cuDeviceGetAttribute(&value, attribute, selectedDevice());
  return value;
}

void cuArray3DCreate_v2(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* description) {
  require(handle != nullptr);
  check(given(description), false);
  const std::shared_ptr<Array> array = allocate(*description);
  addObject(array);
  *handle = handleOf(*array);
}

void cuArrayCreate_v2(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* description) {
  const auto& [width, height, format, channels] = given(description);
  const CUDA_ARRAY3D_DESCRIPTOR flat{width, height, 0, format, channels};
  driver::cuArray3DCreate_v2(handle, &flat);
}

void cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* description, CUarray handle) {
  given(description) = find<Array>(handle).description;
}

void cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* description, CUarray handle) {
  const CUDA_ARRAY3D_DESCRIPTOR& whole = find<Array>(handle).description;
  given(description) = {whole.Width, whole.Height, whole.Format, whole.NumChannels};
}

void cuArrayDestroy(CUarray handle) {
  // A level lives as long as its mipmapped array, though programs do try to free it.
  if (!find<Array>(handle).isLevel)
    retireWhenIdle<Array>(handle);
}

void cuMipmappedArrayCreate(CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* description,
                            unsigned levelCount) {
  require(handle != nullptr);
  CUDA_ARRAY3D_DESCRIPTOR level = given(description);
  check(level, true);
  const bool volume = geometryOf(level) == Geometry::Volume;
  const unsigned most =
      std::bit_width(std::max({level.Width, level.Height, volume ? level.Depth : 1}));
  std::vector<std::shared_ptr<Array>> levels(std::clamp(levelCount, 1U, most));
  for (std::shared_ptr<Array>& array : levels) {
    array = allocate(level);
    array->isLevel = true;
    level.Width = halved(level.Width);
    level.Height = halved(level.Height);
    level.Depth = volume ? halved(level.Depth) : level.Depth;
  }
  for (const std::shared_ptr<Array>& array : levels)
    addObject(array);
  auto& mipmap = create<MipmappedArray>(&currentContext());
  mipmap.levels = std::move(levels);
  *handle = handleOf(mipmap);
}

void cuMipmappedArrayGetLevel(CUarray* level, CUmipmappedArray handle, unsigned number) {
  const auto& levels = find<MipmappedArray>(handle).levels;
  require(number < levels.size());
  given(level) = handleOf(*levels[number]);
}

void cuMipmappedArrayDestroy(CUmipmappedArray handle) {
  const auto mipmap = retireWhenIdle<MipmappedArray>(handle);
  for (const std::shared_ptr<Array>& level : mipmap->levels)
    retire(*level);
}

} // namespace vgpu::driver
