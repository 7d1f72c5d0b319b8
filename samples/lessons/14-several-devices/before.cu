// One device does all the work, however many there are.
#include "../lesson.h"

__global__ void negate(int* values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    values[i] = -values[i];
}

int main() {
  const int n = 720720; // Any number of devices up to 16 divides it.
  int *in = pinned<int>(n), *out = pinned<int>(n);
  int* device = onDevice<int>(n);
  timed([&] {
    check(cudaMemcpyAsync(device, in, n * sizeof(int), cudaMemcpyHostToDevice));
    negate<<<(n + 255) / 256, 256>>>(device, n);
    check(cudaMemcpyAsync(out, device, n * sizeof(int), cudaMemcpyDeviceToHost));
    check(cudaDeviceSynchronize());
  });
  printChecksum(out, n);
}
