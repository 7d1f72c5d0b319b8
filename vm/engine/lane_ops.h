// Runs a step's lane kernel.
#pragma once

#include "vm/engine/executor.h"

namespace vgpu::vm {

/// Right for every lane step.
const Op* runLanesCarefully(const Op* op, Executor& x);

/// For a step of up to three sources that rounds to nearest.
template <unsigned Arity> [[gnu::noinline]] const Op* runLanes(const Op* op, Executor& x) {
  const Register& a = x.expanded(x[op->a]);
  const Register& b = Arity > 1 ? x.expanded(x[op->b]) : a;
  const Register& c = Arity > 2 ? x.expanded(x[op->c]) : a;
  if ((a.periodic() && b.periodic() && c.periodic()) || x.mustMerge(op)) [[unlikely]]
    return runLanesCarefully(op, x);
  Register& result = x[op->result];
  op->loop(result.own, &a.stream, &b.stream, &c.stream, x.path.warps, op->rest);
  result.setOwn();
  return op + 1;
}

} // namespace vgpu::vm
