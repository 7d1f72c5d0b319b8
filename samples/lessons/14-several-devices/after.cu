// Each device takes a part, with its own memory and its own link to the host.
#include "../lesson.h"

__global__ void negate(int* values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    values[i] = -values[i];
}

int main() {
  const int n = 720720; // Any number of devices up to 16 divides it.
  int *in = pinned<int>(n), *out = pinned<int>(n);
  int devices, *parts[16];
  check(cudaGetDeviceCount(&devices));
  const int part = n / devices, bytes = part * sizeof(int);
  const auto onEachDevice = [&](auto work) {
    for (int d = devices - 1; d >= 0; --d) {
      check(cudaSetDevice(d));
      work(d);
    }
  };
  onEachDevice([&](int d) { parts[d] = onDevice<int>(part); });
  timed([&] {
    onEachDevice([&](int d) {
      check(cudaMemcpyAsync(parts[d], in + d * part, bytes, cudaMemcpyHostToDevice));
      negate<<<(part + 255) / 256, 256>>>(parts[d], part);
      check(cudaMemcpyAsync(out + d * part, parts[d], bytes, cudaMemcpyDeviceToHost));
    });
    onEachDevice([](int) { check(cudaDeviceSynchronize()); });
  });
  printChecksum(out, n);
}
