// SYCL: each work-group reverses its part of a buffer in local memory.
#include <sycl/sycl.hpp>

#include <cstdio>
#include <numeric>

int main() {
  constexpr size_t kCount = 256, kGroup = 64;
  std::vector<int> values(kCount);
  std::iota(values.begin(), values.end(), 0);
  {
    // PoCL's CUDA device has no other kind of queue.
    sycl::queue queue(sycl::gpu_selector_v, sycl::property::queue::in_order());
    sycl::buffer buffer(values);
    queue.submit([&](sycl::handler& handler) {
      sycl::accessor all(buffer, handler);
      sycl::local_accessor<int> part(kGroup, handler);
      handler.parallel_for(sycl::nd_range<1>(kCount, kGroup), [=](sycl::nd_item<1> item) {
        part[item.get_local_id(0)] = all[item.get_global_id(0)];
        sycl::group_barrier(item.get_group());
        all[item.get_global_id(0)] = part[kGroup - 1 - item.get_local_id(0)];
      });
    });
  }
  for (size_t i = 0; i < kCount; ++i)
    if (values[i] != static_cast<int>(i ^ (kGroup - 1)))
      return 1;
  std::puts("ok");
}
