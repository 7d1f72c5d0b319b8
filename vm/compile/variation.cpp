// A guess at how values will be held. Only the choice of dispatch width rests on it, never a
// result.
#include "vm/compile/passes.h"

namespace vgpu::vm {
namespace {

enum Trait : uint8_t {
  ByThread = 1,
  ByBlock = 2,
  Irregular = 4, ///< Not a uniform value plus a pattern.
  /// Comes from a value that is uniform in a block, but irregular among neighbouring blocks.
  NeedsOneBlock = 8,
};

bool keepsPatterns(const Step& step, unsigned threadSources) {
  const Algebra algebra = step.options.algebra;
  if (algebra == Algebra::Xor && step.kernel->result != Width::Predicate)
    return threadSources == 0;
  if (algebra == Algebra::Multiply)
    return threadSources < 2;
  if (algebra == Algebra::Select)
    return threadSources < 3;
  return step.kind == StepKind::Lanes && algebra != Algebra::None &&
         algebra < Algebra::FloatMultiply;
}

uint8_t traitsOf(const Step& step, uint8_t sources, unsigned threadSources) {
  using enum ptx::Special;
  if (step.kind == StepKind::Special) {
    const ptx::Special special = step.special;
    if (special == Tid || special == Laneid || special == Warpid ||
        (special >= LanemaskEq && special <= LanemaskGt))
      return ByThread;
    return (special == Ctaid || special == Clusterid) && step.offset == 0 ? ByBlock : 0;
  }
  if (step.kind == StepKind::SharedOrigin || keepsPatterns(step, threadSources))
    return sources;
  if (step.kind == StepKind::Warps || step.kind == StepKind::Atomic ||
      step.space == ptx::Space::Local)
    sources |= ByThread;
  if (step.space == ptx::Space::Shared)
    sources |= ByBlock;
  if ((sources & ByThread) != 0)
    return sources | Irregular;
  return (sources & ByBlock) != 0 ? sources | NeedsOneBlock : sources;
}

} // namespace

Variation estimateVariation(const Routine& routine) {
  std::vector<uint8_t> traits(routine.values.size());
  Variation variation;
  const auto visit = [&](const Step& step, uint8_t kept) {
    uint8_t sources = 0;
    unsigned threadSources = 0;
    for (const Value source : step.sources) {
      sources |= traits[source.id];
      threadSources += traits[source.id] & ByThread;
    }
    for (const Value result : step.results)
      traits[result.id] |= traitsOf(step, sources, threadSources) & kept;
    const bool steers = step.accessesMemory() || step.kind == StepKind::Branch;
    if (steers && (traits[step.sources[0].id] & (NeedsOneBlock | Irregular)) == NeedsOneBlock)
      variation.suitsGangs = false;
  };
  for (const Step& step : routine.prologue)
    visit(step, ByThread);
  // A few rounds carry traits round the loops of real kernels.
  for (unsigned round = 0; round < 3; ++round)
    for (const BasicBlock& block : routine.blocks)
      for (const Step& step : block.steps)
        visit(step, UINT8_MAX);
  // In a gang, what a block's threads all read from its shared memory is no longer uniform.
  int broadcasts = 0;
  for (const BasicBlock& block : routine.blocks)
    for (const Step& step : block.steps)
      if (step.accessesMemory() && step.space == ptx::Space::Shared)
        broadcasts += (traits[step.sources[0].id] & ByThread) == 0
                          ? static_cast<int>(step.results.size())
                          : -step.transfer.count;
  variation.suitsGangs = variation.suitsGangs && broadcasts <= 0;
  for (const uint8_t own : traits)
    variation.varying.push_back((own & Irregular) != 0);
  return variation;
}

} // namespace vgpu::vm
