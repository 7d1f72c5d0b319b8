#include "runtime/code.h"

#include "runtime/status.h"
#include "vm/instruction_set.h"

#include <llvm/Support/MemoryBuffer.h>

namespace vgpu::rt {

std::vector<uint32_t> Code::kernels() const {
  std::vector<uint32_t> found;
  const std::span<const ptx::FunctionEntry> functions = ptx->functions();
  for (uint32_t index = 0; index < functions.size(); ++index) {
    if (functions[index].kernel && functions[index].defined)
      found.push_back(index);
  }
  return found;
}

std::optional<uint32_t> Code::findKernel(std::string_view name) const {
  const std::optional<uint32_t> index = ptx->findFunction(name);
  if (!index || !ptx->functions()[*index].kernel || !ptx->functions()[*index].defined)
    return std::nullopt;
  return index;
}

std::optional<KernelUsage> Code::usageOf(std::string_view kernel) const {
  const auto found = usages.find(kernel);
  if (found == usages.end() || found->second.registers == 0)
    return std::nullopt;
  return found->second;
}

std::string readFile(const std::string& path) {
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) {
    throw Failure(Status::FileNotFound,
                  text("cannot read '", path, "': ", file.getError().message()));
  }
  return (*file)->getBuffer().str();
}

Unpacked unpackFor(const Model& model, std::string_view image, const std::string& name) {
  const uint32_t newest = models().front().architecture;
  try {
    return unpack(image, name, model.architecture);
  } catch (const Failure& failure) {
    if (failure.status != Status::NoBinaryForGpu || model.architecture == newest)
      throw;
  }
  return unpack(image, name, newest);
}

Code parse(Unpacked unpacked) {
  try {
    return {ptx::Module::parse(std::move(unpacked.sources), vm::formTable(), unpacked.checking),
            std::move(unpacked.kernels)};
  } catch (const ptx::Error& error) {
    throw Failure(error);
  }
}

} // namespace vgpu::rt
