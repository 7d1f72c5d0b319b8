#include "runtime/status.h"

#include "vm/fault.h"

namespace vgpu::rt {
namespace {

/// Programs print these, and tests compare what they print, so they are what a card says.
constexpr std::pair<int, const char*> kWords[] = {
    {0, "no error"},
    {1, "invalid argument"},
    {2, "out of memory"},
    {3, "initialization error"},
    {4, "driver shutting down"},
    {9, "invalid configuration argument"},
    {12, "invalid pitch argument"},
    {13, "invalid device symbol"},
    {17, "invalid device pointer"},
    {18, "invalid texture reference"},
    {20, "invalid channel descriptor"},
    {21, "invalid copy direction for memcpy"},
    {26, "linear filtering not supported for non-float type"},
    {27, "read as normalized float not supported for data type"},
    {35, "CUDA driver version is insufficient for CUDA runtime version"},
    {46, "CUDA-capable device(s) is/are busy or unavailable"},
    {52, "__global__ function call is not configured"},
    {69, "launch failed because launch would exceed cudaLimitDevRuntimePendingLaunchCount"},
    {98, "invalid device function"},
    {100, "no CUDA-capable device is detected"},
    {101, "invalid device ordinal"},
    {200, "device kernel image is invalid"},
    {201, "invalid device context"},
    {206, "unmapping of buffer object failed"},
    {209, "no kernel image is available for execution on the device"},
    {215, "limit is not supported on this architecture"},
    {217, "peer access is not supported between these two devices"},
    {218, "a PTX JIT compilation failed"},
    {222, "the provided PTX was compiled with an unsupported toolchain."},
    {224, "the provided execution affinity is not supported"},
    {300, "device kernel image is invalid"},
    {301, "file not found"},
    {303, "shared object initialization failed"},
    {304, "OS call failed or operation not supported on this OS"},
    {400, "invalid resource handle"},
    {401, "the operation cannot be performed in the present state"},
    {402, "attempted introspection would be semantically lossy"},
    {500, "named symbol not found"},
    {600, "device not ready"},
    {700, "an illegal memory access was encountered"},
    {701, "too many resources requested for launch"},
    {702, "the launch timed out and was terminated"},
    {704, "peer access is already enabled"},
    {705, "peer access has not been enabled"},
    {708, "cannot set while device is active in this process"},
    {709, "context is destroyed"},
    {710, "device-side assert triggered"},
    {712, "part or all of the requested memory range is already mapped"},
    {713, "pointer does not correspond to a registered memory region"},
    {714, "hardware stack error"},
    {715, "an illegal instruction was encountered"},
    {716, "misaligned address"},
    {717, "operation not supported on global/shared address space"},
    {718, "invalid program counter"},
    {719, "unspecified launch failure"},
    {720, "too many blocks in cooperative launch"},
    {800, "operation not permitted"},
    {801, "operation not supported"},
    {900, "operation not permitted when stream is capturing"},
    {901, "operation failed due to a previous error during capture"},
    {902, "operation would result in a merge of separate capture sequences"},
    {903, "capture was not ended in the same stream as it began"},
    {904, "capturing stream has unjoined work"},
    {905, "dependency created on uncaptured work in another stream"},
    {906, "operation would make the legacy stream depend on a capturing blocking stream"},
    {907, "operation not permitted on an event last recorded in a capturing stream"},
    {908, "attempt to terminate a thread-local capture sequence from another thread"},
    {910, "the graph update was not performed because it included changes which violated "
          "constraints specific to instantiated graph update"},
    {912, "a kernel launch error has occurred due to cluster misconfiguration"},
    {999, "unknown error"},
};

ErrorKind kindOf(Status status) {
  switch (status) {
  case Status::OutOfMemory:
    return ErrorKind::OutOfMemory;
  case Status::InvalidImage:
  case Status::NoBinaryForGpu:
  case Status::InvalidPtx:
  case Status::UnsupportedPtxVersion:
    return ErrorKind::InvalidModule;
  case Status::FileNotFound:
  case Status::NotFound:
    return ErrorKind::NotFound;
  case Status::NotSupported:
    return ErrorKind::Unsupported;
  case Status::LaunchTimeout:
    return ErrorKind::Stopped;
  case Status::IllegalAddress:
  case Status::Assert:

  case Status::IllegalInstruction:
  case Status::MisalignedAddress:
  case Status::InvalidPc:
  case Status::LaunchFailed:
    return ErrorKind::Fault;
  default:
    return ErrorKind::InvalidArgument;
  }
}

Status statusOf(vm::FaultKind kind) {
  switch (kind) {
  case vm::FaultKind::OutOfBounds:
  case vm::FaultKind::StackOverflow:
    return Status::IllegalAddress;
  case vm::FaultKind::Misaligned:
    return Status::MisalignedAddress;
  case vm::FaultKind::IllegalInstruction:
    return Status::IllegalInstruction;
  case vm::FaultKind::BadCall:
    return Status::InvalidPc;

  case vm::FaultKind::Assertion:
    return Status::Assert;
  case vm::FaultKind::Unsupported:
    return Status::NotSupported;
  case vm::FaultKind::Stopped:
    return Status::LaunchTimeout;
  default:
    return Status::LaunchFailed;
  }
}

} // namespace

const char* describe(Status status) {
  for (const auto& [code, words] : kWords) {
    if (code == static_cast<int>(status))
      return words;
  }
  return nullptr;
}

Failure::Failure(Status status, const std::string& message)
    : Error(kindOf(status), message), status(status) {}

Failure::Failure(const ptx::Error& error)
    : Failure(error.unsupported ? Status::NotSupported : Status::InvalidPtx, error.what()) {
  code = error.diagnostics.empty() ? "invalid-ptx" : error.diagnostics.front().code;
}

Failure::Failure(const vm::Fault& fault) : Failure(statusOf(fault.kind), fault.what()) {
  code = vm::nameOf(fault.kind);
  site = FaultSite{fault.block, fault.thread, fault.ptxLine, fault.sourceFile, fault.sourceLine};
}

} // namespace vgpu::rt
