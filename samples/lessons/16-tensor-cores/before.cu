// A product of half-precision matrices, one multiply-add at a time.
#include "../lesson.h"

#include <cuda_fp16.h>

const int n = 256;

__global__ void multiply(const half* a, const half* b, float* c) {
  int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += float(a[row * n + k]) * float(b[k * n + column]);
  c[row * n + column] = sum;
}

int main() {
  half *a = filledOnDevice<half>(n * n), *b = filledOnDevice<half>(n * n, 7);
  float* c = onDevice<float>(n * n);
  timed([&] { multiply<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(a, b, c); });
  printChecksum(c, n * n);
}
