// The runtime API is written over the driver's functions, in the same manner: see driver/entry.h.
// Those that differ from one of the driver's only in name are listed in forwarded.txt.
#pragma once

#include "generated/cudart_api.h"
#include "runtime/driver/entry.h"

#include <bit>
#include <type_traits>

namespace vgpu::cudart {

using driver::addressOf;
using driver::fail;
using driver::given;
using driver::pointerTo;
using driver::require;
using driver::setIfWanted;

/// Makes a failure the thread's last error.
cudaError_t remember(int status);
int reportMissing(const char* function);

template <class Body> cudaError_t enter(driver::DefaultStream stream, const Body& body) {
  return remember(driver::call(driver::Caller::Runtime, stream, body));
}

/// Converts between the two APIs' names for one type.
template <class To, class From> To same(From value) {
  using ToTarget = std::remove_pointer_t<To>;
  using FromTarget = std::remove_pointer_t<From>;
  if constexpr (std::is_pointer_v<To> && std::is_pointer_v<From> &&
                requires { sizeof(ToTarget) + sizeof(FromTarget); })
    static_assert(sizeof(ToTarget) == sizeof(FromTarget), "the two types have one layout");
  if constexpr (std::is_class_v<To>)
    return std::bit_cast<To>(value);
  else
    return (To)value;
}

template <class... Parameters, class... Arguments>
void forward(void (*function)(Parameters...), Arguments... arguments) {
  function(same<Parameters>(arguments)...);
}

/// For the address of a `__global__` function, or a cudaKernel_t.
CUfunction kernelFor(const void* function);
/// The reverse, as far as it is known.
const void* hostFunctionFor(CUkernel kernel);
/// The device address of `bytes` at `offset` in a `__device__` or `__constant__` variable.
void* symbolBytes(const void* symbol, size_t offset, size_t bytes);

CUDA_MEMCPY3D describeCopy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind);
CUDA_MEMCPY3D describeCopy(const cudaMemcpy3DParms* parameters);
CUDA_MEMCPY3D describeCopyToSymbol(const void* symbol, const void* from, size_t bytes,
                                   size_t offset, cudaMemcpyKind kind);
CUDA_MEMCPY3D describeCopyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                     cudaMemcpyKind kind);
cudaMemcpy3DParms inRuntimeTerms(const CUDA_MEMCPY3D& copy);

} // namespace vgpu::cudart
