// A kernel's parameters as people see them, and guesses at what to pass.
#pragma once

#include "runtime/launch_file/array.h"
#include "vgpu/vgpu.h"

namespace vgpu::tools {

/// Such as "f32", or "b8[24]" for a struct.
std::string typeOf(const ParameterInfo& parameter);
/// The type of a parameter that can hold one number. Plain bits count as unsigned.
std::optional<launch::ElementType> scalarTypeOf(const ParameterInfo& parameter);

/// C++'s where the name is mangled, such as "saxpy(int, float const*)", or else "saxpy(u32, u64)".
std::string signatureOf(const KernelInfo& kernel);

void checkArgumentCount(const KernelInfo& kernel, size_t given);

/// The kernel named, or with no name the module's only one.
Kernel chooseKernel(const Module& module, const std::string& name, const std::string& path);

/// A first launch of a kernel that nothing more is known about: one block, and buffers that are
/// large enough for each thread to take an element, a row or a column.
struct Guess {
  struct Argument {
    enum class Kind : uint8_t { Number, Buffer, Struct };

    Kind kind;
    launch::ElementType type;
    bool readOnly = false;
    std::string name;
    int value = 0; ///< Of a Number; for a Struct, how many elements of `type` it has.
  };

  static constexpr int kBufferElements = 1024;

  explicit Guess(const KernelInfo& kernel);

  Dim3 grid, block;
  std::vector<Argument> arguments;
};

/// Such as "16,16", without the trailing ones.
std::string shapeText(Dim3 shape);

} // namespace vgpu::tools
