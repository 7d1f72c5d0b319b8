// Finds kernels and copies that touch the same bytes from streams that nothing orders.
#pragma once

#include "runtime/stream_order.h"
#include "vgpu/analysis.h"
#include "vm/check/footprint.h"

#include <deque>
#include <map>

namespace vgpu::rt {

/// Safe to share between threads.
class StreamRaces {
public:
  /// What one instruction of a launch, or one side of a copy, did to one allocation.
  struct Use {
    uint64_t allocation = 0;
    std::string name;
    FindingSite site;
    bool writes = false;
    bool strong = false;
    bool communicates = false; ///< Its kernel has fences, and may order itself with another.
    vm::check::Footprint bytes;
  };

  /// Compares an operation that has run with those before it.
  std::vector<Finding> add(const MomentPtr& moment, std::vector<Use> uses);
  void forget(uint64_t allocation);

private:
  struct Operation {
    MomentPtr moment;
    std::vector<Use> uses;
  };

  std::mutex mutex_;
  std::map<uint64_t, std::deque<Operation>> histories_; // By allocation.
};

} // namespace vgpu::rt
