// OpenACC: a data region, gangs of vectors and a reduction.
#include <assert.h>
#include <openacc.h>
#include <stdio.h>

enum { kRows = 64, kColumns = 100 };

int main(void) {
  static int table[kRows][kColumns];
  int sum = 0;
  assert(acc_get_device_type() == acc_device_nvidia);
#pragma acc data copyout(table)
  {
#pragma acc parallel loop gang worker
    for (int row = 0; row < kRows; ++row)
#pragma acc loop vector
      for (int column = 0; column < kColumns; ++column)
        table[row][column] = row * column;
#pragma acc parallel loop collapse(2) reduction(+ : sum)
    for (int row = 0; row < kRows; ++row)
      for (int column = 0; column < kColumns; ++column)
        sum += table[row][column];
  }
  assert(table[7][9] == 63 && sum == 2016 * 4950);
  puts("ok");
}
