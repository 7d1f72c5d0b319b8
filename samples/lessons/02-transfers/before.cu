// The data goes to the device and back for each of ten steps.
#include "../lesson.h"

__global__ void step(int* values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = (values[i] * 5 + 1) % 1024;
}

int main() {
  const int n = 1 << 18, bytes = n * sizeof(int);
  int *host = pinned<int>(n), *device = onDevice<int>(n);
  timed([&] { fill(host, n, 100); },
        [&] {
          for (int round = 0; round < 10; ++round) {
            check(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
            step<<<n / 256, 256>>>(device);
            check(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
          }
        });
  printChecksum(host, n);
}
