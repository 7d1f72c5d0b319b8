// The checker of one launch. docs/checker.md says what it finds and where it keeps quiet.
#pragma once

#include "vm/check/buffers.h"
#include "vm/check/footprint.h"
#include "vm/check/problem.h"
#include "vm/observer.h"

#include <chrono>

namespace vgpu::vm::check {

/// What one instruction did to one buffer.
struct BufferUse {
  std::shared_ptr<Buffer> buffer;
  Witness witness;
  bool writes = false;
  bool strong = false;
  Footprint bytes;
};

struct CheckOptions {
  ProblemSink sink;
  /// By a block's number in the grid. Empty selects all.
  std::function<bool(uint64_t)> selectsBlock;
  /// How long the host or another kernel gets to end a launch's wait on global memory.
  std::chrono::duration<double> patience{1};
  /// If given, it is called at the end, and is told whether the kernel has fences.
  std::function<void(std::vector<BufferUse>, bool communicates)> takeUses;
};

/// `device` must know of every allocation that the launch can reach.
std::unique_ptr<Observer> makeChecker(DeviceState& device, CheckOptions options);

} // namespace vgpu::vm::check
