#include "vm/machine.h"

#include "vm/engine/grid.h"

namespace vgpu::vm {

Machine::Machine(AddressMap& memory, const MachineOptions& options)
    : memory_(memory), options_(options),
      pool_(std::make_unique<WorkerPool>(std::max(options.threads, 1U) - 1)),
      teams_(std::make_unique<TeamCache>(options)) {}

Machine::~Machine() = default;

void Machine::run(const Launch& launch) { Grid(*this, launch, *pool_, *teams_).run(); }

} // namespace vgpu::vm
