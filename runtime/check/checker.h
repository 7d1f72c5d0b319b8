// The instruments behind `--check` and `--schedule`.
#pragma once

#include "runtime/instruments.h"

namespace vgpu::rt {

/// It reads its options from `instruments`, and adds its findings to their report.
std::shared_ptr<Instrument> makeChecker(Instruments& instruments);

std::shared_ptr<Instrument> makeShuffler(uint64_t seed);

} // namespace vgpu::rt
