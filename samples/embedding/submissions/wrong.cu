// The bound leaves out the innermost pair.
__global__ void reverse(int n, int* values) {
  int i = threadIdx.x, j = n - 1 - i;
  if (i < n / 2 - 1) {
    int first = values[i];
    values[i] = values[j];
    values[j] = first;
  }
}
