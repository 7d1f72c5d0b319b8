// A histogram in which every thread adds to the same 256 words of global memory.
#include "../lesson.h"

__global__ void histogram(const unsigned char* bytes, int n, int* bins) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[bytes[i]], 1);
}

int main() {
  const int n = 1 << 19;
  unsigned char* bytes = filledOnDevice<unsigned char>(n, 256);
  int* bins = onDevice<int>(256);
  timed([&] { check(cudaMemset(bins, 0, 256 * sizeof(int))); },
        [&] { histogram<<<264, 256>>>(bytes, n, bins); });
  printChecksum(bins, 256);
}
