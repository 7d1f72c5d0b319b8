#include "runtime/code.h"

#include "runtime/launch_file/input.h"
#include "runtime/status.h"
#include "vm/instruction_set.h"

#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>

namespace vgpu::rt {
namespace {

/// Numba's grid groups call these, which NVIDIA's device runtime holds as machine code alone. They
/// must wait, so they cannot be host functions. The handle is the cooperative launch's workspace,
/// whose second word is the barrier: the arrivals of one round add up to its top bit.
constexpr const char* kGridGroupFunctions = R"ptx(
.version 7.0
.target sm_70
.address_size 64

.weak .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope) {
  .reg .b32 %high, %low;
  .reg .b64 %workspace;
  mov.b32 %high, %envreg1;
  mov.b32 %low, %envreg2;
  mov.b64 %workspace, {%low, %high};
  st.param.b64 [handle], %workspace;
  ret;
}

.weak .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {
  .reg .b32 %x, %y, %z, %share, %before, %now;
  .reg .b64 %workspace;
  .reg .pred %p;
  ld.param.b64 %workspace, [handle];
  barrier.sync 0;
  mov.b32 %x, %tid.x; mov.b32 %y, %tid.y; mov.b32 %z, %tid.z;
  lop3.b32 %x, %x, %y, %z, 0xFE;
  setp.ne.u32 %p, %x, 0;
  @%p bra done;
  mov.b32 %x, %nctaid.x; mov.b32 %y, %nctaid.y; mov.b32 %z, %nctaid.z;
  mul.lo.u32 %share, %x, %y;
  mul.lo.u32 %share, %share, %z;
  sub.u32 %share, 0x80000001, %share;
  mov.b32 %x, %ctaid.x; mov.b32 %y, %ctaid.y; mov.b32 %z, %ctaid.z;
  lop3.b32 %x, %x, %y, %z, 0xFE;
  setp.ne.u32 %p, %x, 0;
  @%p mov.b32 %share, 1;
  atom.release.gpu.add.u32 %before, [%workspace+4], %share;
wait:
  ld.acquire.gpu.u32 %now, [%workspace+4];
  xor.b32 %now, %now, %before;
  setp.ge.s32 %p, %now, 0;
  @%p bra wait;
done:
  barrier.sync 0;
  st.param.b32 [status], 0;
  ret;
}
)ptx";

bool usesGridGroups(const ptx::Source& source) {
  return source.text.find("cudaCGGetIntrinsicHandle") != std::string::npos;
}

} // namespace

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

std::string readImage(const std::string& path) {
  std::unique_ptr<llvm::MemoryBuffer> file;
  try {
    file = launch::readFile(path);
  } catch (const Error& error) {
    throw Failure(Status::FileNotFound, error.what());
  }
  checkImageSize(file->getBufferSize(), path);
  return file->getBuffer().str();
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
  if (std::ranges::any_of(unpacked.sources, usesGridGroups))
    unpacked.sources.push_back({"<device runtime>", kGridGroupFunctions});
  try {
    return {ptx::Module::parse(std::move(unpacked.sources), vm::formTable(), unpacked.checking),
            std::move(unpacked.kernels)};
  } catch (const ptx::Error& error) {
    throw Failure(error);
  }
}

} // namespace vgpu::rt
