// Instructions and threads, in the terms of the public API and in words.
#pragma once

#include "frontend/module.h"
#include "vgpu/events.h"

namespace vgpu::debug {

struct Thread {
  WarpId warp;
  unsigned lane = 0;

  bool operator==(const Thread&) const = default;
  /// In its block.
  unsigned number() const { return warp.warp * 32 + lane; }
};

/// `index` is in a block of that `size`.
Thread threadAt(const ptx::Extent& block, const ptx::Extent& index, const ptx::Extent& size);

Location locationOf(const ptx::Module& module, const ptx::Function& function,
                    const ptx::Instruction& instruction);

/// Such as "(1,0,0)".
std::string textOf(const ptx::Extent& index);
/// Such as "saxpy.cu:5", or the line of PTX if there is no other.
std::string fileAndLine(const Location& location);

} // namespace vgpu::debug
