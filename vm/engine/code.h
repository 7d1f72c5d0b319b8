// A Program made ready for one target: each step becomes an Op, with the handler that runs it.
#pragma once

#include "vm/program.h"

#include <deque>

namespace vgpu::vm {

class Executor;
struct Chain;
struct Op;

/// Runs an op for the current path, and returns the op to run next.
using Handler = const Op* (*)(const Op* op, Executor& executor);

/// What a handler returns when the current path has ended or must wait. It is past every op.
inline const Op* suspended() { return reinterpret_cast<const Op*>(UINTPTR_MAX); }

/// What a handler needs most, in one cache line. Registers are byte offsets into the register file.
struct alignas(64) Op {
  Handler run = nullptr;
  uint32_t result = 0, a = 0, b = 0, c = 0; ///< A jump's or an exit's guard is `a`.
  uint64_t keep = 0;                        ///< The Slot::keep bits of all results.
  union {
    LaneLoop loop = nullptr;
    Handler inner; ///< An access's general handler, which `run` may hand over to.
  };
  union {
    int64_t offset = 0;
    const Op* target;
    const LaneRest* rest;
    const Chain* chain;
  };
  uint32_t memo = 0; ///< Its place among a bundle's windows or derivations.
  /// A guard is negated, a load may leave a view, or no result of a warp step is also its source.
  bool flag = false;
  const Step* step = nullptr;
};

struct Code {
  std::vector<Op> ops;
  std::deque<LaneRest> rests;
  std::vector<std::shared_ptr<const Chain>> chains;
  uint32_t windows = 0, derivations = 0;
};

const Code& codeFor(const Program& program, Target target);

/// A slot's byte offset in the register file.
uint32_t placeOf(Value slot);

// Each kind of step has its handlers in one file.
Handler laneHandler(const Step& step);
/// Null if the step's algebra is of no help.
Handler algebraHandler(const Step& step, Target target);
void bindChain(Op& op, Code& code, const Program& program, Target target);
Handler specialHandler(const Step& step);
Handler loadHandler(const Transfer& transfer, Target target);
Handler gatherHandler(const Transfer& transfer, Target target);
Handler storeHandler(const Transfer& transfer, Target target);
Handler atomicHandler(const Step& step);
Handler plannedAccessHandler();
Handler strongAccessHandler();
Handler reserveHandler();
Handler warpHandler(const Step& step);
Handler barrierHandler(const Step& step);
Handler controlHandler(const Step& step, bool backward);

} // namespace vgpu::vm
