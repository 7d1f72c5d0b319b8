// Counts the steps that take each number to 1. Lanes leave the loop at different times.
__global__ void collatz(const int* numbers, int* steps) {
  int n = numbers[threadIdx.x], count = 0;
  for (; n != 1; ++count)
    n = n % 2 ? 3 * n + 1 : n / 2;
  steps[threadIdx.x * 8] = count;
}
