// A whole CUDA program: the device squares some numbers, and the host prints them.
#include <cstdio>

__global__ void square(int* values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = i * i;
  if (i == 0)
    printf("Hello from a grid of %u blocks of %u threads\n", gridDim.x, blockDim.x);
}

int main() {
  int host[8];
  int* device;
  cudaMalloc(&device, sizeof host);
  square<<<2, 4>>>(device);
  if (cudaError_t error = cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost)) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
  cudaFree(device);

  printf("Squares:");
  for (int value : host)
    printf(" %d", value);
  printf("\n");
}
