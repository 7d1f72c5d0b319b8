// The manual's `app.cu`. Its examples stop at line 12.
#include <cstdio>

constexpr int kCount = 64;

__device__ float halved(float value) { return value / 2; }

/// Sets each element to half its index.
__global__ void fill(float* values) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const float value = halved(index);
  values[index] = value;
}

int main() {
  float *values, last = 0;
  cudaMalloc(&values, kCount * sizeof(float));
  fill<<<2, kCount / 2>>>(values);
  cudaMemcpy(&last, values + kCount - 1, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(values);
  printf("%g\n", last);
  return last != 31.5F;
}
