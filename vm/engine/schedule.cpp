#include "vm/engine/schedule.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace vgpu::vm {

// Teams are shuffled only among those that a card could hold at once. Kernels such as a scan with
// look-back count on lower blocks having started.
Schedule::Schedule(uint64_t seed, uint64_t teams, size_t resident)
    : random_(seed), teams_(teams), window_(std::min<size_t>(resident, 128)),
      accessesPerPause_(2U << random_() % 4) {}

uint64_t Schedule::teamFor(uint64_t number) {
  if (number % window_ == 0) {
    order_.resize(std::min<uint64_t>(window_, teams_ - number));
    std::iota(order_.begin(), order_.end(), number);
    // Unlike std::shuffle, it gives the same order with every standard library.
    llvm::shuffle(order_.begin(), order_.end(), random_);
  }
  return order_[number % window_];
}

bool Schedule::interrupts(const Bundle& bundle, const Op& op) {
  const Step& step = *op.step;
  if (!step.accessesMemory() || step.space == ptx::Space::Param || step.space == ptx::Space::Local)
    return false;
  // No other path may wake and overtake this one, whose registers are not kept at such an op.
  return std::ranges::count(bundle.paths, Path::State::Waiting, &Path::state) == 0 &&
         oneIn(accessesPerPause_);
}

} // namespace vgpu::vm
