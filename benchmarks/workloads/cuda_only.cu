// Kernels that use what OpenCL C lacks.
#include <cuda_fp16.h>

extern "C" __global__ void half_axpy(const __half2* x, __half2* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = __hfma2(x[i], __float2half2_rn(0.5f), out[i]);
}

extern "C" __global__ void shuffle_sum(const float* in, float* out, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += in[i];
  for (int distance = 16; distance > 0; distance /= 2)
    sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0)
    atomicAdd(out, sum);
}

/// `out` is a ring, since repeated launches keep counting.
extern "C" __global__ void compact(const int* in, int* out, int* count) {
  const int value = in[blockIdx.x * blockDim.x + threadIdx.x];
  const unsigned kept = __ballot_sync(~0U, value % 3 == 0), lane = threadIdx.x % 32;
  int first = 0;
  if (lane == 0)
    first = atomicAdd(count, __popc(kept));
  first = __shfl_sync(~0U, first, 0);
  if (kept >> lane & 1)
    out[(first + __popc(kept & ((1U << lane) - 1))) % (gridDim.x * blockDim.x)] = value;
}

extern "C" __global__ void copy_quads(const float4* in, float4* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i];
}
