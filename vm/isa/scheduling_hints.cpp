// Instructions that steer a card's resources and timing, and change no result.
#include "vm/isa/family.h"
#include "vm/isa/operand_rules.h"
#include "vm/isa/warp_steps.h"

namespace vgpu::vm {
namespace {

using ptx::Instruction;

std::string checkRegisterCount(const Instruction& instruction) {
  return literalWithin(instruction.operands[0], "the number of registers", 24, 256, 8);
}

std::string checkEvent(const Instruction& instruction) {
  if (instruction.has("mask"))
    return literalWithin(instruction.operands[0], "the mask of events", 0, UINT16_MAX);
  return literalWithin(instruction.operands[0], "the event", 0, 15);
}

} // namespace

Family schedulingHints() {
  return {"Scheduling hints",
          {{"setmaxnreg.{inc,dec}.sync.aligned.u32", "#u32", decodeNothing, checkRegisterCount},
           // A stream's kernels never overlap, so what a grid depends on is always complete.
           {"griddepcontrol.{launch_dependents,wait}", "", decodeNothing},
           {"pmevent.mask?", "#u32", decodeNothing, checkEvent}}};
}

} // namespace vgpu::vm
