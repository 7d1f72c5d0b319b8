// Failures, with the code that a real card gives for each.
#pragma once

#include "vgpu/error.h"

#include <string>
#include <type_traits>

namespace vgpu::ptx {
class Error;
}
namespace vgpu::vm {
class Fault;
}

namespace vgpu::rt {

/// Numbered as in both of CUDA's APIs, whose other codes may be cast to this type.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InvalidImage = 200,
  NoBinaryForGpu = 209,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  FileNotFound = 301,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  LaunchTimeout = 702,
  Assert = 710,
  AlreadyRegistered = 712,

  IllegalInstruction = 715,
  MisalignedAddress = 716,
  InvalidPc = 718,
  LaunchFailed = 719,
  CooperativeLaunchTooLarge = 720,
  NotSupported = 801,
  InvalidClusterSize = 912,
};

/// The words that CUDA has for a code, or null.
const char* describe(Status status);

class Failure : public Error {
public:
  Failure(Status status, const std::string& message);
  explicit Failure(const ptx::Error& error);
  explicit Failure(const vm::Fault& fault);

  Status status;
};

/// Joins strings and numbers.
template <class... Parts> std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&joined]<class Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>)
      joined += std::to_string(part);
    else
      joined += part;
  };
  (append(parts), ...);
  return joined;
}

} // namespace vgpu::rt
