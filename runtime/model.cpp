#include "runtime/model.h"

#include "runtime/status.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>

namespace vgpu::rt {
namespace {

constexpr Model kModels[] = {
#include "runtime/models.def"
};

uint32_t warpsThatRegistersAllow(const Model& model, uint32_t registers) {
  constexpr uint32_t kRegisterGranule = 256;
  const uint64_t perWarp = roundUp(std::max(registers, 1U) * kWarpThreads, kRegisterGranule);
  return kRegistersPerSm / model.schedulersPerSm / perWarp * model.schedulersPerSm;
}

/// From Volta on, shared memory is carved out of the L1 cache in fixed steps.
uint64_t carveOut(const Model& model, int percentage, uint64_t oneBlock) {
  if (percentage < 0 || model.architecture < 70)
    return model.sharedPerSm;
  const uint64_t smallest = model.architecture == 75 ? 32 * kKB : 0;
  const uint64_t wanted =
      std::max({uint64_t{model.sharedPerSm} * percentage / 100, oneBlock, smallest});
  for (const uint32_t step : {8, 16, 32, 64, 100, 132, 164, 196}) {
    if (step * kKB >= wanted)
      return std::min(step * kKB, model.sharedPerSm);
  }
  return model.sharedPerSm;
}

} // namespace

BlockLimits Model::blockLimits(const Footprint& block) const {
  const uint32_t warps = roundUp(block.threads, kWarpThreads) / kWarpThreads;
  const uint64_t shared = roundUp(block.sharedBytes + reservedShared, sharedGranule);
  const uint64_t byShared =
      shared == 0 ? blocksPerSm : carveOut(*this, block.carveout, shared) / shared;
  return {.blocks = blocksPerSm,
          .warps = threadsPerSm / kWarpThreads / warps,
          .registers = warpsThatRegistersAllow(*this, block.registers) / warps,
          .shared = static_cast<uint32_t>(std::min<uint64_t>(byShared, blocksPerSm))};
}

uint32_t Model::residentBlocks(const Footprint& block) const {
  if (block.threads > maxThreads(block.registers) || block.sharedBytes > sharedPerBlock)
    return 0;
  const BlockLimits limits = blockLimits(block);
  return std::min({limits.blocks, limits.warps, limits.registers, limits.shared});
}

uint32_t Model::residentClusters(uint32_t blocksOnEachSm, uint32_t clusterBlocks) const {
  constexpr uint32_t kMostClustersOnAnSm = 8;
  uint32_t clusters = 0;
  for (const uint32_t group : clusterGroups) {
    if (group >= clusterBlocks)
      clusters += group * std::min(blocksOnEachSm, kMostClustersOnAnSm) / clusterBlocks;
  }
  return clusters;
}

uint32_t Model::maxThreads(uint32_t registers) const {
  return std::min(kMaxBlockThreads, warpsThatRegistersAllow(*this, registers) * kWarpThreads);
}

std::span<const Model> models() { return kModels; }

const Model& modelNamed(std::string_view key) {
  std::string known;
  for (const Model& model : kModels) {
    if (llvm::StringRef(key).equals_insensitive(model.key))
      return model;
    known += text(known.empty() ? "" : ", ", model.key);
  }
  throw Failure(Status::InvalidValue, text("there is no device '", key, "'; choose from ", known));
}

} // namespace vgpu::rt
