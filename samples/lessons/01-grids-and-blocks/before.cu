// One block adds two vectors, on one SM of 132.
#include "../lesson.h"

__global__ void add(const float* a, const float* b, float* sum, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    sum[i] = a[i] + b[i];
}

int main() {
  const int n = 500000;
  float *a = filledOnDevice<float>(n), *b = filledOnDevice<float>(n, 7), *sum = onDevice<float>(n);
  timed([&] { add<<<1, 256>>>(a, b, sum, n); });
  printChecksum(sum, n);
}
