// A whole Thrust program, to time from its start to its end.
//
//     vgpu exec -- nvcc -O2 benchmarks/thrust_sort.cu -o thrust_sort
//     time vgpu exec -- ./thrust_sort
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <algorithm>
#include <random>
#include <vector>

int main() {
  std::vector<int> values(100'000);
  std::generate(values.begin(), values.end(), std::mt19937());
  thrust::device_vector<int> onDevice(values.begin(), values.end());
  thrust::sort(onDevice.begin(), onDevice.end());
  thrust::copy(onDevice.begin(), onDevice.end(), values.begin());
  return !std::is_sorted(values.begin(), values.end());
}
