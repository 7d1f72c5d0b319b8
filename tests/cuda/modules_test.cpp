#include "tests/cuda/support.h"

#include <dlfcn.h>

#include <array>

using namespace vgpu::test;

namespace {

CUresult tryLoading(const std::string& text) {
  CUmodule module = nullptr;
  return cuModuleLoadData(&module, text.c_str());
}

CUfunction kernelIn(const void* image, const char* name) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  OK(cuModuleLoadData(&module, image));
  OK(cuModuleGetFunction(&function, module, name));
  return function;
}

void* procedure(const char* name, int version, cuuint64_t flags = CU_GET_PROC_ADDRESS_DEFAULT) {
  void* function = nullptr;
  OK(cuGetProcAddress(name, &function, version, flags, nullptr));
  return function;
}

} // namespace

TEST_CASE_METHOD(Gpu, "PTX text is judged by its header, past any comments", "[modules]") {
  const std::string kernel = "\n.address_size 64\n.entry k() { ret; }";
  CHECK(tryLoading("// .version 99.0\n/* .target sm_100 */.version 8.0\r\n.target sm_90" +
                   kernel) == CUDA_SUCCESS);
  CHECK(tryLoading("not PTX") == CUDA_ERROR_INVALID_IMAGE);
  CHECK(tryLoading(".version 99.0\n.target sm_90" + kernel) == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  CHECK(tryLoading(".version 8.7\n.target sm_100" + kernel) == CUDA_ERROR_INVALID_PTX);
  CHECK(tryLoading(".version 7.0\n.target sm_90" + kernel) == CUDA_ERROR_INVALID_PTX);
}

TEST_CASE_METHOD(Gpu, "the error log gets as much of the diagnostic as fits", "[modules]") {
  std::array<char, 17> log{};
  log.back() = '!';
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log.data(), intsAt(log.size() - 1)};
  CUmodule module = nullptr;
  CHECK(cuModuleLoadDataEx(&module, withHeader(".entry k() { frobnicate; }").c_str(), 2, options,
                           values) == CUDA_ERROR_INVALID_PTX);
  CHECK(std::string(log.data()) == "<module>:4:14: ");
  CHECK(log.back() == '!');
}

TEST_CASE_METHOD(Gpu, "a link needs what its kernels call, and its image stands alone",
                 "[modules]") {
  std::string caller = withHeader(R"ptx(
    .extern .func mark(.param .b64 at);
    .extern .func neverCalled();
    .visible .entry k(.param .u64 out) {
      .reg .b64 %out; .param .b64 at;
      ld.param.u64 %out, [out]; st.param.b64 [at], %out; call mark, (at);
    })ptx");
  std::string callee = withHeader(R"ptx(
    .visible .func mark(.param .b64 at) { .reg .b64 %at; ld.param.b64 %at, [at]; st.u32 [%at], 6; })ptx");
  CUlinkState link = nullptr;
  void* image = nullptr;
  size_t size = 0;
  const auto addAndComplete = [&](std::string& ptx) {
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size(), "a\nb", 0, nullptr, nullptr));
    return cuLinkComplete(link, &image, &size);
  };
  OK(cuLinkCreate(0, nullptr, nullptr, &link));
  CHECK(addAndComplete(caller) == CUDA_ERROR_INVALID_SOURCE);
  OK(addAndComplete(callee));
  const std::string kept(static_cast<char*>(image), size);
  OK(cuLinkDestroy(link));

  int* out = upload({0});
  void* arguments[] = {static_cast<void*>(&out)};
  OK(cuLaunchKernel(kernelIn(kept.data(), "k"), 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(download(out) == Ints{6});
  CHECK(tryLoading(kept.substr(0, size - 20)) == CUDA_ERROR_INVALID_IMAGE);
}

TEST_CASE_METHOD(Gpu, "devices have their own variables but share managed ones", "[modules]") {
  const std::string ptx =
      withHeader(".global .u32 own = 1; .global .attribute(.managed) .u32 shared = 1;");
  CUlibrary library = nullptr;
  OK(cuLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  const auto appendOn = [&](int device, const char* name, int digit) {
    CUdeviceptr address = 0;
    OK(cudaSetDevice(device));
    OK(cuLibraryGetGlobal(&address, nullptr, library, name));
    OK(append(intsAt(address), digit));
    return download(intsAt(address))[0];
  };
  CHECK(appendOn(0, "own", 2) == 12);
  CHECK(appendOn(0, "shared", 2) == 12);
  CHECK(appendOn(1, "own", 3) == 13);
  CHECK(appendOn(1, "shared", 3) == 123);
  OK(cuLibraryUnload(library));
}

TEST_CASE_METHOD(Gpu, "occupancy has the card's answers for clusters and shared memory",
                 "[modules]") {
  CUfunction empty = kernelIn(withHeader(".entry k() { ret; }").c_str(), "k");
  OK(cuFuncSetAttribute(empty, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
  const auto clusters = [&](unsigned threads) {
    Ints counts;
    for (const unsigned size : {1, 2, 3, 8, 10, 16}) {
      CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
      cluster.value.clusterDim = {size, 1, 1};
      const CUlaunchConfig config{size, 1, 1, threads, 1, 1, 0, nullptr, &cluster, 1};
      OK(cuOccupancyMaxActiveClusters(&counts.emplace_back(), empty, &config));
    }
    return counts;
  };
  CHECK(clusters(128) == Ints{1056, 528, 327, 124, 88, 58});
  CHECK(clusters(1024) == Ints{264, 132, 79, 30, 21, 14});

  size_t bytes = 0;
  OK(cuOccupancyAvailableDynamicSMemPerBlock(&bytes, empty, 5, 64));
  CHECK(bytes == 46592);
  int grid = 0, block = 0;
  OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, empty, nullptr, 0, 200));
  CHECK(Ints{grid, block} == Ints{2112, 128});
}

TEST_CASE("a device is found by its place on the bus, in each spelling", "[devices]") {
  char id[16];
  OK(cudaDeviceGetPCIBusId(id, sizeof id, 1));
  for (const std::string& spelling : {std::string(id), std::string(id + 5), std::string(id, 10)}) {
    int device = -1;
    OK(cudaDeviceGetByPCIBusId(&device, spelling.c_str()));
    CHECK(device == 1);
  }
  CUdevice device = 0;
  CHECK(cuDeviceGetByPCIBusId(&device, "junk") == CUDA_ERROR_INVALID_VALUE);
}

TEST_CASE("cuGetProcAddress picks the symbol by version and default stream", "[modules]") {
  const auto symbol = [](const char* name) { return dlsym(RTLD_DEFAULT, name); };
  CHECK(procedure("cuCtxCreate", 11030) == symbol("cuCtxCreate_v2"));
  CHECK(procedure("cuCtxCreate", 11040) == symbol("cuCtxCreate_v3"));
  CHECK(procedure("cuCtxCreate", 13000) == symbol("cuCtxCreate_v4"));
  CHECK(procedure("cuMemcpyHtoD", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) ==
        symbol("cuMemcpyHtoD_v2_ptds"));
  CHECK(procedure("cuLibraryLoadData", 11000) == nullptr);
}

TEST_CASE("a function that vgpu lacks is there, and says so", "[modules]") {
  CHECK(cuGraphicsUnregisterResource(nullptr) == CUDA_ERROR_NOT_SUPPORTED);
  CHECK(cudaGraphicsUnregisterResource(nullptr) == cudaErrorNotSupported);
  CHECK(cudaGetLastError() == cudaErrorNotSupported);
}
