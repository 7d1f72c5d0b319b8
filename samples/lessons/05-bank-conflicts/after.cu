// One spare word in each row spreads a column over all 32 banks.
#include "../lesson.h"

const int n = 1536;

__global__ void transpose(const float* in, float* out) {
  __shared__ float tile[32][33];
  int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int y = 0; y < 32; y += 8)
    tile[y + threadIdx.y][x] = in[(top + y + threadIdx.y) * n + left + x];
  __syncthreads();
  for (int y = 0; y < 32; y += 8)
    out[(left + y + threadIdx.y) * n + top + x] = tile[x][y + threadIdx.y];
}

int main() {
  float *in = filledOnDevice<float>(n * n), *out = onDevice<float>(n * n);
  timed([&] { transpose<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(in, out); });
  printChecksum(out, n * n);
}
