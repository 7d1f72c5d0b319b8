// The CPU does its part while the GPU works.
#include "../lesson.h"

__host__ __device__ unsigned mix(unsigned value) { return (value ^ value >> 3) * 2654435761u; }

__global__ void mixAll(unsigned* values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = mix(values[i]);
}

int main() {
  const int onGpu = 1 << 21, n = onGpu + (1 << 17), bytes = onGpu * sizeof(unsigned);
  unsigned *in = pinned<unsigned>(n), *out = pinned<unsigned>(n);
  unsigned* device = onDevice<unsigned>(onGpu);
  timed([&] {
    check(cudaMemcpyAsync(device, in, bytes, cudaMemcpyHostToDevice));
    mixAll<<<onGpu / 256, 256>>>(device);
    check(cudaMemcpyAsync(out, device, bytes, cudaMemcpyDeviceToHost));
    for (int i = onGpu; i < n; ++i)
      out[i] = mix(in[i]);
    check(cudaDeviceSynchronize());
  });
  printChecksum(out, n);
}
