// It asks the card how much shared memory a block may have.
#include "../lesson.h"

const int n = 1 << 18;

/// Reverses all of `in`. Each block takes one piece through shared memory.
__global__ void reverse(const int* in, int* out, int piece) {
  extern __shared__ int staged[];
  int first = blockIdx.x * piece;
  for (int i = threadIdx.x; i < piece; i += blockDim.x)
    staged[i] = in[first + i];
  __syncthreads();
  for (int i = threadIdx.x; i < piece; i += blockDim.x)
    out[n - first - piece + i] = staged[piece - 1 - i];
}

int main() {
  cudaDeviceProp card;
  check(cudaGetDeviceProperties(&card, 0));
  fprintf(stderr, "%s has compute capability %d.%d\n", card.name, card.major, card.minor);
  int bytes = 128 * 1024;
  while (bytes > card.sharedMemPerBlockOptin)
    bytes /= 2;
  check(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));

  int *in = filledOnDevice<int>(n), *out = onDevice<int>(n), piece = bytes / sizeof(int);
  reverse<<<n / piece, 256, bytes>>>(in, out, piece);
  printChecksum(out, n);
}
