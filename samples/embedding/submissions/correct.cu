__global__ void reverse(int n, int* values) {
  __shared__ int tile[256];
  int i = threadIdx.x;
  if (i < n)
    tile[i] = values[i];
  __syncthreads();
  if (i < n)
    values[i] = tile[n - 1 - i];
}
