// Aids for the tests that run whole grids.
#pragma once

#include "tests/vm/warp_support.h"

#include <catch2/catch_test_macros.hpp>

namespace vgpu::test {

/// The fault that `run` must throw.
template <class Run> vm::Fault faultOf(Run run) {
  try {
    run();
  } catch (const vm::Fault& fault) {
    return fault;
  }
  FAIL("the kernel did not fault");
  return {vm::FaultKind::Trap, ""};
}

/// A kernel in which %a and %b are its pointers, %t the thread's index in its block, %c the block's
/// and %i the thread's in the grid. %own points to word %i of %a. `body` starts on line 2.
inline std::string kernel(const std::string& body, const std::string& before = "") {
  return before +
         ".entry k(.param .u64 a, .param .u64 b) { .reg .b32 %t, %c, %i, %r<9>; .reg .pred %p, %q;"
         ".reg .b64 %a, %b, %own, %d<4>; ld.param.u64 %a, [a]; ld.param.u64 %b, [b];"
         "mov.u32 %t, %tid.x; mov.u32 %c, %ctaid.x; mov.u32 %i, %ntid.x; mad.lo.u32 %i, %c, %i, %t;"
         "mad.wide.u32 %own, %i, 4, %a;\n" +
         body + "\n}";
}

inline Shape linear(uint32_t blocks, uint32_t threads) {
  return {.grid = {blocks, 1, 1}, .block = {threads, 1, 1}};
}

/// Runs the kernel on every machine, with zeroed words behind both pointers, and checks %a's.
inline void expectEverywhere(const std::string& module, const Shape& shape, const Words& expected) {
  for (const vm::MachineOptions& machine : everyMachine()) {
    CAPTURE(nameOf(machine.target), machine.threads, machine.dispatchWarps);
    Rig rig(machine);
    const uint64_t a = rig.allocate(expected.size() * 4);
    rig.run(module, shape, {a, rig.allocate(4096)});
    CHECK(rig.download(a) == expected);
  }
}

} // namespace vgpu::test
