// What `tex` and `tld4` do for the lanes of a warp that name one texture.
#pragma once

#include "vm/textures/binding.h"

#include <optional>

namespace vgpu::vm {

enum class Detail : uint8_t { Base, Level, Gradients };

/// An instruction's modifiers.
struct FetchKind {
  Geometry geometry = Geometry::Plane;
  bool integerCoordinates = false;
  Detail detail = Detail::Base;
  /// For `tld4`, the channel whose four texels it returns.
  std::optional<uint8_t> gathered;
};

/// Each operand is a register's 32 lanes, or null if the instruction has none such.
struct Fetch : FetchKind {
  using Vector = std::array<const uint32_t*, 3>;

  const uint32_t* layer = nullptr;
  Vector coordinates{}, offsets{};
  const uint32_t* level = nullptr;
  std::array<Vector, 2> gradients{};
};

using Colours = std::array<Each<uint32_t>, kMaxChannels>;

/// Lanes outside `lanes` get any values.
void sample(Warp& warp, LaneMask lanes, const Binding& binding, const Fetch& fetch,
            Colours& colours);

/// The level that each lane's operands ask for, in 256ths and within the texture's levels.
Each<int32_t> levelsOfDetail(const Texture& texture, const Fetch& fetch, LaneMask lanes);

} // namespace vgpu::vm
