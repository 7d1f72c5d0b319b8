// With no barrier between the read and the write, the result is right only by luck.
__global__ void reverse(int n, int* values) {
  int i = threadIdx.x;
  if (i < n)
    values[i] = values[n - 1 - i];
}
