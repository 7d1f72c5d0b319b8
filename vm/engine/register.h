// One register of all the threads in a bundle.
#pragma once

#include "vm/engine/pattern.h"

namespace vgpu::vm {

using WarpOffsets = std::array<int32_t, kMaxWarps>;

/// For a Stream whose warps all share the same lanes.
alignas(64) inline constexpr WarpOffsets kSameForAll{};

/// For a Stream whose warps lie end to end, by Width.
alignas(64) inline constexpr auto kEndToEnd = [] {
  std::array<WarpOffsets, 3> tables{};
  for (unsigned width = 0; width < tables.size(); ++width)
    for (unsigned warp = 0; warp < kMaxWarps; ++warp)
      tables[width][warp] = static_cast<int32_t>(warp * warpBytes(static_cast<Width>(width)));
  return tables;
}();

/// It has a pattern, or lanes, or both. A predicate's only pattern is kUniform, with a base of 0
/// or 1. Of a narrow register's base only the low half counts.
struct alignas(64) Register {
  Stream stream;
  std::byte* own = nullptr;            ///< Room for every warp.
  const int32_t* ownOffsets = nullptr; ///< With `own`, it reads as a Stream.
  const Pattern* pattern = &kUniform;
  uint64_t base = 0;
  std::byte* common = nullptr; ///< Room for one warp, for when all are alike.
  Width width = Width::Narrow;

  bool uniform() const { return pattern == &kUniform; }
  bool periodic() const { return stream.offsets == kSameForAll.data(); }

  void set(Patterned value) {
    stream.lanes = nullptr;
    pattern = value.pattern;
    base = value.base;
  }
  void setUniform(uint64_t value) { set({&kUniform, value}); }
  void setLanes(Stream lanes) {
    stream = lanes;
    pattern = nullptr;
  }
  void setOwn() { setLanes({own, ownOffsets}); }
  void setCommon() { setLanes({common, kSameForAll.data()}); }

  template <class Lane> const Lane* lanes(unsigned warp) const {
    return reinterpret_cast<const Lane*>(stream.warp(warp));
  }
  template <class Lane> Lane* ownLanes(unsigned warp) const {
    return reinterpret_cast<Lane*>(own) + warp * kWarpSize;
  }
  /// A predicate's lanes.
  LaneMask bits(unsigned warp) const {
    return pattern ? -static_cast<LaneMask>(base) : *lanes<LaneMask>(warp);
  }
  LaneMask& ownBits(unsigned warp) const { return reinterpret_cast<LaneMask*>(own)[warp]; }

  /// One lane of a narrow or wide register, however it is held.
  uint64_t at(unsigned warp, unsigned lane) const {
    if (!pattern)
      return width == Width::Wide ? lanes<uint64_t>(warp)[lane] : lanes<uint32_t>(warp)[lane];
    const uint64_t value = base + pattern->offsets[warp * kWarpSize + lane];
    return width == Width::Wide ? value : static_cast<uint32_t>(value);
  }
};

/// Copies the lanes of a mask from one warp's worth to another.
template <class Lane>
[[gnu::always_inline]] inline void blendLanes(Lane* into, const Lane* from, LaneMask mask) {
  VGPU_INDEPENDENT_LANES
#pragma GCC unroll 4
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const Lane old = into[lane];
    const Lane fresh = from[lane];
    into[lane] = (mask & detail::kLaneBits[lane]) != 0 ? fresh : old;
  }
}

/// Operations on whole registers, compiled for one target.
struct RegisterKernels {
  /// Gives a register that has only a pattern its lanes.
  void (*expand)(Register& target, unsigned warps);
  /// Moves every warp's lanes into the register's own room, where they can be changed one by one.
  void (*materialise)(Register& target, unsigned warps);
  /// Overwrites some lanes of a materialised register.
  void (*blend)(Register& target, Stream source, WarpMask warps, const LaneMask* lanes);

  explicit RegisterKernels(Target target);
};

} // namespace vgpu::vm
