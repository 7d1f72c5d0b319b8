// A grid with a thread for each element uses every SM.
#include "../lesson.h"

__global__ void add(const float* a, const float* b, float* sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) // The last block reaches past the end.
    sum[i] = a[i] + b[i];
}

int main() {
  const int n = 500000;
  float *a = filledOnDevice<float>(n), *b = filledOnDevice<float>(n, 7), *sum = onDevice<float>(n);
  timed([&] { add<<<(n + 255) / 256, 256>>>(a, b, sum, n); });
  printChecksum(sum, n);
}
