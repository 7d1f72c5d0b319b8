#include "vm/matrix/syntax.h"

#include <llvm/ADT/StringRef.h>

namespace vgpu::vm {

using ptx::Type;

Shape shapeOf(const ptx::Instruction& instruction) {
  for (llvm::StringRef modifier : instruction.modifiers()) {
    Shape shape;
    const auto read = [&](llvm::StringRef letter, unsigned& size) {
      return modifier.consume_front(letter) && !modifier.consumeInteger(10, size);
    };
    if (read("m", shape.m) && read("n", shape.n) && read("k", shape.k))
      return shape;
  }
  throw std::logic_error("a matrix form has no shape");
}

std::string nameOf(Shape shape) {
  return "m" + std::to_string(shape.m) + "n" + std::to_string(shape.n) + "k" +
         std::to_string(shape.k);
}

bool isRowMajor(const ptx::Instruction& instruction, unsigned position) {
  for (const llvm::StringRef modifier : instruction.modifiers())
    if ((modifier == "row" || modifier == "col") && position-- == 0)
      return modifier == "row";
  throw std::logic_error("a matrix form has no layout");
}

Product productOf(const ptx::Instruction& instruction, Type d, Type a, Type b, Type c) {
  return {.shape = shapeOf(instruction),
          .a = a,
          .b = b,
          .c = c,
          .d = d,
          .saturates = instruction.has("satfinite"),
          .exclusive = instruction.has("xor"),
          .rounding = Rounding(instruction.which({"rn", "rz", "rm", "rp"}).value_or(0))};
}

std::string registerFor(Type element) {
  if (element == Type::F32 || element == Type::F64 || element == Type::S32)
    return std::string(ptx::nameOf(element));
  if (element == Type::TF32)
    return "tf32";
  return element == Type::F16 ? "f16x2" : element == Type::BF16 ? "bf16x2" : "b32";
}

std::string registersFor(Type element, unsigned count) {
  return registerFor(element) + "*" + std::to_string(count);
}

WarpFunction registerProduct(const Product& product) {
  const unsigned b = product.registersOfA(), c = b + product.registersOfB();
  const unsigned metadata = c + product.registersOfSums(product.c);
  return [=](Warp& warp) {
    constexpr unsigned kMaxResults = 8, kMaxSources = 24;
    std::array<uint32_t*, kMaxResults> out{};
    std::array<Tile, kMaxSources> in{};
    for (unsigned index = 0; index < product.registersOfSums(product.d); ++index)
      out[index] = warp.out(index).data();
    for (unsigned index = 0; index < metadata + product.sparsity.has_value(); ++index)
      in[index] = warp.in(index).data();
    multiply(product, {out.data(), in.data(), &in[b], &in[c], in[metadata]}, warp.target());
  };
}

} // namespace vgpu::vm
