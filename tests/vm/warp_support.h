// Aids for the tests of instructions that span a warp.
#pragma once

#include "tests/vm/harness.h"

#include <catch2/matchers/catch_matchers_string.hpp>

namespace vgpu::test {

using Words = std::vector<uint32_t>;
using Catch::Matchers::ContainsSubstring;

/// `value(index)` for each index below `count`.
template <class T = uint32_t, class Function>
std::vector<T> tabulate(size_t count, Function value) {
  std::vector<T> values(count);
  for (unsigned index = 0; index < count; ++index)
    values[index] = value(index);
  return values;
}

/// A kernel with two pointers, %in and %out. It has the thread's number in %t, and `sharedBytes`
/// of `tile` at %s, with `gate` for an mbarrier.
inline std::string kernelWith(const std::string& body, unsigned sharedBytes = 1024) {
  return ".entry k(.param .u64 in, .param .u64 out) { .shared .align 1024 .b8 tile[" +
         std::to_string(sharedBytes) + R"ptx(]; .shared .align 8 .b64 gate;
    .reg .b64 %in, %out, %x, %y; .reg .b32 %t, %s, %i, %r<64>; .reg .pred %p, %first;
    ld.param.u64 %in, [in]; ld.param.u64 %out, [out];
    mov.u32 %t, %tid.x; mov.u32 %s, tile; setp.eq.u32 %first, %t, 0;
  )ptx" + body +
         "}";
}

/// PTX in which the block copies words from %in to `tile`, or from `tile` to %out.
inline std::string copyTile(bool inward, unsigned bytes) {
  const std::string move =
      inward ? "add.u64 %x, %x, %in; ld.global.b32 %w, [%x]; st.shared.b32 [%at], %w;"
             : "add.u64 %x, %x, %out; ld.shared.b32 %w, [%at]; st.global.b32 [%x], %w;";
  return "bar.sync 0; { .reg .b32 %w, %at; shl.b32 %i, %t, 2; next: setp.ge.u32 %p, %i, " +
         std::to_string(bytes) + "; @%p bra done; cvt.u64.u32 %x, %i; add.u32 %at, %s, %i;" + move +
         "mov.u32 %w, %ntid.x; mad.lo.u32 %i, %w, 4, %i; bra next; done: }"
         "fence.proxy.async; bar.sync 0;";
}

/// PTX that waits for the first phase of `gate`.
inline const std::string kAwaitGate =
    "{ again: mbarrier.try_wait.parity.shared.b64 %p, [gate], 0; @!%p bra again; }";

/// Runs a kernel from `kernelWith`, and returns what became of `out`.
template <class T>
std::vector<T> runKernel(const std::string& kernel, const std::vector<T>& in,
                         const std::vector<T>& out, const Shape& shape = {},
                         const vm::MachineOptions& options = {}) {
  Rig rig(options);
  const uint64_t source = rig.upload(in), result = rig.upload(out);
  rig.run(kernel, shape, {source, result});
  return rig.download<T>(result);
}

} // namespace vgpu::test
