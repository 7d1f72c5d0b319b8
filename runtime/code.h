// A parsed module, which any number of contexts may load.
#pragma once

#include "runtime/containers.h"
#include "runtime/model.h"

namespace vgpu::rt {

struct Code {
  std::shared_ptr<const ptx::Module> ptx;
  KernelUsages usages;
  std::shared_ptr<const std::string> text; ///< Kept only while launches are being recorded.

  /// The indices of the functions that are kernels.
  std::vector<uint32_t> kernels() const;
  std::optional<uint32_t> findKernel(std::string_view name) const;
  /// If machine code came along.
  std::optional<KernelUsage> usageOf(std::string_view kernel) const;
};

std::string readImage(const std::string& path);
/// Prefers PTX for the model's own architecture. Any that an H100 takes will do, since today's
/// compilers no longer target the older cards.
Unpacked unpackFor(const Model& model, std::string_view image, const std::string& name);
Code parse(Unpacked unpacked);

} // namespace vgpu::rt
