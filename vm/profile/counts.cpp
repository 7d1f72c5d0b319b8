#include "vm/profile/counts.h"

namespace vgpu::vm::profile {

void Counts::add(const Counts& other) {
  for (size_t index = 0; index < stretches.size(); ++index) {
    stretches[index].warps += other.stretches[index].warps;
    stretches[index].threads += other.stretches[index].threads;
  }
  for (size_t index = 0; index < guards.size(); ++index) {
    guards[index].threadsOff += other.guards[index].threadsOff;
    guards[index].splitWarps += other.guards[index].splitWarps;
  }
  for (size_t index = 0; index < accesses.size(); ++index) {
    AccessCounts& sum = accesses[index];
    sum.traffic += other.accesses[index].traffic;
    sum.cycles += other.accesses[index].cycles;
    for (size_t side = 0; side < sum.examples.size(); ++side)
      if (const Example& example = other.accesses[index].examples[side];
          example.cost.units > sum.examples[side].cost.units)
        sum.examples[side] = example;
  }
  if (masks.steps.empty() || other.masks.changes > masks.changes)
    masks = other.masks;
  blocks += other.blocks;
  l2Sectors += other.l2Sectors;
  l1MissedSectors += other.l1MissedSectors;
  dramSectors += other.dramSectors;
  footprintBytes += other.footprintBytes;
  blockLatencies += other.blockLatencies;
  longestBlock = std::max(longestBlock, other.longestBlock);
  busiestBlock = std::max(busiestBlock, other.busiestBlock);
  hottestAtomics += other.hottestAtomics;
}

Load Counts::cyclesOf(const Listing& listing, uint32_t index) const {
  const Site& site = listing.sites[index];
  const auto warps = static_cast<double>(stretches[site.stretch].warps);
  Load cycles = site.access == kNone ? Load{} : accesses[site.access].cycles;
  cycles[Resource::Issue] += warps * site.cost.slots / h100::kSchedulers;
  cycles[site.cost.pipe] += warps * site.cost.pipeCycles;
  cycles[Resource::Latency] += warps * site.latency;
  return cycles;
}

Totals Counts::totals(const Listing& listing) const {
  Totals sum;
  for (uint32_t index = 0; index < listing.sites.size(); ++index) {
    const Site& site = listing.sites[index];
    const auto [warps, threads] = stretches[site.stretch];
    if (warps == 0)
      continue;
    const uint64_t threadsOn = threads - guards[index].threadsOff;
    sum.instructions[site.cost.category] += warps;
    sum.warpInstructions += warps;
    sum.threadInstructions += threads;
    sum.threadInstructionsOn += threadsOn;
    sum.flops[site.cost.category] += static_cast<double>(threadsOn) * site.cost.flops;
    sum.cycles += cyclesOf(listing, index);
    if (site.branches) {
      sum.branches += warps;
      sum.divergentBranches += guards[index].splitWarps;
    }
    if (site.access != kNone)
      sum.traffic += accesses[site.access].traffic;
  }
  return sum;
}

} // namespace vgpu::vm::profile
