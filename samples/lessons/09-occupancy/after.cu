// Each block asks for the shared memory that it uses.
#include "../lesson.h"

const int n = 1 << 18, threads = 128;

__global__ void follow(const int* jumps, int* ends) {
  extern __shared__ int reached[];
  int at = blockIdx.x * threads + threadIdx.x;
  for (int hop = 0; hop < 16; ++hop) // Each load must wait for the one before.
    at = (at + 32 * jumps[at / 32 * 32]) % n;
  reached[threadIdx.x] = at;
  __syncthreads();
  ends[blockIdx.x * threads + threadIdx.x] = reached[threads - 1 - threadIdx.x];
}

int main() {
  int *jumps = filledOnDevice<int>(n, n / 32), *ends = onDevice<int>(n);
  timed([&] { follow<<<n / threads, threads, threads * sizeof(int)>>>(jumps, ends); });
  printChecksum(ends, n);
}
