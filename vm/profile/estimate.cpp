#include "vm/profile/estimate.h"

#include <algorithm>
#include <cmath>

namespace vgpu::vm::profile {
namespace {

using enum Resource;

/// The higher the power, the better two kinds of work overlap.
double overlap(std::initializer_list<double> times, double power) {
  double sum = 0;
  for (const double time : times)
    sum += std::pow(time, power);
  return std::pow(sum, 1 / power);
}

} // namespace

Load secondsByResource(const Counts& counts, const Totals& totals, const Card& card,
                       const Circumstances& circumstances) {
  const auto blocks = static_cast<double>(circumstances.blocks);
  const auto watched = static_cast<double>(std::max<uint64_t>(counts.blocks, 1));
  const double scale = blocks / watched;
  // The busiest SM sets the time.
  const double blocksPerSm = std::ceil(blocks / card.sms);
  const double waves = std::ceil(blocksPerSm / circumstances.residentBlocks);

  Load cycles{};
  for (const Resource part : {Issue, Fp32, Integer, Fp64, Special, Tensor, L1, Constant, Texture})
    cycles[part] = totals.cycles[part] / watched * blocksPerSm;
  cycles[Fp64] *= card.fp64Slowdown;
  const Resource pipe =
      static_cast<Resource>(std::max_element(&cycles[Issue], &cycles[L1]) - cycles.data());
  cycles[pipe] = std::max(cycles[pipe], counts.busiestBlock);
  cycles[L2] = totals.cycles[L2] * scale / card.sms;
  cycles[Atomics] = counts.hottestAtomics * scale;
  cycles[Latency] = std::max(counts.longestBlock, counts.blockLatencies / watched * waves);
  cycles[Blocks] = blocksPerSm * h100::kBlockInterval;

  Load seconds{};
  for (const Resource resource : Load::keys())
    seconds[resource] = cycles[resource] / card.hertz;
  seconds[Dram] = static_cast<double>(counts.dramSectors) * scale * kSectorBytes /
                  (card.dramBytesPerSecond * h100::kDramEfficiency);
  seconds[Pcie] =
      static_cast<double>(circumstances.hostBytes) * scale / h100::kMappedBytesPerSecond;
  seconds[Launch] = circumstances.queued ? h100::kQueuedLaunchSeconds : h100::kIdleLaunchSeconds;
  return seconds;
}

double combine(const Load& seconds) {
  const double arithmetic = *std::max_element(&seconds[Issue], &seconds[L1]);
  const double throughput = overlap({arithmetic, seconds[L1], seconds[Constant], seconds[Texture],
                                     seconds[L2], seconds[Dram], seconds[Atomics], seconds[Pcie]},
                                    4);
  // Waiting hides behind other warps' work, but less well: copy4/MB/512.
  return seconds[Launch] + std::max(seconds[Blocks], overlap({throughput, seconds[Latency]}, 2));
}

Resource slowest(const Load& seconds) {
  return static_cast<Resource>(std::ranges::max_element(seconds) - seconds.begin());
}

} // namespace vgpu::vm::profile
