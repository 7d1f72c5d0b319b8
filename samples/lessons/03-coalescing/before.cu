// Neighbouring threads work on different rows, 4 KB apart.
#include "../lesson.h"

const int n = 1024;

__global__ void brighten(const float* in, float* out) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  int column = blockIdx.y * blockDim.y + threadIdx.y;
  float pixel = in[row * n + column];
  out[row * n + column] = 2 * pixel + 1;
}

int main() {
  float *in = filledOnDevice<float>(n * n), *out = onDevice<float>(n * n);
  timed([&] { brighten<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(in, out); });
  printChecksum(out, n * n);
}
