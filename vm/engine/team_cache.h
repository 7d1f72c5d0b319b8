// Teams that have finished, with the patterns they found, kept for later launches.
#pragma once

#include "vm/engine/team.h"
#include "vm/machine.h"

#include <mutex>

namespace vgpu::vm {

class TeamCache {
public:
  explicit TeamCache(const MachineOptions& options)
      : target_(options.target), capacity_(32 + 8 * size_t{options.threads}) {}

  std::unique_ptr<Team> take(const TeamShape& shape);
  void give(std::unique_ptr<Team> team);

private:
  const Target target_;
  const size_t capacity_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Team>> teams_; // The newest is last.
};

/// Chooses how many warps issue together.
TeamShape shapeFor(const Launch& launch, const MachineOptions& options);

} // namespace vgpu::vm
