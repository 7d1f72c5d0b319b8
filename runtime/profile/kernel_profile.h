// The profile of all launches of one kernel with one shape of block.
#pragma once

#include "runtime/instruments.h"
#include "runtime/model.h"
#include "vm/profile/estimate.h"

namespace vgpu::rt {

namespace prof = vm::profile;

struct Occupancy {
  Occupancy() = default;
  Occupancy(const Model& model, const Launch& launch);

  Dim3 grid;
  Footprint footprint;
  BlockLimits limits;
  uint32_t residentBlocks = 1, sms = 1;
  double theoretical = 0, achieved = 0; ///< Of an SM's warps, from 0 to 1.
  double waves = 0;

  std::string_view limiter() const;
};

/// One launch, or the sum of several.
struct Measurement {
  prof::Counts counts;
  prof::Load seconds{};
  double estimate = 0;
  Occupancy occupancy; ///< Of the longest launch.
};

class KernelProfile {
public:
  KernelProfile(const vm::Kernel& kernel, Dim3 block);

  void add(const Measurement& launch);
  /// The seconds of each resource that are due to one instruction.
  prof::Load secondsOf(uint32_t site, const prof::Totals& totals) const;
  Json json() const;

  const std::string symbol, name;
  const Dim3 block;
  const prof::Listing listing;
  Measurement sum;
  uint64_t launches = 0, blocks = 0;

private:
  Json instructionsJson(const prof::Totals& totals) const;
  Json masksJson() const;

  std::shared_ptr<const void> program_; // Its address stands for the kernel while it lives.
  double longest_ = 0;
};

/// The eight counters that every launch in a report has.
Json countersJson(const prof::Totals& totals);
/// Under Nsight Compute's names.
Json metricsJson(const Measurement& measurement, const prof::Totals& totals);
/// A shared array's name as in the source, or a buffer's as in messages. May be empty.
std::string variableOf(const prof::Example& example);

} // namespace vgpu::rt
