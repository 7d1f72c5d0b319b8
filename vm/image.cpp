#include "vm/image.h"

#include "vm/compile/compile.h"
#include "vm/compile/lowering.h"
#include "vm/windows.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

/// An H100's limit.
constexpr uint64_t kMaxConstantBytes = 64 * 1024;
constexpr uint64_t kFunctionSpacing = 16;

[[noreturn]] void fail(const ptx::Module& module, const ptx::Diagnostic& diagnostic) {
  throw ptx::Error(module.render(diagnostic), {diagnostic});
}

} // namespace

Image::Image(std::shared_ptr<const ptx::Module> module, const Allocator& allocate,
             HostFunctions hostFunctions)
    : module_(std::move(module)), hostFunctions_(std::move(hostFunctions)) {
  const auto variables = module_->variables();
  const auto defined = [&](size_t index, ptx::Space space) {
    return variables[index].space == space && variables[index].linkage != ptx::Linkage::Extern;
  };
  std::vector<uint64_t> offsets(variables.size());
  uint32_t alignment = 256;
  for (size_t index = 0; index < variables.size(); ++index) {
    const ptx::Variable& variable = variables[index];
    if (!defined(index, ptx::Space::Const))
      continue;
    offsets[index] = alignUp(constantBytes_, variable.alignment);
    constantBytes_ = offsets[index] + variable.size;
    alignment = std::max(alignment, variable.alignment);
    if (constantBytes_ > kMaxConstantBytes)
      fail(*module_, {"too-large", "'" + variable.name + "' does not fit in 64 KB of constants",
                      variable.range});
  }
  if (constantBytes_ > 0)
    constants_ = allocate(nullptr, constantBytes_, alignment);

  std::vector<Placement> places(variables.size());
  for (size_t index = 0; index < variables.size(); ++index) {
    const ptx::Variable& variable = variables[index];
    if (defined(index, ptx::Space::Const))
      places[index] = {constants_.address + offsets[index], constants_.host + offsets[index]};
    else if (defined(index, ptx::Space::Global))
      places[index] = allocate(&variable, std::max<uint64_t>(variable.size, 1), variable.alignment);
    addresses_.push_back(places[index].address);
  }
  for (size_t index = 0; index < variables.size(); ++index)
    if (places[index].host)
      initialise(variables[index], places[index].host);
}

Image::~Image() = default;

void Image::initialise(const ptx::Variable& variable, std::byte* host) const {
  std::ranges::copy(std::as_bytes(std::span(variable.initial)), host);
  for (const ptx::Relocation& relocation : variable.relocations) {
    const ptx::Operand& target = relocation.target;
    uint64_t address = addressOfFunction(target.index);
    if (target.kind != ptx::Operand::Kind::Function) {
      const ptx::Variable& other = module_->variables()[target.index];
      address = addressOf(target.index);
      if (address == 0)
        fail(*module_, {"undefined", "'" + other.name + "' has no address here", variable.range});
      if (other.space == ptx::Space::Const && !relocation.generic)
        address -= constants_.address;
    }
    address = (address + target.value) >> (8 * relocation.firstByte);
    std::memcpy(host + relocation.offset, &address, relocation.bytes);
  }
}

const Kernel& Image::kernel(uint32_t function, Build build) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = kernels_.find({function, build}); found != kernels_.end())
    return found->second;
  return kernels_.emplace(std::pair(function, build), compileKernel(*this, function, build))
      .first->second;
}

uint64_t Image::addressOfFunction(uint32_t function) {
  return kCodeWindow + kFunctionSpacing * function;
}

std::optional<uint32_t> Image::functionAt(uint64_t address) const {
  const uint64_t index = (address - kCodeWindow) / kFunctionSpacing;
  if (address % kFunctionSpacing != 0 || index >= module_->functions().size())
    return std::nullopt;
  return index;
}

} // namespace vgpu::vm
