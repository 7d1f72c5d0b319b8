#include "vm/machine.h"

#include "vm/engine/grid.h"
#include "vm/observer.h"

#include <algorithm>

namespace vgpu::vm {

Machine::Machine(AddressMap& memory, const MachineOptions& options)
    : memory_(memory), options_(options),
      pool_(std::make_unique<WorkerPool>(std::max(options.threads, 1U) - 1)),
      teams_(std::make_unique<TeamCache>(options)) {}

Machine::~Machine() = default;

void Machine::run(const Launch& launch) {
  if (launch.observers.empty()) {
    Grid(*this, launch, *pool_, *teams_).run();
    return;
  }
  Launch observed = launch;
  const bool inspects = std::ranges::any_of(
      launch.observers, [](const Observer* observer) { return observer->needs().registers; });
  observed.kernel = &launch.kernel->image->kernel(launch.kernel->index,
                                                  inspects ? Build::Inspectable : Build::AsWritten);
  for (Observer* observer : launch.observers)
    observer->launchStarted(observed);
  const auto end = [&](const Fault* fault) {
    for (Observer* observer : launch.observers)
      observer->launchEnded(observed, fault);
  };
  try {
    Grid(*this, observed, *pool_, *teams_).run();
  } catch (const Fault& fault) {
    end(&fault);
    throw;
  }
  end(nullptr);
}

} // namespace vgpu::vm
