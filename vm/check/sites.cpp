#include "vm/check/sites.h"

#include <llvm/ADT/StringSwitch.h>

namespace vgpu::vm::check {
namespace {

using ptx::Instruction;
using ptx::Space;

bool isFence(const Instruction& instruction) {
  const std::string_view opcode = instruction.opcode();
  return (opcode == "fence" || opcode == "membar") && !instruction.has("proxy");
}

Role roleOfCopy(const Instruction& instruction) {
  if (instruction.has("commit_group"))
    return Role::Commit;
  if (instruction.which({"wait_group", "wait_all"}))
    return Role::WaitForGroups;
  if (instruction.has("mbarrier"))
    return Role::ArriveAfterCopies;
  return Role::GroupedCopy;
}

Role roleOfMbarrier(const Instruction& instruction) {
  if (instruction.which({"test_wait", "try_wait"}))
    return Role::MbarrierWait;
  return instruction.which({"init", "inval"}) ? Role::MbarrierSetUp : Role::MbarrierArrive;
}

Role roleOf(const Instruction& instruction) {
  const std::string_view opcode = instruction.opcode();
  if (instruction.has("mbarrier::complete_tx::bytes"))
    return Role::SignallingCopy;
  if (opcode == "cp")
    return roleOfCopy(instruction);
  if (opcode == "mbarrier")
    return roleOfMbarrier(instruction);
  if (instruction.has("ballot"))
    return Role::Ballot;
  if (opcode == "wmma" && !instruction.has("mma"))
    return Role::Tile;
  return llvm::StringSwitch<Role>(opcode)
      .Case("bar", Role::WarpBarrier)
      .Case("shfl", Role::Shuffle)
      .Cases({"vote", "match", "redux"}, Role::Vote)
      .Cases({"ldmatrix", "stmatrix"}, Role::Tile)
      .Case("wgmma", Role::GroupProduct)
      .Cases({"tex", "tld4"}, Role::Texture)
      .Case("call", Role::HostCall)
      .Case("nanosleep", Role::Sleep)
      .Default(Role::Other);
}

Passage passageOf(const Step& step) {
  if (!step.origin || step.is(Algebra::Move) || step.is(Algebra::Select))
    return Passage::Moves;
  const Instruction& instruction = *step.origin;
  const bool floats = std::ranges::any_of(instruction.types, ptx::isFloat);
  const bool packed = instruction.name.find("x2") != std::string::npos;
  // A shift by whole bytes packs a field. Any other is more likely a product or a quotient.
  const auto& operands = instruction.operands;
  const bool byBytes = operands.size() == 3 && operands[2].kind == ptx::Operand::Kind::Immediate &&
                       operands[2].value % 8 == 0;
  const Passage partly = floats ? Passage::AsFloats : Passage::Partly;
  return llvm::StringSwitch<Passage>(instruction.opcode())
      .Cases({"mov", "ld", "st", "call", "ret", "selp"}, Passage::Moves)
      .Cases({"and", "or", "shf", "prmt", "bfi", "bfe"}, Passage::Moves)
      .Cases({"shl", "shr"}, byBytes ? Passage::Moves : Passage::Partly)
      .Case("cvt", floats ? partly : Passage::Moves)
      .Cases({"xor", "not", "lop3", "slct"}, partly)
      .Cases({"mul", "mad"}, floats && !packed ? Passage::Wholly : partly)
      .Default(packed ? partly : Passage::Wholly);
}

void studyOrder(Site& site, const Instruction& instruction, const Pointers& pointers) {
  const std::string_view opcode = instruction.opcode();
  const bool atomic = opcode == "atom" || opcode == "red" || opcode == "sured" ||
                      (opcode == "cp" && instruction.has("reduce"));
  const bool fence = site.role == Role::Fence;
  site.strong = atomic || site.step->transfer.strength == Strength::Strong;
  site.isVolatile = instruction.has("volatile");
  site.scope = instruction.has("cta")       ? Scope::Block
               : instruction.has("cluster") ? Scope::Cluster
                                            : Scope::Device;
  site.acquires =
      instruction.which({"acquire", "acq_rel"}) || (fence && !instruction.has("release"));
  site.releases =
      instruction.which({"release", "acq_rel"}) || (fence && !instruction.has("acquire"));
  site.observes =
      site.strong && (opcode == "ld" || (opcode == "atom" && !pointers.dropsResult(&instruction)));
  site.exchanges = instruction.has("exch");
  site.compares = instruction.has("cas");
  site.bulk = instruction.has("bulk");
}

} // namespace

Sites::Sites(const Program& program, const Pointers& pointers)
    : first_(program.steps.data()), pointers_(pointers), sites_(program.steps.size()) {
  for (const Step& step : program.steps) {
    const bool strong = step.accessesMemory() && step.transfer.strength == Strength::Strong;
    communicates_ |= step.kind == StepKind::Mark && isFence(*step.origin);
    communicates_ |= strong && step.origin->which({"acquire", "release", "acq_rel"});
    const bool global = step.space == Space::Generic || step.space == Space::Global;
    loadsFlags_ |= strong && global && step.kind == StepKind::Load;
    storesFlags_ |= strong && global && step.kind == StepKind::Store;
    if (step.kind != StepKind::Store && step.kind != StepKind::Atomic)
      continue;
    if (global)
      narrowestGlobal_ = std::min(narrowestGlobal_, step.transfer.size());
    if (step.space == Space::Generic || step.space == Space::Shared ||
        step.space == Space::SharedCluster)
      narrowestShared_ = std::min(narrowestShared_, step.transfer.size());
  }
}

unsigned Sites::cellShift(Space space) const {
  return std::countr_zero(space == Space::Global ? narrowestGlobal_ : narrowestShared_);
}

void Sites::study(Site& site, const Step& step) {
  site.step = &step;
  if (step.kind == StepKind::Lanes)
    site.passage = passageOf(step);
  if (!step.origin)
    return;
  const Instruction& instruction = *step.origin;
  if (step.kind == StepKind::Warps)
    site.role = roleOf(instruction);
  else if (step.kind == StepKind::Mark && isFence(instruction))
    site.role = Role::Fence;
  else if (!step.accessesMemory())
    return;
  studyOrder(site, instruction, pointers_);
  site.array = pointers_.arrayOf(&instruction);
  site.number = numbered_.size();
  numbered_.push_back(&site);
}

} // namespace vgpu::vm::check
