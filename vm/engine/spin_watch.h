// Tells a wait that nothing can end from one that is merely long.
#pragma once

#include "vm/engine/team.h"

namespace vgpu::vm {

/// A hash of all that decides what threads do next, other than shared and global memory.
uint64_t stateOf(const Bundle& bundle, const Path& path, const Op* op);
uint64_t stateOf(const Team& team);

/// For a team that stalls on its own shared memory, as on an mbarrier that can never complete.
class SpinWatch {
public:
  /// Called at each stall. True once a round has changed nothing, and has read nothing from
  /// outside.
  bool isStuck(Team& team);

private:
  uint64_t stalls_ = 0, state_ = 0;
};

} // namespace vgpu::vm
