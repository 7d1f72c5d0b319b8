// Half of the warps take the even elements, and the others the odd ones.
#include "../lesson.h"

__global__ void scramble(unsigned* out, int rounds) {
  unsigned i = blockIdx.x * 256 + threadIdx.x % 128 * 2 + threadIdx.x / 128;
  unsigned value = i;
  if (i % 2 == 0) {
    for (int round = 0; round < rounds; ++round)
      value = (value ^ value >> 7) + round;
  } else {
    for (int round = 0; round < rounds; ++round)
      value = (value ^ value >> 11) - round;
  }
  out[i] = value;
}

int main() {
  const int n = 1 << 17;
  unsigned* out = onDevice<unsigned>(n);
  timed([&] { scramble<<<n / 256, 256>>>(out, 200); });
  printChecksum(out, n);
}
