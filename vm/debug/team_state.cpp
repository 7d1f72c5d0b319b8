#include "vm/debug/team_state.h"

namespace vgpu::vm {

TeamState::BundleState::BundleState(const Bundle& bundle)
    : woken(bundle.woken), live(bundle.live), blocked(bundle.blocked),
      inClusterBarrier(bundle.inClusterBarrier), awaitingCluster(bundle.awaitingCluster),
      barrierResults(bundle.barrierResults), local(bundle.local), localBytes(bundle.localBytes) {
  patterns.reserve(bundle.registers.size());
  for (const Register& held : bundle.registers) {
    patterns.push_back({held.pattern, held.base});
    // A register that is not in its own room may be a dead view of memory that has gone.
    const bool inRoom = held.stream.lanes == held.own || held.stream.lanes == held.common;
    if (!held.pattern && !inRoom)
      patterns.back() = {&kUniform, 0};
    for (unsigned warp = 0; !patterns.back().pattern && warp < bundle.warps; ++warp)
      lanes.insert(lanes.end(), held.stream.warp(warp),
                   held.stream.warp(warp) + warpBytes(held.width));
  }
  for (const Path& path : bundle.paths)
    std::copy_n(path.lanes, kMaxWarps, paths.emplace_back(path).lanes.begin());
  for (unsigned warp = 0; warp < bundle.warps; ++warp)
    if (bundle.rendezvous[warp] && bundle.rendezvous[warp]->waiting != 0)
      rendezvous.emplace_back(warp, *bundle.rendezvous[warp]);
}

void TeamState::BundleState::restore(Bundle& bundle) const {
  const std::byte* next = lanes.data();
  for (size_t index = 0; index < patterns.size(); ++index) {
    Register& held = bundle.registers[index];
    held.set(patterns[index]);
    if (held.pattern)
      continue;
    const size_t bytes = size_t{bundle.warps} * warpBytes(held.width);
    std::memcpy(held.own, std::exchange(next, next + bytes), bytes);
    held.setOwn();
  }
  for (const PathState& saved : paths)
    std::ranges::copy(saved.lanes, bundle.paths.emplace_back(saved.path).lanes = bundle.newLanes());
  for (const auto& [warp, meeting] : rendezvous)
    *bundle.rendezvous[warp] = meeting;
  bundle.woken = woken;
  bundle.live = live;
  bundle.blocked = blocked;
  bundle.inClusterBarrier = inClusterBarrier;
  bundle.awaitingCluster = awaitingCluster;
  bundle.barrierResults = barrierResults;
  bundle.local = local;
  bundle.localBytes = localBytes;
}

TeamState::BlockState::BlockState(const Block& block, uint32_t sharedBytes)
    : shared(block.shared + kSharedBase, block.shared + kSharedBase + sharedBytes),
      exitedWarps(block.exitedWarps), usedBarriers(block.usedBarriers) {
  for (const unsigned number : Lanes{usedBarriers})
    barriers.push_back((*block.barriers)[number]);
  for (const auto& [key, extension] : block.extensions)
    if (const auto* queue = dynamic_cast<const CopyQueue*>(extension.get()))
      extensions.emplace_back(key, *queue);
}

void TeamState::BlockState::restore(Block& block) const {
  std::ranges::copy(shared, block.shared + kSharedBase);
  block.exitedWarps = exitedWarps;
  block.usedBarriers = usedBarriers;
  if (block.barriers)
    block.barriers->fill({});
  for (size_t next = 0; const unsigned number : Lanes{usedBarriers})
    (*block.barriers)[number] = barriers[next++];
  block.extensions.clear();
  for (const auto& [key, queue] : extensions)
    block.extensions.emplace_back(key, std::make_unique<CopyQueue>(queue));
}

TeamState::TeamState(Team& team)
    : team_(&team), number_(team.number), clock_(team.clock), origin_(team.origin),
      synchronising_(team.synchronising) {
  bundles_.reserve(team.bundles.size());
  for (const auto& bundle : team.bundles)
    bundles_.emplace_back(*bundle);
  for (const Block& block : team.blocks)
    blocks_.emplace_back(block, team.shape.sharedBytes);
}

Team& TeamState::restore() const {
  Team& team = *team_;
  abandon(team);
  team.number = number_;
  team.clock = clock_;
  team.origin = origin_;
  team.synchronising = synchronising_;
  for (size_t index = 0; index < bundles_.size(); ++index)
    bundles_[index].restore(*team.bundles[index]);
  for (size_t index = 0; index < blocks_.size(); ++index)
    blocks_[index].restore(team.blocks[index]);
  return team;
}

void TeamState::abandon(Team& team) {
  team.blocksChanged = true;
  for (const auto& bundle : team.bundles) {
    for (const Path& path : std::exchange(bundle->paths, {}))
      bundle->release(path.lanes);
    for (const auto& meeting : bundle->rendezvous)
      if (meeting)
        meeting->waiting = 0;
    bundle->blocked = bundle->inClusterBarrier = bundle->awaitingCluster = {};
    bundle->woken = false;
    std::ranges::fill(bundle->windows, Window{});
  }
}

} // namespace vgpu::vm
