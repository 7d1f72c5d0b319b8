#include "vm/textures/texture.h"

#include "vm/machine.h"
#include "vm/textures/binding.h"

namespace vgpu::vm {
namespace {

/// The objects that a block has used, which spares its workers the table's lock.
struct Bindings : BlockExtension {
  std::unordered_map<uint64_t, Binding> byHandle;
};

Binding bind(Warp& warp, unsigned lane, uint64_t handle, bool surface) {
  const TextureTable* table = warp.launch().textures;
  Binding binding{.texture = table ? table->find(handle) : nullptr};
  if (!binding.texture || binding.texture->surface != surface) {
    warp.fault(lane, FaultKind::OutOfBounds,
               std::to_string(handle) + " is not a " + (surface ? "surface" : "texture") +
                   " object: it was never created, or it has been destroyed");
  }
  const Texture& texture = *binding.texture;
  if (surface)
    return binding;
  binding.border = borderOf(texture);
  // Observers are to see only the texels that are read.
  if (!texture.contiguous || !warp.launch().observers.empty())
    return binding;
  for (const Level& level : texture.levels) {
    const auto [width, height, depth] = level.size;
    const uint64_t end =
        level.addressOf(uint64_t{width} * texture.format.bytes(), height - 1, depth - 1);
    binding.levels.push_back(
        warp.access(lane, ptx::Space::Global, level.address, end - level.address, 1, Access::Read));
  }
  return binding;
}

} // namespace

uint64_t TextureTable::insert(std::shared_ptr<const Texture> texture) {
  const std::scoped_lock lock(mutex_);
  textures_[++lastHandle_] = std::move(texture);
  return lastHandle_;
}

void TextureTable::erase(uint64_t handle) {
  const std::scoped_lock lock(mutex_);
  textures_.erase(handle);
}

std::shared_ptr<const Texture> TextureTable::find(uint64_t handle) const {
  const std::scoped_lock lock(mutex_);
  const auto found = textures_.find(handle);
  return found == textures_.end() ? nullptr : found->second;
}

const Binding& bindingOf(Warp& warp, unsigned lane, uint64_t handle, bool surface) {
  auto& known = warp.extension<Bindings>().byHandle;
  const auto found = known.find(handle);
  if (found != known.end() && found->second.texture->surface == surface)
    return found->second;
  return known.emplace(handle, bind(warp, lane, handle, surface)).first->second;
}

} // namespace vgpu::vm
