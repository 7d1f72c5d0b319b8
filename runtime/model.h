// A card's limits, and how many blocks they let one multiprocessor hold.
#pragma once

#include "vgpu/vgpu.h"

#include <cstdint>
#include <span>
#include <string_view>

namespace vgpu::rt {

constexpr uint32_t kKB = 1024, kMB = 1024 * kKB;
constexpr uint64_t kGB = uint64_t{1024} * kMB;

constexpr uint64_t roundUp(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

// These are the same from Pascal to Hopper.
constexpr uint32_t kWarpThreads = 32;
constexpr uint32_t kMaxBlockThreads = 1024;
constexpr Dim3 kMaxBlock{1024, 1024, 64};
constexpr Dim3 kMaxGrid{0x7fff'ffff, 65535, 65535};
constexpr uint32_t kRegistersPerSm = 65536;
constexpr uint32_t kDefaultSharedPerBlock = 48 * kKB;
constexpr uint32_t kConstantBytes = 64 * kKB;
constexpr uint32_t kPortableClusterBlocks = 8, kMaxClusterBlocks = 16;

/// What one block needs.
struct Footprint {
  uint32_t threads = 1;
  uint32_t registers = 0; ///< For each thread.
  uint64_t sharedBytes = 0;
  int carveout = -1; ///< The percentage of shared memory that the kernel prefers, if any.
};

/// How many blocks each of a multiprocessor's resources would let it hold.
struct BlockLimits {
  uint32_t blocks = 0, warps = 0, registers = 0, shared = 0;
};

struct Model {
  std::string_view key; ///< As users choose it.
  std::string_view name;
  uint32_t architecture = 0; ///< 90 for sm_90.
  uint32_t multiprocessors = 0;
  uint64_t memoryBytes = 0;
  uint32_t l2Bytes = 0, persistingL2Bytes = 0;
  uint32_t clockKHz = 0, memoryClockKHz = 0, busBits = 0;
  uint32_t sharedPerSm = 0;
  uint32_t sharedPerBlock = 0; ///< For a kernel that opts in.
  uint32_t reservedShared = 0; ///< The system's part, in each block.
  uint32_t sharedGranule = 128;
  uint32_t threadsPerSm = 2048, blocksPerSm = 32;
  uint32_t schedulersPerSm = 4; ///< Each has its own part of the registers.
  uint32_t singleToDoubleRatio = 2;

  /// The multiprocessors in each group that can hold a cluster.
  std::array<uint8_t, 12> clusterGroups{};

  bool hasClusters() const { return clusterGroups[0] != 0; }
  uint32_t residentClusters(uint32_t blocksOnEachSm, uint32_t clusterBlocks) const;
  BlockLimits blockLimits(const Footprint& block) const;
  uint32_t residentBlocks(const Footprint& block) const;
  /// The largest block that the registers allow.
  uint32_t maxThreads(uint32_t registers) const;
};

std::span<const Model> models();
const Model& modelNamed(std::string_view key);

} // namespace vgpu::rt
