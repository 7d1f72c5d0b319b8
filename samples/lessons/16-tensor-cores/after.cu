// Each warp multiplies 16 by 16 tiles on the tensor cores.
#include "../lesson.h"

#include <mma.h>

using namespace nvcuda::wmma;

const int n = 256;

__global__ void multiply(const half* a, const half* b, float* c) {
  int row = blockIdx.y * 16, column = blockIdx.x * 16;
  fragment<matrix_a, 16, 16, 16, half, row_major> tileA;
  fragment<matrix_b, 16, 16, 16, half, row_major> tileB;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0);
  for (int k = 0; k < n; k += 16) {
    load_matrix_sync(tileA, a + row * n + k, n);
    load_matrix_sync(tileB, b + k * n + column, n);
    mma_sync(sums, tileA, tileB, sums);
  }
  store_matrix_sync(c + row * n + column, sums, n, mem_row_major);
}

int main() {
  half *a = filledOnDevice<half>(n * n), *b = filledOnDevice<half>(n * n, 7);
  float* c = onDevice<float>(n * n);
  timed([&] { multiply<<<dim3(n / 16, n / 16), 32>>>(a, b, c); });
  printChecksum(c, n * n);
}
