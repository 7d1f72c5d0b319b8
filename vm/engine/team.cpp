#include "vm/engine/team.h"

#include <algorithm>
#include <utility>

namespace vgpu::vm {

ptx::Extent TeamShape::indexOf(unsigned thread) const {
  if (block[1] == 1 && block[2] == 1)
    return {block[0] == 1 ? 0 : thread, 0, 0};
  const unsigned row = thread / block[0];
  if (block[2] == 1)
    return {thread % block[0], row, 0};
  return {thread % block[0], row % block[1], row / block[1]};
}

TeamShape::Owner TeamShape::ownerOf(unsigned warp, unsigned lane) const {
  const unsigned width = kWarpSize / abreast, rows = abreast * blockWarps();
  return {warp / rows * abreast + lane / width, warp % rows * width + lane % width};
}

void Team::keepFirst(unsigned count, Path& path) const {
  const auto warpsOf = [&](unsigned first) {
    return first * blockWarps < kMaxWarps ? (WarpMask{1} << first * blockWarps) - 1 : ~WarpMask{0};
  };
  const unsigned sharers = count % shape.abreast, whole = count - sharers;
  const LaneMask lanes = (1U << sharers * (kWarpSize / shape.abreast)) - 1;
  const WarpMask shared = sharers == 0 ? 0 : warpsOf(whole + shape.abreast) & ~warpsOf(whole);
  path.warps &= warpsOf(whole) | shared;
  for (const unsigned warp : Warps{path.warps & shared}) {
    path.lanes[warp] &= lanes;
    if (path.lanes[warp] == 0)
      path.warps &= ~(WarpMask{1} << warp);
  }
}

Team::Team(TeamShape teamShape, Target target)
    : shape(std::move(teamShape)), code(codeFor(*shape.program, target)),
      blockWarps(shape.blockWarps()), blocks(shape.blocks()) {
  // The unused first KB of each block's addresses overlaps what lies before it.
  static_assert(kSharedMargin >= kSharedBase);
  constexpr size_t kLine = 64;
  shared_.resize(blocks.size() * shape.sharedStride() + 2 * kSharedMargin + kLine);
  sharedStart_ = shared_.data() + kSharedMargin;
  sharedStart_ += -reinterpret_cast<uintptr_t>(sharedStart_) % kLine;

  const ptx::Extent& cluster = shape.cluster;
  for (unsigned index = 0; index < blocks.size(); ++index) {
    Block& block = blocks[index];
    block.rank = shape.gang > 1 ? 0 : index;
    block.offset = shape.gang > 1 ? ptx::Extent{index, 0, 0}
                                  : ptx::Extent{index % cluster[0], index / cluster[0] % cluster[1],
                                                index / cluster[0] / cluster[1]};
    block.shared = sharedStart_ + size_t{index} * shape.sharedStride() - kSharedBase;
    blockOfWarp_.insert(blockOfWarp_.end(), blockWarps, index);
  }

  const unsigned span = shape.gang * blockWarps; // No bundle crosses into another span.
  for (unsigned first = 0; first < blockOfWarp_.size();) {
    const unsigned warps = std::min(shape.bundleWarps, span - first % span);
    bundleOfWarp_.insert(bundleOfWarp_.end(), warps, bundles.size());
    bundles.push_back(std::make_unique<Bundle>(shape, code, first, warps));
    first += warps;
  }
}

// Memory starts as zeros, so that even a kernel that reads it unwritten gives the same results
// whichever blocks this team ran before.
void Team::start(const ptx::Extent& first, unsigned presentBlocks) {
  origin = first;
  present = presentBlocks;
  clock = 0;
  if (std::exchange(blocksChanged, false) || synchronising)
    for (Block& block : blocks) {
      for (const unsigned barrier : Lanes{std::exchange(block.usedBarriers, 0)})
        (*block.barriers)[barrier] = {};
      block.exitedWarps = 0;
      block.extensions.clear();
    }
  synchronising = false;
  if (shape.sharedBytes > 0)
    std::fill_n(sharedStart_, size_t{present} * shape.sharedStride(), std::byte{0});

  const Program& program = *shape.program;
  for (const auto& bundle : bundles) {
    bundle->start(&code.ops[program.entry]);
    if (present < shape.gang)
      keepFirst(present, bundle->paths[0]);
    for (const uint32_t slot : program.cleared)
      bundle->registers[slot].setUniform(0);
    if (bundle->localBytes > 0 || program.frameBytes > kLocalBase) {
      bundle->local.clear();
      bundle->growLocal(program.frameBytes);
    }
  }
}

void Team::settleExtensions() {
  if (!blocksChanged)
    return;
  for (Block& block : blocks)
    for (const auto& [key, extension] : block.extensions)
      extension->settle();
}

} // namespace vgpu::vm
