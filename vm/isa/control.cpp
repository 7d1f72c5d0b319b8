// Branches, calls, the stack, and barriers.
#include "vm/isa/operand_rules.h"
#include "vm/isa/operations.h"

namespace vgpu::vm {
namespace {

using ptx::Instruction;

void decodeBranch(const Instruction& instruction, Emitter& emitter) {
  emitter.branch(instruction.operands[0]);
}

void decodeIndexedBranch(const Instruction& instruction, Emitter& emitter) {
  emitter.branchByIndex(emitter.value(instruction.operands[0]), instruction.operands[1]);
}

void decodeCall(const Instruction& instruction, Emitter& emitter) { emitter.call(instruction); }
void decodeReturn(const Instruction&, Emitter& emitter) { emitter.leaveFunction(); }
void decodeExit(const Instruction&, Emitter& emitter) { emitter.exitThread(); }

void decodeTrap(const Instruction& instruction, Emitter& emitter) {
  emitter.warps([message = "the kernel ran '" + instruction.name + "'"](
                    Warp& warp) { warp.fault(*warp.lanes(), FaultKind::Trap, message); },
                {}, {});
  emitter.exitThread();
}

void decodeSleep(const Instruction&, Emitter& emitter) {
  emitter.warps([](Warp& warp) { warp.polled(); }, {}, {});
}

uint64_t roundUp(uint64_t address, uint64_t alignment) {
  return (address + alignment - 1) & -alignment;
}

void decodeAlloca(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  const uint64_t alignment = operands[2].present() ? std::max<uint64_t>(operands[2].value, 1) : 8;
  const Value start = emitter.compute(
      scalar<roundUp>, {emitter.stackTop(), emitter.constant(Width::Wide, alignment)});
  emitter.setStackTop(ops::Pipeline(emitter, {start, emitter.value(operands[1])})
                          .then(ops::add(Width::Wide))
                          .value());
  emitter.move(emitter.value(operands[0]), start);
}

std::string checkAlloca(const Instruction& instruction) {
  const ptx::Operand& alignment = instruction.operands[2];
  if (alignment.present() && (!std::has_single_bit(alignment.value) || alignment.value > 1 << 23))
    return "the alignment must be a power of two, of at most 2^23";
  return {};
}

void decodeStackSave(const Instruction& instruction, Emitter& emitter) {
  emitter.move(emitter.value(instruction.operands[0]), emitter.stackTop());
}

void decodeStackRestore(const Instruction& instruction, Emitter& emitter) {
  emitter.setStackTop(emitter.value(instruction.operands[0]));
}

void decodeBarrier(const Instruction& instruction, Emitter& emitter) {
  using enum BarrierKind;
  constexpr std::array kinds{Sync, Arrive, Count, All, Any};
  const auto& operands = instruction.operands;
  const bool reduces = instruction.has("red");
  Values sources;
  if (reduces)
    sources.push_back(emitter.value(operands[3]));
  for (const ptx::Operand& operand : std::span(operands).subspan(reduces ? 1 : 0, 2))
    if (operand.present())
      sources.push_back(emitter.value(operand));
  emitter.barrier(kinds[*instruction.which({"sync", "arrive", "popc", "and", "or"})],
                  reduces ? emitter.value(operands[0]) : Value{}, sources);
}

std::string checkBarrier(const Instruction& instruction) {
  const auto operands = std::span(instruction.operands).subspan(instruction.has("red") ? 1 : 0);
  return firstProblem({literalWithin(operands[0], "the barrier's number", 0, 15),
                       literalWithin(operands[1], "the thread count", 0, 4064, kWarpSize)});
}

void decodeClusterBarrier(const Instruction& instruction, Emitter& emitter) {
  emitter.barrier(instruction.has("wait") ? BarrierKind::ClusterWait : BarrierKind::ClusterArrive,
                  {}, {});
}

} // namespace

Family controlFlow() {
  return {
      "Control flow and the stack",
      {{"bra.uni?", "label", decodeBranch},
       {"brx.idx.uni?", "u32, labels", decodeIndexedBranch},
       {"call.uni?", "call", decodeCall},
       {"ret.uni?", "", decodeReturn},
       {"exit", "", decodeExit},
       {"{trap,brkpt}", "", decodeTrap},
       {"nanosleep.u32", "u32", decodeSleep, nullptr, "It gives way to other threads, at once."},
       {"alloca.{u32,u64}", "=T, T, #u32?", decodeAlloca, checkAlloca},
       {"stacksave.{u32,u64}", "=T", decodeStackSave},
       {"stackrestore.{u32,u64}", "T", decodeStackRestore}}};
}

Family barriers() {
  Family family{"Barriers",
                {{"barrier.cluster.arrive.{release,relaxed}?.aligned?", "", decodeClusterBarrier},
                 {"barrier.cluster.wait.acquire?.aligned?", "", decodeClusterBarrier}}};
  for (const auto& [name, aligned] :
       {std::pair<std::string, std::string>{"bar.cta?", ""}, {"barrier.cta?", ".aligned?"}})
    family.definitions.insert(
        family.definitions.end(),
        {{name + ".sync" + aligned, "u32, u32?", decodeBarrier, checkBarrier},
         {name + ".arrive" + aligned, "u32, u32", decodeBarrier, checkBarrier},
         {name + ".red.popc" + aligned + ".u32", "=u32, u32, u32?, !pred", decodeBarrier,
          checkBarrier},
         {name + ".red.{and,or}" + aligned + ".pred", "=pred, u32, u32?, !pred", decodeBarrier,
          checkBarrier}});
  return family;
}

} // namespace vgpu::vm
