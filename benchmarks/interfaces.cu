// Times one kernel through each library on small and large grids, a texture fetch against a load,
// and the loading of a large module. benchmarks/speed.py builds and runs it.
#include "timing.h"

#include <cuda.h>
#include <vgpu/vgpu.h>

#include <cstdio>
#include <string>

constexpr unsigned kBlock = 256;
const std::string kHeader = ".version 8.0\n.target sm_90\n.address_size 64\n";

extern "C" __global__ void scale(float* values) {
  values[blockIdx.x * blockDim.x + threadIdx.x] *= 0.5f;
}

__global__ void fetch(cudaTextureObject_t texture, float* values) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = 0.5f * tex1Dfetch<float>(texture, i);
}

static std::string scaleAsPtx(const std::string& name) {
  return ".entry " + name + R"((.param .u64 values) {
  .reg .b32 block, size, i; .reg .b64 at; .reg .f32 value;
  mov.u32 block, %ctaid.x; mov.u32 size, %ntid.x; mov.u32 i, %tid.x;
  mad.lo.u32 i, block, size, i;
  ld.param.u64 at, [values]; mad.wide.u32 at, i, 4, at;
  ld.global.f32 value, [at]; mul.f32 value, value, 0.5; st.global.f32 [at], value;
}
)";
}

static double launchByDriver(CUfunction function, unsigned blocks, float* values) {
  void* arguments[] = {&values};
  return seconds([&] {
    cuLaunchKernel(function, blocks, 1, 1, kBlock, 1, 1, 0, nullptr, arguments, nullptr);
    cuCtxSynchronize();
  });
}

static CUfunction load(const std::string& text, const char* name) {
  CUmodule module;
  CUfunction function = nullptr;
  if (cuModuleLoadData(&module, text.c_str()) || cuModuleGetFunction(&function, module, name))
    exit(1);
  return function;
}

static void timeTexture(float* values, unsigned blocks) {
  cudaResourceDesc resource{.resType = cudaResourceTypeLinear};
  resource.res.linear = {values, cudaCreateChannelDesc<float>(), size_t{blocks} * kBlock * 4};
  const cudaTextureDesc description{};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &description, nullptr);
  const double fetched = best([&] {
    fetch<<<blocks, kBlock>>>(texture, values);
    cudaDeviceSynchronize();
  });
  const double loaded = best([&] {
    scale<<<blocks, kBlock>>>(values);
    cudaDeviceSynchronize();
  });
  printf("a texture fetch takes %.0f times as long as a load\n", fetched / loaded);
}

int main() {
  constexpr unsigned kMostBlocks = 400000;
  constexpr size_t kBytes = size_t{kMostBlocks} * kBlock * sizeof(float);
  float* values;
  cudaMalloc(&values, kBytes);
  cudaMemset(values, 0, kBytes);
  cudaDeviceSynchronize();
  const vgpu::Device device;
  const vgpu::Buffer buffer = device.allocate(kBytes);
  std::ranges::fill(buffer.bytes(), std::byte{0});
  const vgpu::Kernel kernel = device.load(kHeader + scaleAsPtx("scale")).kernel("scale");
  const CUfunction function = load(kHeader + scaleAsPtx("scale"), "scale");

  const double before = residentMegabytes();
  printf("%8s %14s %12s %13s %22s\n", "blocks", "C++ API (us)", "driver API", "runtime API",
         "MB beyond the buffers");
  for (const unsigned blocks : {1U, 400U, kMostBlocks / 10, kMostBlocks}) {
    const double direct = best([&] { kernel.launch({{blocks}, {kBlock}}, {buffer}); });
    const double driver = best([&] { launchByDriver(function, blocks, values); });
    const double runtime = best([&] {
      scale<<<blocks, kBlock>>>(values);
      cudaDeviceSynchronize();
    });
    printf("%8u %14.1f %11.2fx %12.2fx %22.1f\n", blocks, 1e6 * direct, driver / direct,
           runtime / direct, residentMegabytes() - before);
  }
  timeTexture(values, 4096);

  std::string large = kHeader;
  for (int count = 0; large.size() < 1 << 20; ++count)
    large += scaleAsPtx("scale" + std::to_string(count));
  printf("a 1 MB module loads and runs a kernel in %.1f ms\n",
         1e3 * seconds([&] { launchByDriver(load(large, "scale7"), 1, values); }));
  return cudaDeviceSynchronize() != cudaSuccess;
}
