#include "tools/kernels/signature.h"

#include "runtime/launch_file/cxx_types.h"
#include "tools/support.h"

#include <llvm/Demangle/Demangle.h>

namespace vgpu::tools {
namespace {

using launch::ElementType;
using Kind = Guess::Argument::Kind;

constexpr uint32_t kGuessedThreads = 32;

Guess::Argument guessArgument(const ParameterInfo& parameter, StringRef cxxType, int count) {
  const auto scalar = scalarTypeOf(parameter);
  if (!scalar) {
    const ElementType word{ElementType::Kind::Unsigned, std::min(parameter.alignment, 8U)};
    return {Kind::Struct, word, false, "", static_cast<int>(parameter.size / word.size)};
  }
  const auto declared = launch::elementTypeOf(cxxType);
  // With no C++ type to go by, a 64-bit integer is nearly always a pointer.
  if (cxxType.contains('*') || (cxxType.empty() && scalar->size == 8 && !scalar->isFloat()))
    return {Kind::Buffer, declared.value_or(ElementType::named("f32")), cxxType.contains("const*")};
  const ElementType type = declared && declared->size == scalar->size ? *declared : *scalar;
  return {Kind::Number, type, false, "", type.isFloat() || type.size == 1 ? 1 : count};
}

} // namespace

std::string typeOf(const ParameterInfo& parameter) {
  unsigned bits = 0;
  const bool malformed = StringRef(parameter.type).drop_until(llvm::isDigit).getAsInteger(10, bits);
  if (malformed || bits < 8 || bits == parameter.size * 8)
    return parameter.type;
  return formatv("{0}[{1}]", parameter.type, parameter.size * 8 / bits);
}

std::optional<ElementType> scalarTypeOf(const ParameterInfo& parameter) {
  std::string name = typeOf(parameter);
  if (name[0] == 'b' && llvm::isDigit(name[1]))
    name[0] = 'u';
  if (!llvm::is_contained(ElementType::names(), name))
    return std::nullopt;
  return ElementType::named(name);
}

std::string signatureOf(const KernelInfo& kernel) {
  if (std::string demangled = llvm::demangle(kernel.name); demangled.ends_with(')'))
    return demangled;
  return kernel.name + "(" + llvm::join(llvm::map_range(kernel.parameters, typeOf), ", ") + ")";
}

void checkArgumentCount(const KernelInfo& kernel, size_t given) {
  if (given != kernel.parameters.size())
    throw badInput("{0} takes {1}, but has been given {2}", signatureOf(kernel),
                   counted(kernel.parameters.size(), "argument"), given);
}

Kernel chooseKernel(const Module& module, const std::string& name, const std::string& path) {
  if (!name.empty())
    return module.kernel(name);
  const std::vector<std::string> names = module.kernelNames();
  if (names.empty())
    throw badInput("'{0}' has no kernel (no .entry)", path);
  if (names.size() > 1)
    throw badInput("'{0}' has {1} kernels; choose one with --kernel:\n  {2}", path, names.size(),
                   llvm::join(names, "\n  "));
  return module.kernel(names.front());
}

Guess::Guess(const KernelInfo& kernel)
    : grid(kernel.requiredCluster.value_or(Dim3{})),
      block(kernel.requiredBlock.value_or(Dim3{kGuessedThreads})) {
  if (kernel.maxBlock && kernel.maxBlock->count() < block.count())
    block = *kernel.maxBlock;
  const std::vector<std::string> cxxTypes =
      launch::cxxTypesOf(kernel.name, kernel.parameters.size());
  for (size_t index = 0; index < cxxTypes.size(); ++index) {
    arguments.push_back(guessArgument(kernel.parameters[index], cxxTypes[index], kGuessedThreads));
    arguments.back().name = "arg" + std::to_string(index + 1);
  }
}

std::string shapeText(Dim3 shape) {
  const char* format = shape.z > 1 ? "{0},{1},{2}" : shape.y > 1 ? "{0},{1}" : "{0}";
  return formatv(false, format, shape.x, shape.y, shape.z);
}

} // namespace vgpu::tools
