// A barrier puts every write before every read.
#include "../lesson.h"

__global__ void mirror(int* values) {
  __shared__ int staged[256];
  int* row = values + blockIdx.x * 256;
  staged[threadIdx.x] = row[threadIdx.x];
  __syncthreads();
  row[threadIdx.x] = staged[255 - threadIdx.x];
}

int main() {
  const int n = 1 << 14;
  int* values = filledOnDevice<int>(n);
  mirror<<<n / 256, 256>>>(values);
  printChecksum(values, n);
}
