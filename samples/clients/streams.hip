// HIP: memory, a stream, events, a warp shuffle and both ways to launch.
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstdio>

__constant__ int offset;

template <class T> __global__ void count(T* values) {
  const int i = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
  values[i] = i + offset;
}

__global__ void sum(const int* values, int* total) {
  int value = values[blockIdx.x * blockDim.x + threadIdx.x];
  for (int distance = warpSize / 2; distance > 0; distance /= 2)
    value += __shfl_down(value, distance);
  if (threadIdx.x % warpSize == 0)
    atomicAdd(total, value);
}

void check(hipError_t status) { assert(status == hipSuccess); }

int main() {
  hipDeviceProp_t device;
  check(hipGetDeviceProperties(&device, 0));
  std::printf("%s (%s)\n", device.name, device.gcnArchName);

  int *values, *total, *result, one = 1;
  check(hipMalloc(&values, 1024 * sizeof(int)));
  check(hipMalloc(&total, sizeof(int)));
  check(hipHostMalloc(&result, sizeof(int)));
  check(hipMemcpyToSymbol(HIP_SYMBOL(offset), &one, sizeof one));

  hipStream_t stream;
  hipEvent_t done;
  check(hipStreamCreate(&stream));
  check(hipEventCreate(&done));
  check(hipMemsetAsync(total, 0, sizeof(int), stream));
  hipLaunchKernelGGL(HIP_KERNEL_NAME(count<int>), dim3(4), dim3(256), 0, stream, values);
  sum<<<4, 256, 0, stream>>>(values, total);
  check(hipMemcpyAsync(result, total, sizeof(int), hipMemcpyDeviceToHost, stream));
  check(hipEventRecord(done, stream));
  check(hipEventSynchronize(done));
  assert(*result == 1024 * 1025 / 2);

  check(hipEventDestroy(done));
  check(hipStreamDestroy(stream));
  check(hipHostFree(result));
  check(hipFree(total));
  check(hipFree(values));
  std::puts("ok");
}
