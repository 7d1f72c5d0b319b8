// The block loads a tile of each matrix once, and its threads share them.
#include "../lesson.h"

const int n = 320, tile = 16;

__global__ void multiply(const float* a, const float* b, float* c) {
  __shared__ float tileA[tile][tile], tileB[tile][tile];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sum = 0;
  for (int first = 0; first < n; first += tile) {
    tileA[y][x] = a[row * n + first + x];
    tileB[y][x] = b[(first + y) * n + column];
    __syncthreads();
    for (int k = 0; k < tile; ++k)
      sum += tileA[y][k] * tileB[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

int main() {
  float *a = filledOnDevice<float>(n * n), *b = filledOnDevice<float>(n * n, 7);
  float* c = onDevice<float>(n * n);
  timed([&] { multiply<<<dim3(n / tile, n / tile), dim3(tile, tile)>>>(a, b, c); });
  printChecksum(c, n * n);
}
