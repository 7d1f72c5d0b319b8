// The names of errors, and functions by name.
#include "runtime/driver/platform.h"

#include <dlfcn.h>

#include <cstring>

namespace vgpu::driver {
namespace {

struct ErrorName {
  int code;
  const char* name;
};

constexpr ErrorName kErrorNames[] = {
#include "generated/driver_errors.inc"
};

struct Procedure {
  const char* name;
  int sinceVersion;
  const char *symbol, *perThreadSymbol;
};

/// By name, then by version.
constexpr Procedure kProcedures[] = {
#include "generated/driver_procedures.inc"
};

const char* errorName(CUresult status) {
  const auto* found = std::ranges::find(kErrorNames, static_cast<int>(status), &ErrorName::code);
  return found == std::end(kErrorNames) ? nullptr : found->name;
}

/// From the libcuda that lies beside this library, whatever else the loader would find first.
void* exportedSymbol(const char* symbol) {
  // The loader has a lock of its own, and holds it while libraries register their kernels.
  const Unlocked unlocked;
  static void* const library = [] {
    Dl_info self{};
    dladdr(kProcedures, &self);
    const std::string_view path = self.dli_fname;
    return dlopen(text(path.substr(0, path.rfind('/') + 1), "libcuda.so.1").c_str(), RTLD_NOW);
  }();
  require(library != nullptr, CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
  return dlsym(library, symbol);
}

} // namespace

const char* describeStatus(int status) { return rt::describe(static_cast<rt::Status>(status)); }

void cuGetErrorName(CUresult status, const char** name) {
  given(name) = errorName(status);
  require(*name != nullptr);
}

void cuGetErrorString(CUresult status, const char** words) {
  driver::cuGetErrorName(status, words);
  if (const char* described = describeStatus(status))
    *words = described;
}

void cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                         CUdriverProcAddressQueryResult* outcome) {
  given(function) = nullptr;
  require(name && version <= CUDA_VERSION &&
          flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  const auto versions = std::ranges::equal_range(
      kProcedures, std::string_view(name), {},
      [](const Procedure& procedure) { return std::string_view(procedure.name); });
  const auto* later = std::ranges::upper_bound(versions, version, {}, &Procedure::sinceVersion);
  if (later == versions.begin()) {
    setIfWanted(outcome, versions.empty() ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
                                          : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    return;
  }
  const Procedure& found = *(later - 1);
  if (flags == CU_GET_PROC_ADDRESS_DEFAULT && defaultStream() == DefaultStream::PerThread)
    flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  *function =
      exportedSymbol(flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? found.perThreadSymbol
                                                                            : found.symbol);
  setIfWanted(outcome, CU_GET_PROC_ADDRESS_SUCCESS);
}

void cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  driver::cuGetProcAddress_v2(name, function, version, flags, nullptr);
  require(*function != nullptr, CUDA_ERROR_NOT_FOUND);
}

void cuGetExportTable(const void** table, const CUuuid* id) {
  // The first of the private tables that NVIDIA's runtime asks for. NVRTC asks for another, and
  // does without.
  constexpr std::string_view kRuntimeTable = "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a";
  given(table) = nullptr;
  if (!std::string_view(given(id).bytes, sizeof id->bytes).starts_with(kRuntimeTable))
    fail(CUDA_ERROR_NOT_SUPPORTED);
  fail(CUDA_ERROR_NOT_SUPPORTED,
       "this program, or a library that it uses, is linked with NVIDIA's static CUDA runtime, "
       "which works only on NVIDIA's driver; rebuild it under `vgpu exec`, or with `nvcc -cudart "
       "shared`");
}

} // namespace vgpu::driver
