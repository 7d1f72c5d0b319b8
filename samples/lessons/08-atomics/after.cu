// Each block counts into bins of its own, and adds them to the total once.
#include "../lesson.h"

__global__ void histogram(const unsigned char* bytes, int n, int* bins) {
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[bytes[i]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

int main() {
  const int n = 1 << 19;
  unsigned char* bytes = filledOnDevice<unsigned char>(n, 256);
  int* bins = onDevice<int>(256);
  timed([&] { check(cudaMemset(bins, 0, 256 * sizeof(int))); },
        [&] { histogram<<<264, 256>>>(bytes, n, bins); });
  printChecksum(bins, 256);
}
