// Where each state space lies among generic addresses. Global and constant memory lie at their
// device addresses, which are below all of these.
#pragma once

#include <cstdint>

namespace vgpu::vm {

constexpr uint64_t kWindowSize = uint64_t{1} << 32;
constexpr uint64_t kSharedWindow = 0xA000'0000'0000;
constexpr uint64_t kLocalWindow = kSharedWindow + 2 * kWindowSize;
constexpr uint64_t kParamWindow = kSharedWindow + 4 * kWindowSize;
/// A function's address is this plus 16 times its index in the module.
constexpr uint64_t kCodeWindow = kSharedWindow + 6 * kWindowSize;

/// A function's parameters lie in its frame, in local memory. A kernel's start at this address, so
/// that an address in the parameter space tells which it is.
constexpr uint32_t kKernelParamBase = 0x4000'0000;

/// As on an H100, the first KB of shared memory is not the kernel's.
constexpr uint32_t kSharedBase = 1024;
/// As on an H100, a shared address carries its block's rank in the cluster from this bit up.
constexpr unsigned kSharedRankShift = 24;
constexpr uint32_t kSharedOffsetMask = (1U << kSharedRankShift) - 1;

} // namespace vgpu::vm
