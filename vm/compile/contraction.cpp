// ptxas fuses a product with the sums that use it when neither names a rounding, they lie in one
// basic block, and the product has no other use. It looks through moves and negations.
#include "vm/compile/liveness.h"
#include "vm/compile/passes.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace vgpu::vm {
namespace {

/// Which steps of one block read each step's result.
struct Uses {
  std::vector<std::vector<size_t>> readers;
  std::vector<bool> escapes;

  Uses(const BasicBlock& block, const ValueSet& liveAfter)
      : readers(block.steps.size()), escapes(block.steps.size()) {
    std::unordered_map<uint32_t, size_t> writers;
    for (size_t index = 0; index < block.steps.size(); ++index) {
      const Step& step = block.steps[index];
      const auto read = [&](Value value) {
        if (const auto writer = writers.find(value.id); writer != writers.end())
          readers[writer->second].push_back(index);
      };
      forEachSource(step, read);
      for (const Value result : step.results) {
        if (step.partial)
          read(result);
        writers[result.id] = index;
      }
    }
    for (const auto [id, writer] : writers)
      escapes[writer] = escapes[writer] || liveAfter.contains({id});
  }
};

/// One operand of a sum that a product could take the place of.
struct Fusion {
  size_t product;
  unsigned operand;
  bool negated;
};
using Fusions = std::vector<std::pair<size_t, Fusion>>;

/// Collects the sums that use the product, by way of the step `through`. False if anything else
/// uses it.
bool findSums(const BasicBlock& block, const Uses& uses, size_t product, Fusions& found) {
  const Contraction* family = block.steps[product].options.contraction;
  std::vector<std::pair<size_t, bool>> pending{{product, false}};
  while (!pending.empty()) {
    const auto [maker, negated] = pending.back();
    pending.pop_back();
    if (uses.escapes[maker])
      return false;
    for (const size_t reader : uses.readers[maker]) {
      const Step& step = block.steps[reader];
      const bool related = step.options.contraction == family;
      const bool sum = step.is(Algebra::FloatAdd) || step.is(Algebra::FloatSubtract);
      // A negation without `.ftz` suits a product with it, but not the other way round.
      const bool negates = step.is(Algebra::FloatNegate) &&
                           step.origin->type() == block.steps[product].origin->type() &&
                           (related || !step.origin->has("ftz"));
      if (step.is(Algebra::Move) || negates)
        pending.emplace_back(reader, negated != negates);
      else if (related && sum &&
               std::ranges::count(found, reader, &Fusions::value_type::first) == 0)
        found.push_back(
            {reader,
             {product, step.sources[0] == block.steps[maker].results[0] ? 0U : 1U, negated}});
      else
        return false;
    }
  }
  return true;
}

void fuse(Step& sum, const Fusion& fusion, const Values& factors) {
  const bool subtracts = sum.is(Algebra::FloatSubtract);
  const bool negateProduct = fusion.negated != (subtracts && fusion.operand == 1);
  const Contraction& family = *sum.options.contraction;
  if (subtracts && fusion.operand == 0)
    sum.kernel = negateProduct ? family.negatedMultiplySubtract : family.multiplySubtract;
  else
    sum.kernel = negateProduct ? family.negatedMultiplyAdd : family.multiplyAdd;
  sum.sources = {factors[0], factors[1], sum.sources[1 - fusion.operand]};
  sum.options = {.mode = sum.options.mode};
}

void contractBlock(Routine& routine, BasicBlock& block, const ValueSet& liveAfter) {
  const Uses uses(block, liveAfter);
  std::map<size_t, Fusion> chosen;  // by sum
  std::map<size_t, Values> factors; // by product
  for (size_t index = 0; index < block.steps.size(); ++index) {
    Fusions found;
    if (!block.steps[index].is(Algebra::FloatMultiply) || !findSums(block, uses, index, found))
      continue;
    factors[index];
    for (const auto& [sum, fusion] : found)
      if (fusion.operand == 0 || !chosen.contains(sum))
        chosen[sum] = fusion;
  }

  std::vector<Step> steps;
  for (size_t index = 0; index < block.steps.size(); ++index) {
    Step& step = block.steps[index];
    // The factors may be overwritten before the sum, so it reads copies.
    if (const auto copies = factors.find(index); copies != factors.end())
      for (const Value factor : step.sources) {
        const Width width = routine[factor].width;
        copies->second.push_back(routine.temporary(width));
        steps.push_back(moveStep(width, copies->second.back(), factor));
      }
    if (const auto fusion = chosen.find(index); fusion != chosen.end())
      fuse(step, fusion->second, factors.at(fusion->second.product));
    steps.push_back(std::move(step));
  }
  block.steps = std::move(steps);
}

} // namespace

void contract(Routine& routine) {
  Liveness liveness(routine);
  for (uint32_t index = 0; index < routine.blocks.size(); ++index)
    if (std::ranges::any_of(routine.blocks[index].steps,
                            [](const Step& step) { return step.is(Algebra::FloatMultiply); }))
      contractBlock(routine, routine.blocks[index], liveness.atExit(index));
}

} // namespace vgpu::vm
