// OpenMP offload: a data region, teams and a reduction.
#include <assert.h>
#include <omp.h>
#include <stdio.h>

enum { kCount = 10000 };

int main(void) {
  static long squares[kCount];
  long sum = 0;
  int onHost = 1;
#pragma omp target data map(from : squares)
  {
#pragma omp target map(from : onHost)
    onHost = omp_is_initial_device();
#pragma omp target teams distribute parallel for num_teams(4)
    for (long i = 0; i < kCount; ++i)
      squares[i] = i * i;
#pragma omp target teams distribute parallel for simd reduction(+ : sum) map(sum)
    for (int i = 0; i < kCount; ++i)
      sum += squares[i];
  }
  assert(!onHost);
  assert(squares[99] == 9801 && sum == 333283335000);
  puts("ok");
}
