// nvcc: -arch=sm_60
// Course code that CUDA 13 rejects: Pascal, `clockRate` and the old cudaMemPrefetchAsync.
#include <cassert>
#include <cstdio>

__global__ void twice(int* values) { values[threadIdx.x] = __shfl_xor(values[threadIdx.x], 1) * 2; }

int main() {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  assert(device.major == 9 && device.clockRate > 0 && device.multiProcessorCount > 0);

  int* values;
  cudaMallocManaged(&values, 64 * sizeof(int));
  for (int i = 0; i < 64; ++i)
    values[i] = i;
  cudaMemAdvise(values, 64 * sizeof(int), cudaMemAdviseSetPreferredLocation, 0);
  cudaMemPrefetchAsync(values, 64 * sizeof(int), 0);
  twice<<<1, 64>>>(values);
  cudaMemPrefetchAsync(values, 64 * sizeof(int), cudaCpuDeviceId);
  cudaThreadSynchronize();

  assert(cudaGetLastError() == cudaSuccess);
  for (int i = 0; i < 64; ++i)
    assert(values[i] == (i ^ 1) * 2);
  std::puts("ok");
}
