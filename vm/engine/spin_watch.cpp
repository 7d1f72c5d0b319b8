#include "vm/engine/spin_watch.h"

#include <llvm/ADT/Hashing.h>

#include <algorithm>

namespace vgpu::vm {
namespace {

/// Looking is costly, so it is done for two stalls in so many.
constexpr uint64_t kStallsBetweenLooks = 4096;

bool reachedOutside(const Team& team) {
  return std::ranges::any_of(team.bundles, [](const auto& bundle) {
    return std::ranges::any_of(bundle->windows, [](const Window& window) {
      return window.kind == Window::Kind::Global && window.size > 0;
    });
  });
}

} // namespace

uint64_t stateOf(const Bundle& bundle, const Path& path, const Op* op) {
  llvm::hash_code state = llvm::hash_combine(op, llvm::hash_combine_range(bundle.local));
  for (const unsigned warp : Warps{path.warps}) {
    const LaneMask lanes = path.lanes[warp];
    state = llvm::hash_combine(state, warp, lanes);
    for (const Register& held : bundle.registers) {
      if (held.width == Width::Predicate)
        state = llvm::hash_combine(state, held.bits(warp) & lanes);
      else
        for (const unsigned lane : Lanes{lanes})
          state = llvm::hash_combine(state, held.at(warp, lane));
    }
  }
  return state;
}

uint64_t stateOf(const Team& team) {
  uint64_t state = 0; // A sum, since paths are in no order.
  for (const auto& bundle : team.bundles)
    for (const Path& path : bundle->paths)
      state += stateOf(*bundle, path, path.op);
  return state;
}

bool SpinWatch::isStuck(Team& team) {
  const uint64_t sinceLook = ++stalls_ % kStallsBetweenLooks;
  // Without shared memory it merely sleeps, which a kernel may do until it is stopped.
  if (team.shape.sharedBytes == 0 || team.shape.program->readsClock)
    return false;
  if (stalls_ < kStallsBetweenLooks || sinceLook > 1)
    return false;
  llvm::hash_code state = stateOf(team);
  for (const Block& block : team.blocks) {
    const auto* bytes = reinterpret_cast<const char*>(block.shared) + kSharedBase;
    state =
        llvm::hash_combine(state, llvm::hash_combine_range(bytes, bytes + team.shape.sharedBytes));
  }
  if (sinceLook == 1)
    return static_cast<uint64_t>(state) == state_ && !reachedOutside(team);
  state_ = state;
  // An op that reaches global memory in the next round will have to find it again.
  for (const auto& bundle : team.bundles)
    std::ranges::fill(bundle->windows, Window{});
  return false;
}

} // namespace vgpu::vm
