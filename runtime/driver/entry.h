// The boundary between C callers and the driver. It is all that libcuda and libcudart see of it.
//
// exports.py declares each function of the driver API in this namespace, with no result: it
// reports failure by throwing. One lock is held for the whole of a call, except while it waits.
#pragma once

#include "generated/driver_api.h"

#include <string>

/// Marks a C function that is written by hand.
#define VGPU_ENTRY extern "C" VGPU_API

namespace vgpu::driver {

/// What the null stream means.
enum class DefaultStream : uint8_t { Legacy, PerThread };
enum class Caller : uint8_t {
  Driver,
  Runtime,   ///< Its calls initialise the driver and a context when they need them.
  Stateless, ///< Such as cuGetErrorName. It takes no lock, and works whatever has happened.
};

/// Calls `body(closure)` under the lock, and turns what it throws into a status.
VGPU_API int call(Caller caller, DefaultStream stream, void (*body)(const void*),
                  const void* closure);

template <class Body> int call(Caller caller, DefaultStream stream, const Body& body) {
  return call(
      caller, stream, [](const void* closure) { (*static_cast<const Body*>(closure))(); }, &body);
}

template <class Body> CUresult enter(DefaultStream stream, const Body& body) {
  return static_cast<CUresult>(call(Caller::Driver, stream, body));
}

/// `status` is a code of either API. The message is printed, the first time that it comes up.
[[noreturn]] VGPU_API void fail(int status);
[[noreturn]] VGPU_API void fail(int status, const std::string& message);

inline void require(bool condition, int status = CUDA_ERROR_INVALID_VALUE) {
  if (!condition)
    fail(status);
}

/// What a pointer argument leads to, if it is not null.
template <class T> T& given(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// For results that the caller may not want.
template <class T, class Value> void setIfWanted(T* result, const Value& value) {
  if (result)
    *result = value;
}

inline CUdeviceptr addressOf(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
inline void* pointerTo(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

/// Says once that vgpu lacks the function, and returns "not supported".
VGPU_API int reportMissing(const char* function);
/// The words for a code of either API, or null.
VGPU_API const char* describeStatus(int status);

/// Makes the device's primary context current, as cudaSetDevice does.
VGPU_API void selectDevice(CUdevice device);
/// The device of the current context, or else the first.
VGPU_API CUdevice selectedDevice();
/// The primary context, started if need be, and held by the runtime API until it is reset.
VGPU_API CUcontext runtimeContext(CUdevice device);
/// Starts a context if there is none, and throws its sticky error if it has one.
VGPU_API void requireContext();

struct ArrayRows {
  size_t elementBytes = 0, rowBytes = 0;
};
VGPU_API ArrayRows rowsOf(CUarray array);
/// A fill of `depth` slices that lie `slicePitch` bytes apart.
VGPU_API void fillSlices(const CUDA_MEMSET_NODE_PARAMS& slice, size_t slicePitch, size_t depth,
                         CUstream stream, bool blocking);

} // namespace vgpu::driver
