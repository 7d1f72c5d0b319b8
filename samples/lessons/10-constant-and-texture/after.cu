// The weights, which all threads read together, stay constant. The palette is a texture.
#include "../lesson.h"

__constant__ float weights[4];

__global__ void shade(const uchar4* pixels, cudaTextureObject_t palette, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  uchar4 pixel = pixels[i];
  int channels[] = {pixel.x, pixel.y, pixel.z, pixel.w};
  float sum = 0;
  for (int k = 0; k < 4; ++k)
    sum += weights[k] * tex1Dfetch<float>(palette, channels[k]);
  out[i] = sum;
}

int main() {
  const int n = 1 << 18;
  uchar4* pixels = (uchar4*)filledOnDevice<unsigned char>(4 * n, 256);
  float* out = onDevice<float>(n);
  check(cudaMemcpyToSymbol(weights, onHost<float>(4), sizeof weights));

  cudaResourceDesc memory = {cudaResourceTypeLinear};
  memory.res.linear = {filledOnDevice<float>(256), cudaCreateChannelDesc<float>(), 1024};
  cudaTextureDesc defaults = {};
  cudaTextureObject_t palette;
  check(cudaCreateTextureObject(&palette, &memory, &defaults, nullptr));
  timed([&] { shade<<<n / 256, 256>>>(pixels, palette, out); });
  printChecksum(out, n);
}
