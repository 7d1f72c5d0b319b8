// Modules, libraries and their kernels.
#pragma once

#include "runtime/driver/platform.h"

namespace vgpu::driver {

class Function final : public Object {
public:
  using Handle = CUfunction;

  /// Compiles it the first time.
  const rt::Kernel& kernel();
  bool isCompiled() const { return kernel_.has_value(); }
  const std::string& name() const { return module->code().ptx->functions()[index].name; }

  std::shared_ptr<const rt::Module> module;
  uint32_t index = 0;
  bool mayPrint = false;
  CUmodule moduleHandle = nullptr;
  CUkernel libraryKernel = nullptr; ///< If it was reached through one.
  rt::KernelSettings settings;
  int clusterPolicy = CU_CLUSTER_SCHEDULING_POLICY_DEFAULT;

private:
  std::optional<rt::Kernel> kernel_;
};

/// Also takes a CUkernel, which it loads into the context.
Function& functionOf(CUfunction handle, Context& context);
/// Loads it into each context of the device, and starts the primary one if there is none.
std::vector<Function*> functionsOf(CUkernel handle, CUdevice device);

/// The options of the driver's compiler. Only the logs mean anything here.
class JitOptions {
public:
  JitOptions() = default;
  JitOptions(unsigned count, const CUjit_option* options, void** values);

  /// Writes the message of a failure to the error log.
  void attempt(const std::function<void()>& work) const;

private:
  char* errorLog_ = nullptr;
  size_t errorLogBytes_ = 0;
  void** errorLogUsed_ = nullptr;
};

/// Takes any image that the driver does, with the checks that a card's driver makes on PTX text.
rt::Unpacked unpackImage(std::string_view image, const std::string& name);
/// Throws `status` if a kernel needs a function or a variable that no source defines.
void requireDefinitions(const rt::Code& code, CUresult status);

} // namespace vgpu::driver
