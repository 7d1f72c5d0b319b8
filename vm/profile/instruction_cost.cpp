// The figures are the `rate` and `latency` lines of tools/fit/timing/h100.txt. An instruction that
// was not measured takes those of one that runs on the same pipe.
#include "vm/profile/instruction_cost.h"

#include "vm/matrix/syntax.h"

#include <algorithm>

namespace vgpu::vm::profile {
namespace {

using ptx::Instruction;
using ptx::Type;
using enum Category;

bool isOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) != 0;
}

InstructionCost onSpecialUnit(Category category) { return {category, 1, Resource::Special, 2, 17}; }

InstructionCost tensorCost(const Instruction& instruction) {
  const Shape shape = shapeOf(instruction);
  const bool group = instruction.opcode() == "wgmma";
  // `wmma.mma` names only the sums' types when its factors are f16.
  const Type factor = instruction.types.size() > 2 ? instruction.type(1) : Type::F16;
  const float flops = 2.F * shape.m * shape.n * shape.k / (group ? 4 : 1);
  // `wgmma` and f64 have the data sheet's rates.
  const float perCycle =
      factor == Type::F64 ? 256 : (group ? 4096.F : 2450.F) * 16 / bitsOf(factor);
  const float cycles =
      flops / perCycle / (instruction.which({"sp", "sp::ordered_metadata"}) ? 2 : 1);
  return {Tensor,           group ? 1 : std::max(cycles / 1.67F, 1.F), Resource::Tensor, cycles, 33,
          flops / kWarpSize};
}

InstructionCost doubleCost(std::string_view opcode, float flops) {
  if (isOneOf(opcode, {"div", "rcp", "sqrt", "rsqrt"}))
    return {Fp64, 20, Resource::Fp64, 7.6, opcode == "div" ? 125U : 93U, 1, true};
  return {Fp64, 1, Resource::Fp64, 0.5, 8, flops};
}

InstructionCost floatCost(const Instruction& instruction, Type type) {
  const std::string_view opcode = instruction.opcode();
  // These become a modifier on an operand.
  if (isOneOf(opcode, {"neg", "abs"}))
    return {};
  const float flops = isOneOf(opcode, {"fma", "mad"}) ? 2 : isOneOf(opcode, {"add", "sub", "mul"});
  if (type == Type::F64)
    return doubleCost(opcode, flops);
  if (instruction.which({"approx", "full"})) {
    InstructionCost cost = onSpecialUnit(Special);
    // Without `.ftz`, subnormal operands are scaled first.
    cost.slots = instruction.has("ftz") ? 1 : 3;
    return cost;
  }
  if (isOneOf(opcode, {"div", "rcp", "sqrt"}))
    return {Special, 12, Resource::Special, opcode == "div" ? 4.6F : 3.2F, 58, 1, true};
  if (flops == 0)
    return {Fp32, 1, Resource::Integer, 0.5, 4};
  if (type == Type::F32)
    return {Fp32, 1, Resource::Fp32, 0.25, 4, flops};
  return {Fp16, 1, Resource::Fp32, 0.3, 8, flops * bitsOf(type) / 16};
}

InstructionCost divisionCost(const Instruction& instruction, bool wide) {
  // By a literal, it is a multiplication and some shifts.
  if (instruction.operands.back().kind == ptx::Operand::Kind::Immediate)
    return {Integer, wide ? 10.F : 4.F, Resource::Integer, wide ? 3.F : 1.F, 18};
  if (wide)
    return {Integer, 80, Resource::Integer, 37, 328, 0, true};
  return {Integer, 24, Resource::Integer, 8.6, 138};
}

InstructionCost integerCost(const Instruction& instruction, Type type) {
  const std::string_view opcode = instruction.opcode();
  const bool wide = bitsOf(type) == 64;
  if (isOneOf(opcode, {"div", "rem"}))
    return divisionCost(instruction, wide);
  if (isOneOf(opcode, {"popc", "clz", "bfind", "brev"}))
    return onSpecialUnit(Integer);
  // Multiplications use half of the FP32 pipe, and ptxas gives it some additions too.
  if (isOneOf(opcode, {"mul", "mad"}))
    return wide ? InstructionCost{Integer, 4, Resource::Fp32, 2.1, 16}
                : InstructionCost{Integer, 1, Resource::Fp32, 0.5, 4};
  // A 64-bit sum is two instructions, or none where it joins the `mul.wide` of an address.
  if (isOneOf(opcode, {"add", "sub"}))
    return {Integer, 1, Resource::Integer, 0.25, 4};
  // Logic on predicates mostly joins the comparison before it.
  const float slots = type == Type::Pred ? 0.25F : wide ? 1.5F : 1;
  return {Integer, slots, Resource::Integer, slots / 2, 4};
}

InstructionCost conversionCost(const Instruction& instruction) {
  if (std::ranges::none_of(instruction.types, ptx::isFloat))
    return {Conversion, 0.5, Resource::Integer, 0.25, 2};
  const Type to = instruction.type(0), from = instruction.type(1);
  const bool packs =
      isFloat(to) && isFloat(from) && to != from && to != Type::F64 && from != Type::F64;
  if (packs || (instruction.has("sat") && to == from))
    return {Conversion, 1, Resource::Integer, 0.5, 6};
  return onSpecialUnit(Conversion);
}

InstructionCost memoryCost(const Instruction& instruction) {
  const std::string_view opcode = instruction.opcode();
  if (isOneOf(opcode, {"tex", "tld4", "suld", "sust", "sured"}))
    return {Memory, 1, Resource::Texture, 4, 110};
  // A parameter or a constant at a fixed address is an operand of the instruction that uses it.
  if (instruction.space() == ptx::Space::Param)
    return {};
  if (instruction.space() == ptx::Space::Const && opcode == "ld") {
    const bool indexed =
        instruction.operands[1].elements.at(0).kind == ptx::Operand::Kind::Register;
    return indexed ? InstructionCost{Memory, 1, Resource::Constant, 0, 35}
                   : InstructionCost{Memory, 0.25};
  }
  const bool shared = instruction.space() == ptx::Space::Shared || opcode == "ldmatrix";
  return {Memory, opcode == "wmma" ? 2.F : 1.F, Resource::L1, 0,
          shared ? h100::kSharedLatency : h100::kL1Latency};
}

} // namespace

InstructionCost costOf(const Instruction& instruction) {
  const std::string_view opcode = instruction.opcode();
  if (opcode == "mma" || instruction.has("mma") || instruction.has("mma_async"))
    return tensorCost(instruction);
  if (isOneOf(opcode, {"ld", "ldu", "st", "atom", "red", "cp", "ldmatrix", "stmatrix", "wmma",
                       "tex", "tld4", "suld", "sust", "sured"}))
    return memoryCost(instruction);
  if (opcode == "mov" && instruction.operands.back().kind == ptx::Operand::Kind::Special)
    return {Move, 0.75, Resource::Integer, 0, 20};
  if (isOneOf(opcode, {"mov", "cvta"}))
    return {};
  if (opcode == "cvt")
    return conversionCost(instruction);
  if (isOneOf(opcode, {"shfl", "movmatrix"}))
    return {Category::Warp, 1, Resource::L1, 1, 26};
  if (isOneOf(opcode, {"redux", "match"}))
    return {Category::Warp, 1, Resource::Special, 2, 44};
  if (isOneOf(opcode, {"vote", "activemask", "elect"}))
    return {Category::Warp, 1, Resource::Integer, 0.5, 12};
  if (isOneOf(opcode, {"bar", "barrier"}) && !instruction.has("warp"))
    return {Control, 1, Resource::Issue, 0.5, 0};
  if (isOneOf(opcode, {"bra", "brx", "call"}))
    return {Control, 1, Resource::Issue, 0, 20};
  if (instruction.types.empty() || opcode == "mbarrier")
    return {Control, 1};
  const Type type = instruction.types.back();
  return isFloat(type) ? floatCost(instruction, type) : integerCost(instruction, type);
}

} // namespace vgpu::vm::profile
