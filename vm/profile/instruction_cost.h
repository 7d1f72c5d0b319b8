// What the machine code for one PTX instruction asks of an SM, apart from its memory traffic.
#pragma once

#include "frontend/ir.h"
#include "vm/profile/resources.h"

namespace vgpu::vm::profile {

// clang-format off
enum class Category : uint8_t {
  Fp32, Fp64, Fp16, Integer, Special, Conversion, Move, Tensor, Memory, Warp, Control, kCount,
};
// clang-format on

constexpr Table<Category, std::string_view> kCategoryNames{{"fp32", "fp64", "fp16", "integer",
                                                            "special", "conversion", "move",
                                                            "tensor", "memory", "warp", "control"}};

struct InstructionCost {
  Category category = Category::Move;
  float slots = 0; ///< Machine instructions. ptxas makes most moves vanish.
  Resource pipe = Resource::Integer;
  float pipeCycles = 0; ///< Of the SM, for one warp.
  uint32_t latency = 0;
  float flops = 0; ///< For each thread.
  /// Its machine code has a branch for rare operands, so two such cannot be interleaved.
  bool branches = false;
};

InstructionCost costOf(const ptx::Instruction& instruction);

} // namespace vgpu::vm::profile
