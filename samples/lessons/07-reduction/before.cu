// A sum by a tree in shared memory, with one element for each thread.
#include "../lesson.h"

__global__ void sum(const int* values, int n, int* total) {
  __shared__ int partial[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  partial[t] = i < n ? values[i] : 0;
  for (int stride = 1; stride < blockDim.x; stride *= 2) {
    __syncthreads();
    if (t % (2 * stride) == 0)
      partial[t] += partial[t + stride];
  }
  if (t == 0)
    atomicAdd(total, partial[0]);
}

int main() {
  const int n = 1 << 20;
  int *values = filledOnDevice<int>(n), *total = onDevice<int>(1);
  timed([&] { check(cudaMemset(total, 0, sizeof(int))); },
        [&] { sum<<<n / 256, 256>>>(values, n, total); });
  printChecksum(total, 1);
}
