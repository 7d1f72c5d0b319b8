// Times the host's side of CUDA: launches, copies and allocations.
//
//     vgpu run benchmarks/host_runtime.cu -O2
#include "timing.h"

#include <cstdio>
#include <cstring>
#include <vector>

__global__ void empty() {}

template <class Work> double microsecondsEach(int count, Work work) {
  return 1e6 / count * best([&] {
           for (int round = 0; round < count; ++round)
             work();
           cudaDeviceSynchronize();
         });
}

static void launches() {
  printf("empty launch, queued and run: %.2f us\n",
         microsecondsEach(10000, [] { empty<<<1, 1>>>(); }));
  printf("empty launch and synchronisation: %.2f us\n", microsecondsEach(2000, [] {
           empty<<<1, 1>>>();
           cudaDeviceSynchronize();
         }));
}

static void copies() {
  for (const size_t bytes : {size_t{1} << 20, size_t{128} << 20}) {
    std::vector<char> one(bytes, 1), other(bytes, 2);
    void* device;
    cudaMalloc(&device, bytes);
    const double host = best([&] { memcpy(other.data(), one.data(), bytes); });
    const double in = best([&] { cudaMemcpy(device, one.data(), bytes, cudaMemcpyHostToDevice); });
    const double out = best([&] { cudaMemcpy(one.data(), device, bytes, cudaMemcpyDeviceToHost); });
    printf("cudaMemcpy of %zu MB against memcpy: %.0f%% to the device, %.0f%% from it\n",
           bytes >> 20, 100 * host / in, 100 * host / out);
    cudaFree(device);
  }
}

static void allocations() {
  size_t round = 0;
  const auto allocateAndFree = [&] {
    void* pointer;
    cudaMalloc(&pointer, 1 + ++round * 7919 % 65536);
    cudaFree(pointer);
  };
  const double first = microsecondsEach(1000, allocateAndFree), before = residentMegabytes();
  microsecondsEach(100'000, allocateAndFree);
  printf("allocate and free: %.2f us at first, %.2f us after a million, which added %.1f MB\n",
         first, microsecondsEach(1000, allocateAndFree), residentMegabytes() - before);

  std::vector<void*> live(100'000);
  for (void*& pointer : live)
    cudaMalloc(&pointer, 256);
  printf("beside 100,000 live allocations, which added %.0f MB: allocate and free %.2f us, ",
         residentMegabytes() - before, microsecondsEach(1000, allocateAndFree));
  printf("empty launch %.2f us\n", microsecondsEach(10000, [] { empty<<<1, 1>>>(); }));
}

int main() {
  launches();
  copies();
  allocations();
  return cudaGetLastError() != cudaSuccess;
}
