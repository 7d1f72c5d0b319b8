#include "vm/engine/lane_ops.h"

#include "vm/numerics/host_rounding.h"

namespace vgpu::vm {
namespace {

const Op* runLanesRounded(const Op* op, Executor& x) {
  const HostRounding rounding(op->step->options.rounding, op->step->kernel->hostFlushes);
  return runLanesCarefully(op, x);
}

} // namespace

const Op* runLanesCarefully(const Op* op, Executor& x) {
  std::array<const Stream*, kMaxLaneSources> streams{};
  bool periodic = true;
  bool uniform = true;
  for (size_t index = 0; const Value slot : op->step->sources) {
    const Register& source = x.expanded(x[slot]);
    streams[index++] = &source.stream;
    periodic = periodic && source.periodic();
    uniform = uniform && source.uniform();
  }

  Register& result = x[op->result];
  Register& out = x.mustMerge(op) ? x.spare(result.width) : result;
  const LaneRest rest{op->rest->mode, streams[3]};
  op->loop(periodic ? out.common : out.own, streams[0], streams[1], streams[2],
           periodic ? 1 : x.path.warps, &rest);
  if (periodic)
    out.setCommon();
  else
    out.setOwn();
  if (uniform) {
    out.base = out.width == Width::Predicate ? out.bits(0) & 1 : out.at(0, 0);
    out.pattern = &kUniform;
  }
  if (&out != &result)
    x.merge(result, out);
  return op + 1;
}

Handler laneHandler(const Step& step) {
  if (step.options.rounding != Rounding::Nearest || step.kernel->hostFlushes)
    return runLanesRounded;
  switch (step.sources.size()) {
  case 1:
    return runLanes<1>;
  case 2:
    return runLanes<2>;
  case 3:
    return runLanes<3>;
  default:
    return runLanesCarefully;
  }
}

} // namespace vgpu::vm
