// A prefetch moves the managed memory in one piece, before the kernel needs it.
#include "../lesson.h"

__global__ void twice(int* values) { values[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

int main() {
  const int n = 1 << 20;
  int* values;
  check(cudaMallocManaged(&values, n * sizeof(int)));
  timed([&] { fill(values, n, 100); },
        [&] {
          check(cudaMemPrefetchAsync(values, n * sizeof(int), {cudaMemLocationTypeDevice, 0}, 0));
          twice<<<n / 256, 256>>>(values);
        });
  printChecksum(values, n);
}
