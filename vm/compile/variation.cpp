// A guess at how values will be held. Only the choice of dispatch width rests on it, never a
// result.
#include "vm/compile/passes.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

enum Trait : uint8_t {
  ByThread = 1,
  ByBlock = 2,
  Irregular = 4, ///< Not a uniform value plus a pattern.
  /// Comes from a value that is uniform in a block, but irregular among neighbouring blocks.
  NeedsOneBlock = 8,
  ByRow = 16, ///< Depends on %tid.y or %tid.z.
};

bool keepsPatterns(const Step& step, unsigned threadSources) {
  const Algebra algebra = step.options.algebra;
  if (algebra == Algebra::Xor && step.kernel->result != Width::Predicate)
    return threadSources == 0;
  if (algebra == Algebra::Multiply)
    return threadSources < 2;
  if (algebra == Algebra::Select)
    return threadSources < 3;
  // These keep a pattern only for some values.
  return step.hasPatternRule() &&
         (algebra < Algebra::Minimum || algebra > Algebra::RemainderSigned);
}

uint8_t traitsOf(const Step& step, uint8_t sources, unsigned threadSources) {
  using enum ptx::Special;
  if (step.kind == StepKind::Special) {
    const ptx::Special special = step.special;
    if (special == Tid || special == Laneid || special == Warpid ||
        (special >= LanemaskEq && special <= LanemaskGt))
      return special == Tid && step.offset > 0 ? ByThread | ByRow : ByThread;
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

/// What all threads of a block read from its shared memory, or all its rows from any memory, is
/// loaded for one warp only, but in a gang for each.
bool mostlyBroadcasts(const Routine& routine, const std::vector<uint8_t>& traits) {
  const bool hasRows = std::ranges::any_of(traits, [](uint8_t own) { return (own & ByRow) != 0; });
  size_t broadcast = 0;
  size_t other = 0;
  for (const BasicBlock& block : routine.blocks)
    for (const Step& step : block.steps) {
      if (!step.accessesMemory())
        continue;
      const uint8_t address = traits[step.sources[0].id];
      const bool inRows = hasRows && step.space == ptx::Space::Global && (address & ByThread) != 0;
      if (step.space != ptx::Space::Shared && !inRows)
        continue;
      const bool alike = (address & (hasRows ? ByRow | Irregular : ByThread)) == 0;
      (alike && step.kind == StepKind::Load ? broadcast : other) += step.transfer.count;
    }
  return 2 * broadcast > other;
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
    visit(step, ByThread | ByRow);
  // A few rounds carry traits round the loops of real kernels.
  for (unsigned round = 0; round < 3; ++round)
    for (const BasicBlock& block : routine.blocks)
      for (const Step& step : block.steps)
        visit(step, UINT8_MAX);
  variation.suitsGangs = variation.suitsGangs && !mostlyBroadcasts(routine, traits);
  for (const uint8_t own : traits)
    variation.varying.push_back((own & Irregular) != 0);
  return variation;
}

} // namespace vgpu::vm
