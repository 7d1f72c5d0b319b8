// A matrix product in which each thread loads a whole row and a whole column.
#include "../lesson.h"

const int n = 320, tile = 16;

__global__ void multiply(const float* a, const float* b, float* c) {
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

int main() {
  float *a = filledOnDevice<float>(n * n), *b = filledOnDevice<float>(n * n, 7);
  float* c = onDevice<float>(n * n);
  timed([&] { multiply<<<dim3(n / tile, n / tile), dim3(tile, tile)>>>(a, b, c); });
  printChecksum(c, n * n);
}
