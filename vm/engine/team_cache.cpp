#include "vm/engine/team_cache.h"

#include "vm/observer.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace vgpu::vm {
namespace {

/// What a bundle's registers, or a gang's shared memory, may take of the caches nearest to a core.
constexpr uint32_t kCacheBytes = 96 * 1024;
/// With fewer warps, dispatch costs more than cache misses do.
constexpr unsigned kFewestWarps = 8;
/// Each worker should get a few teams, so that they finish together.
constexpr unsigned kTeamsPerWorker = 4;

unsigned chooseWarps(const Launch& launch, const TeamShape& shape, unsigned workers) {
  const Program& program = *shape.program;
  const uint32_t threadBytes = program.varyingBytes + program.frameBytes - kLocalBase + 4;
  const unsigned warps =
      std::clamp(std::bit_floor(kCacheBytes / kWarpSize / threadBytes), kFewestWarps, kMaxWarps);
  const unsigned blockWarps = shape.blockWarps();
  if (warps <= blockWarps)
    return warps;
  if (!program.suitsGangs && blockWarps > 2)
    return blockWarps;
  const uint64_t share = volumeOf(launch.grid) / (workers == 1 ? 1 : kTeamsPerWorker * workers);
  const uint64_t room = kCacheBytes / 2 / (shape.sharedBytes + 1);
  const uint64_t gang = (program.suitsGangs ? warps : kFewestWarps) / blockWarps;
  return std::max<uint64_t>(std::min({gang, share, room}), 1) * blockWarps;
}

unsigned dispatchWarps(const Launch& launch, const TeamShape& shape,
                       const MachineOptions& options) {
  for (const Observer* observer : launch.observers)
    if (observer->needs().seed)
      return 1;
  // Where the order of warps can show, it must not depend on any setting.
  const Kernel& fast = launch.observers.empty()
                           ? *launch.kernel
                           : launch.kernel->image->kernel(launch.kernel->index);
  if (fast.program->order != Order::Hidden)
    return shape.blockWarps();
  for (const Observer* observer : launch.observers)
    if (observer->needs().oneWarpAtATime)
      return 1;
  const unsigned warps = options.dispatchWarps != 0 ? std::min(options.dispatchWarps, kMaxWarps)
                                                    : chooseWarps(launch, shape, options.threads);
  return launch.observers.empty() ? warps : std::min(warps, shape.blockWarps());
}

/// How many blocks may share each warp, of a gang of at most `most`.
unsigned blocksAbreast(const Launch& launch, const TeamShape& shape, unsigned most) {
  const unsigned count = kWarpSize / launch.block[0];
  const bool fits = count * launch.block[0] == kWarpSize && shape.blockThreads() % kWarpSize == 0 &&
                    count <= std::min(most, launch.grid[0]);
  return fits && shape.program->ignoresWarps && shape.sharedBytes == 0 ? count : 1;
}

} // namespace

TeamShape shapeFor(const Launch& launch, const MachineOptions& options) {
  const std::shared_ptr<Program>& program = launch.kernel->program;
  TeamShape shape{program, launch.block, launch.cluster,
                  launch.dynamicSharedBytes > 0
                      ? program->staticSharedBytes + launch.dynamicSharedBytes
                      : launch.kernel->staticSharedBytes};
  const unsigned blockWarps = shape.blockWarps();
  const unsigned warps = dispatchWarps(launch, shape, options);
  if (volumeOf(launch.cluster) == 1 && warps >= 2 * blockWarps) {
    // Gangs of nearly equal size leave fewer lanes idle at the end of a row.
    shape.abreast = blocksAbreast(launch, shape, warps / blockWarps);
    const uint64_t most = llvm::alignDown(warps / blockWarps, shape.abreast);
    const uint64_t gangs = llvm::divideCeil(launch.grid[0], most);
    shape.gang = llvm::alignTo(llvm::divideCeil(launch.grid[0], gangs), shape.abreast);
  }
  shape.bundleWarps = shape.gang > 1 ? shape.gang * blockWarps : std::min(warps, blockWarps);
  return shape;
}

std::unique_ptr<Team> TeamCache::take(const TeamShape& shape) {
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(teams_.rbegin(), teams_.rend(),
                                    [&](const auto& team) { return team->shape == shape; });
    if (found != teams_.rend()) {
      std::unique_ptr<Team> team = std::move(*found);
      teams_.erase(std::next(found).base());
      return team;
    }
  }
  return std::make_unique<Team>(shape, target_);
}

void TeamCache::give(std::unique_ptr<Team> team) {
  // A deep stack is too much to keep.
  constexpr size_t kMostLocalWords = 1 << 20;
  if (team->bundles[0]->local.capacity() * team->bundles.size() > kMostLocalWords)
    return;
  const std::scoped_lock lock(mutex_);
  if (teams_.size() == capacity_)
    teams_.erase(teams_.begin());
  teams_.push_back(std::move(team));
}

} // namespace vgpu::vm
