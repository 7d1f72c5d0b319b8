// What the matrix instructions have in common as text: their modifiers and their register lists.
#pragma once

#include "vm/matrix/product.h"

#include <string>

namespace vgpu::vm {

/// From a modifier such as "m16n8k16".
Shape shapeOf(const ptx::Instruction& instruction);
std::string nameOf(Shape shape);

/// Whether the first or the second layout modifier is `.row`.
bool isRowMajor(const ptx::Instruction& instruction, unsigned position = 0);

/// The product of these types, with the shape and the options that the modifiers give.
Product productOf(const ptx::Instruction& instruction, ptx::Type d, ptx::Type a, ptx::Type b,
                  ptx::Type c);

/// In a form's words, the type of the registers that hold such elements, and a list of them.
std::string registerFor(ptx::Type element);
std::string registersFor(ptx::Type element, unsigned count);

/// Runs a product whose results are D, and whose sources are A, B, C and any metadata.
WarpFunction registerProduct(const Product& product);

} // namespace vgpu::vm
