// Copy in, compute, copy out: two of the three engines are always idle.
#include "../lesson.h"

__global__ void square(float4* values) {
  float4& v = values[blockIdx.x * blockDim.x + threadIdx.x];
  v = {v.x * v.x, v.y * v.y, v.z * v.z, v.w * v.w};
}

int main() {
  const int n = 1 << 21, bytes = n * sizeof(float);
  float *in = pinned<float>(n), *out = pinned<float>(n), *device = onDevice<float>(n);
  timed([&] {
    check(cudaMemcpyAsync(device, in, bytes, cudaMemcpyHostToDevice));
    square<<<n / 1024, 256>>>((float4*)device);
    check(cudaMemcpyAsync(out, device, bytes, cudaMemcpyDeviceToHost));
  });
  printChecksum(out, n);
}
