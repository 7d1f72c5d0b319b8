// Each thread sums many elements, and each warp joins its sums with shuffles.
#include "../lesson.h"

__global__ void sum(const int* values, int n, int* total) {
  int own = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    own += values[i];
  for (int distance = 16; distance > 0; distance /= 2)
    own += __shfl_down_sync(0xffffffff, own, distance);
  if (threadIdx.x % 32 == 0)
    atomicAdd(total, own);
}

int main() {
  const int n = 1 << 20;
  int *values = filledOnDevice<int>(n), *total = onDevice<int>(1);
  timed([&] { check(cudaMemset(total, 0, sizeof(int))); },
        [&] { sum<<<264, 256>>>(values, n, total); });
  printChecksum(total, 1);
}
