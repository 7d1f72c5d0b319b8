// Four pieces in four streams: one is copied out while the next is copied in.
#include "../lesson.h"

__global__ void square(float4* values) {
  float4& v = values[blockIdx.x * blockDim.x + threadIdx.x];
  v = {v.x * v.x, v.y * v.y, v.z * v.z, v.w * v.w};
}

int main() {
  const int n = 1 << 21, piece = n / 4, bytes = piece * sizeof(float);
  float *in = pinned<float>(n), *out = pinned<float>(n), *device = onDevice<float>(n);
  cudaStream_t streams[4];
  for (cudaStream_t& stream : streams)
    check(cudaStreamCreate(&stream));
  timed([&] {
    for (int first = 0; first < n; first += piece) {
      cudaStream_t stream = streams[first / piece];
      check(cudaMemcpyAsync(device + first, in + first, bytes, cudaMemcpyHostToDevice, stream));
      square<<<piece / 1024, 256, 0, stream>>>((float4*)(device + first));
      check(cudaMemcpyAsync(out + first, device + first, bytes, cudaMemcpyDeviceToHost, stream));
    }
  });
  printChecksum(out, n);
}
