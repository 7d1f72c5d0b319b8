// Both tables are in constant memory, but each thread wants its own entry of one.
#include "../lesson.h"

__constant__ float weights[4], palette[256];

__global__ void shade(const uchar4* pixels, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  uchar4 pixel = pixels[i];
  int channels[] = {pixel.x, pixel.y, pixel.z, pixel.w};
  float sum = 0;
  for (int k = 0; k < 4; ++k)
    sum += weights[k] * palette[channels[k]];
  out[i] = sum;
}

int main() {
  const int n = 1 << 18;
  uchar4* pixels = (uchar4*)filledOnDevice<unsigned char>(4 * n, 256);
  float* out = onDevice<float>(n);
  check(cudaMemcpyToSymbol(weights, onHost<float>(4), sizeof weights));
  check(cudaMemcpyToSymbol(palette, onHost<float>(256), sizeof palette));
  timed([&] { shade<<<n / 256, 256>>>(pixels, out); });
  printChecksum(out, n);
}
