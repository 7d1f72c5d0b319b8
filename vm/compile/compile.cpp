// Runs the passes, and joins a kernel's routines into one Program.
#include "vm/compile/compile.h"

#include "vm/compile/complexity.h"
#include "vm/compile/lowering.h"
#include "vm/compile/passes.h"
#include "vm/compile/slots.h"
#include "vm/windows.h"

#include <algorithm>
#include <ranges>

namespace vgpu::vm {
namespace {

/// An H100's limit.
constexpr uint64_t kMaxParameterBytes = 32764;

void layOutParameters(const Unit& unit, Kernel& kernel) {
  uint64_t end = 0;
  for (const ptx::Operand& operand : kernel.function->parameters) {
    const ptx::Variable& variable = kernel.function->variables.at(operand.index);
    const uint64_t offset = alignUp(end, variable.alignment);
    end = offset + variable.size;
    if (end > kMaxParameterBytes)
      unit.fail(variable.range, "too-large", "a kernel's parameters may take up 32,764 bytes");
    kernel.parameters.push_back({&variable, static_cast<uint32_t>(offset)});
  }
  kernel.parameterBytes = end;
}

void optimise(Routine& routine, uint32_t parameterBytes) {
  layOut(routine);
  propagateCopies(routine);
  removeDeadSteps(routine);
  if (!routine.function->debug) {
    contract(routine);
    propagateCopies(routine);
    removeDeadSteps(routine);
  }
  hoistInvariants(routine, parameterBytes);
  coalesceMoves(routine);
  loosenNans(routine);
  const Variation variation = estimateVariation(routine);
  formGathers(routine, variation);
  formChains(routine, variation);
}

void keepAsWritten(Routine& routine) {
  layOut(routine);
  if (!routine.function->debug)
    contract(routine);
}

Graph callGraph(const Unit& unit) {
  Graph graph(unit.routines.size());
  for (size_t index = 0; index < graph.size(); ++index)
    for (const BasicBlock& block : unit.routines[index].blocks)
      if (block.steps.back().kind == StepKind::Call)
        graph[index].push_back(block.steps.back().callee);
  return graph;
}

/// Returns the routines with callers first.
std::vector<uint32_t> allocateSlots(Unit& unit, Program& program) {
  const Graph graph = callGraph(unit);
  SlotAllocator allocator(program);
  std::vector<SlotAllocator::Callers> callers(graph.size());
  if (unit.build == Build::Inspectable)
    callers[0].live = ~uint64_t{0};
  std::vector<uint32_t> order;
  for (const std::vector<uint32_t>& cycle : componentsOf(graph)) {
    SlotAllocator::Callers held;
    for (const uint32_t member : cycle)
      held.add(callers[member]);
    for (const uint32_t member : cycle) {
      if (cycle.size() > 1 || std::ranges::count(graph[member], member) > 0)
        saveAcrossRecursion(unit.routines[member], cycle);
      held = allocator.allocate(unit.routines[member], held);
      order.push_back(member);
    }
    for (const uint32_t member : cycle)
      for (const uint32_t callee : graph[member])
        callers[callee].add(held);
  }
  return order;
}

/// Strings basic blocks together. Until `finish`, targets number the blocks of all routines.
class Linker {
public:
  Linker(Unit& unit, Program& program) : unit_(unit), steps_(program.steps) {
    for (const Routine& routine : unit.routines) {
      firstBlocks_.push_back(starts_.size());
      starts_.resize(starts_.size() + routine.blocks.size());
    }
    returns_.resize(unit.routines.size());
    for (size_t index = 0; index < unit.routines.size(); ++index)
      for (const BasicBlock& block : unit.routines[index].blocks)
        if (const Step& last = block.steps.back(); last.kind == StepKind::Call)
          returns_[last.callee][last.keys[0]] = firstBlocks_[index] + last.targets[0];
  }

  void add(uint32_t index) {
    routine_ = index;
    auto& blocks = unit_.routines[index].blocks;
    exits_.clear();
    for (const BasicBlock& block : blocks)
      exits_.push_back(block.steps[0].kind == StepKind::Exit);
    for (block_ = 0; block_ < blocks.size(); ++block_) {
      starts_[firstBlocks_[index] + block_] = steps_.size();
      for (Step& step : blocks[block_].steps)
        if (step.kind < StepKind::Jump)
          addInner(std::move(step));
        else
          addLast(std::move(step));
    }
  }

  /// Returns where the kernel starts.
  uint32_t finish() {
    for (Step& step : steps_)
      for (uint32_t& target : step.targets)
        target = starts_[target];
    return starts_[0];
  }

private:
  void addInner(Step step) {
    if (step.guard) {
      steps_.push_back({.kind = StepKind::Jump,
                        .guard = std::exchange(step.guard, {}),
                        .guardNegated = !step.guardNegated,
                        .origin = step.origin,
                        .targets = {static_cast<uint32_t>(starts_.size())},
                        .live = step.live});
      starts_.push_back(steps_.size() + 1);
    }
    steps_.push_back(std::move(step));
  }

  void addJump(const Step& from, uint32_t block, Value guard = {}, bool negated = false) {
    if (block == block_ + 1 && !guard)
      return;
    // Threads that end at once are not waited for, so the rest keep the whole block to themselves.
    steps_.push_back({.kind = exits_[block] ? StepKind::Exit : StepKind::Jump,
                      .guard = guard,
                      .guardNegated = negated,
                      .origin = from.origin,
                      .targets = {firstBlocks_[routine_] + block},
                      .live = from.live});
  }

  void addLast(Step step) {
    switch (step.kind) {
    case StepKind::Jump:
      addJump(step, step.targets[0]);
      return;
    case StepKind::Branch: {
      const auto& to = step.targets;
      const bool negated = !exits_[to[0]] && (exits_[to[1]] || to[0] == block_ + 1);
      addJump(step, to[negated ? 1 : 0], step.sources[0], negated);
      addJump(step, to[negated ? 0 : 1]);
      return;
    }
    case StepKind::Call:
      step.kind = StepKind::Jump;
      step.targets = {firstBlocks_[step.callee]};
      break;
    case StepKind::Return:
      step.kind = StepKind::Switch;
      for (const auto [site, block] : returns_[routine_]) {
        step.keys.push_back(site);
        step.targets.push_back(block);
      }
      break;
    default:
      for (uint32_t& target : step.targets)
        target += firstBlocks_[routine_];
    }
    steps_.push_back(std::move(step));
  }

  Unit& unit_;
  std::vector<Step>& steps_;
  std::vector<uint32_t> firstBlocks_, starts_;
  std::vector<std::map<uint64_t, uint32_t>> returns_; // For each routine, by call site.
  std::vector<bool> exits_;
  uint32_t routine_ = 0, block_ = 0;
};

Order orderOf(const Program& program) {
  Order order = Order::Hidden;
  const AtomicOperation* only = nullptr;
  const AtomicOperation* onlyShared = nullptr;
  for (const Step& step : program.steps) {
    const bool shared = step.space == ptx::Space::Shared || step.space == ptx::Space::SharedCluster;
    bool shows = false;
    if (step.kind == StepKind::Warps) {
      shows = step.warps->ordered;
    } else if (step.kind == StepKind::Atomic) {
      const AtomicOperation*& seen = shared ? onlyShared : only;
      shows = !step.results.empty() || !step.atomic->commutes || (seen && seen != step.atomic);
      seen = step.atomic;
    } else if (step.accessesMemory() && step.space != ptx::Space::Local) {
      shows = step.transfer.strength == Strength::Strong;
    }
    if (shows)
      order = std::max(order, shared ? Order::WithinBlocks : Order::BetweenBlocks);
  }
  // A generic atomic may meet a shared one.
  const bool generic = std::ranges::any_of(program.steps, [](const Step& step) {
    return step.kind == StepKind::Atomic && step.space == ptx::Space::Generic;
  });
  if (generic && onlyShared && onlyShared != only)
    order = std::max(order, Order::WithinBlocks);
  return order;
}

bool ignoresWarps(const Step& step) {
  if (step.kind == StepKind::Special)
    return step.special <= ptx::Special::Nctaid;
  return step.kind != StepKind::Warps && step.kind != StepKind::Barrier &&
         step.kind != StepKind::Atomic && step.transfer.strength == Strength::Weak;
}

void settleStrengths(Unit& unit) {
  for (Routine& routine : unit.routines)
    for (BasicBlock& block : routine.blocks)
      for (Step& step : block.steps)
        if (step.transfer.strength == Strength::Uncached)
          step.transfer.strength = unit.fences ? Strength::Strong : Strength::Weak;
}

uint32_t estimateRegisters(const Program& program) {
  constexpr uint32_t kOverhead = 12;
  constexpr uint32_t kMost = 255;
  return std::min(kOverhead + program.varyingBytes / 4, kMost);
}

/// Returns the routines' order, as allocateSlots does.
std::vector<uint32_t> runPasses(Unit& unit, Program& program, Build build) {
  try {
    for (Routine& routine : unit.routines) {
      if (build == Build::Fast)
        optimise(routine, unit.kernel.parameterBytes);
      else
        keepAsWritten(routine);
      program.allFramesBytes += routine.frameBytes;
    }
    return allocateSlots(unit, program);
  } catch (const TooComplex& error) {
    unit.fail(error.range, "too-complex", error.what(), true);
  }
}

} // namespace

Kernel compileKernel(const Image& image, uint32_t function, Build build) {
  Kernel kernel{.image = &image, .index = function, .function = &image.module().function(function)};
  Unit unit{image, kernel, build};
  layOutParameters(unit, kernel);
  unit.routineFor(function);
  // Lowering a routine adds those that it calls.
  for (size_t index = 0; index < unit.routines.size(); ++index)
    Lowering(unit, unit.routines[index]).run();
  settleStrengths(unit);

  kernel.program = std::make_shared<Program>();
  Program& program = *kernel.program;
  const std::vector<uint32_t> order = runPasses(unit, program, build);

  for (const uint32_t index : order)
    std::ranges::move(unit.routines[index].prologue, std::back_inserter(program.steps));
  program.steps.push_back({.kind = StepKind::Exit});
  // Callees come first, so that threads in a call catch up with those that skipped it.
  Linker linker(unit, program);
  for (const uint32_t index : std::views::reverse(order))
    linker.add(index);
  program.entry = linker.finish();

  program.order = orderOf(program);
  program.ignoresWarps = std::ranges::all_of(program.steps, ignoresWarps);
  program.readsClock = std::ranges::any_of(program.steps, [](const Step& step) {
    return step.kind == StepKind::Special && isClock(step.special);
  });
  program.staticSharedBytes =
      alignUp(kSharedBase + unit.sharedBytes, unit.dynamicSharedAlignment) - kSharedBase;
  for (const auto [variable, offset] : unit.sharedOffsets)
    program.sharedArrays.push_back({variable->name, offset, variable->size});
  std::ranges::sort(program.sharedArrays, {}, &SharedArray::offset);
  program.frameBytes = kLocalBase + unit.routines[0].frameBytes;
  kernel.staticSharedBytes = unit.sharedBytes;
  kernel.localBytes = unit.routines[0].frameBytes;
  kernel.registers = estimateRegisters(program);
  return kernel;
}

} // namespace vgpu::vm
