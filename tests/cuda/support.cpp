#include "tests/cuda/support.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace vgpu::test {
namespace {

constexpr int kDevices = 2;
[[maybe_unused]] const int environmentSet =
    setenv("VGPU_DEVICES", "2", 1) + setenv("VGPU_QUIET", "1", 1);

constexpr const char* kKernels = R"ptx(
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.entry append(.param .u64 number, .param .u32 digit) {
  .reg .b64 %at; .reg .b32 %n, %d;
  ld.param.u64 %at, [number]; ld.param.u32 %d, [digit];
  ld.u32 %n, [%at]; mad.lo.u32 %n, %n, 10, %d; st.u32 [%at], %n;
}
.entry await(.param .u64 flag, .param .u32 value) {
  .reg .b64 %at; .reg .b32 %seen, %wanted; .reg .pred %other;
  ld.param.u64 %at, [flag]; ld.param.u32 %wanted, [value];
again:
  atom.sys.or.b32 %seen, [%at], 0;
  setp.ne.u32 %other, %seen, %wanted;
  @%other bra again;
  atom.sys.add.u32 %seen, [%at], 1;
}
.entry countDown(.param .u64 count, .param .u64 condition) {
  .reg .b64 %at, %handle; .reg .b32 %left;
  ld.param.u64 %at, [count]; ld.param.u64 %handle, [condition];
  ld.u32 %left, [%at]; sub.u32 %left, %left, 1; st.u32 [%at], %left;
  .param .b64 handle; .param .b32 value;
  st.param.b64 [handle], %handle; st.param.b32 [value], %left;
  call cudaGraphSetConditional, (handle, value);
})ptx";

cudaError_t launchOne(cudaKernel_t kernel, int* pointer, int value, cudaStream_t stream) {
  void* arguments[] = {static_cast<void*>(&pointer), &value};
  return cudaLaunchKernel(kernel, 1, 1, arguments, 0, stream);
}

} // namespace

std::string withHeader(const std::string& ptx) {
  return ".version 8.0\n.target sm_90\n.address_size 64\n" + ptx;
}

Gpu::Gpu() {
  cudaGetLastError(); // An earlier test may have left one.
  OK(cudaSetDevice(0));
  OK(cudaLibraryLoadData(&library_, withHeader(kKernels).c_str(), nullptr, nullptr, 0, nullptr,
                         nullptr, 0));
}

Gpu::~Gpu() {
  for (int device = kDevices - 1; device >= 0; --device) {
    cudaSetDevice(device);
    cudaDeviceReset();
  }
  cudaLibraryUnload(library_);
  cudaGetLastError();
}

// These three serve several threads at once, where Catch2's macros cannot.
cudaKernel_t Gpu::kernel(const char* name) const {
  cudaKernel_t found = nullptr;
  cudaLibraryGetKernel(&found, library_, name);
  return found;
}

cudaError_t Gpu::append(int* number, int digit, cudaStream_t stream) const {
  return launchOne(kernel("append"), number, digit, stream);
}

cudaError_t Gpu::await(int* flag, int value, cudaStream_t stream) const {
  return launchOne(kernel("await"), flag, value, stream);
}

Gate::Gate(cudaStream_t stream) {
  const auto hold = [](void* self) {
    Gate& gate = *static_cast<Gate*>(self);
    while (!gate.open_)
      std::this_thread::yield();
    gate.passed_ = true;
  };
  OK(cudaLaunchHostFunc(stream, hold, this));
}

Gate::~Gate() {
  open();
  while (!passed_)
    std::this_thread::yield();
}

int* upload(const Ints& values) {
  void* device = nullptr;
  OK(cudaMalloc(&device, values.size() * sizeof(int)));
  OK(cudaMemcpy(device, values.data(), values.size() * sizeof(int), cudaMemcpyHostToDevice));
  return static_cast<int*>(device);
}

Ints download(const int* device, size_t count) {
  Ints values(count);
  OK(cudaMemcpy(values.data(), device, count * sizeof(int), cudaMemcpyDeviceToHost));
  return values;
}

int* pinnedZeros(size_t count) {
  void* pinned = nullptr;
  OK(cudaMallocHost(&pinned, count * sizeof(int)));
  std::fill_n(static_cast<int*>(pinned), count, 0);
  return static_cast<int*>(pinned);
}

cudaStream_t newStream(unsigned flags) {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

cudaEvent_t newEvent() {
  cudaEvent_t event = nullptr;
  OK(cudaEventCreate(&event));
  return event;
}

} // namespace vgpu::test
