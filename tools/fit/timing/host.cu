// What launches, copies and managed memory cost.
#include "bench.cuh"

#include <cstring>

__global__ void nothing() {}
__global__ void touch(int* data) { data[threadNumber()] += 1; }

template <class Work> double untilDone(Work work) {
  return hostSeconds([&] {
    work();
    cudaDeviceSynchronize();
  });
}

void measureLaunches() {
  const auto one = [] { nothing<<<1, 32>>>(); };
  const auto many = [&] {
    for (int i = 0; i < 200; ++i)
      one();
  };
  int* data = zeroed<int>(kMB);
  report("launch/graph", seconds(one, 100) * 1e6, "us");
  report("launch/graph/alone", seconds(one, 1) * 1e6, "us");
  report("launch/graph/touch", seconds([&] { touch<<<kSms, 256>>>(data); }, 100) * 1e6, "us");
  report("launch/stream", median([&] { return eventSeconds(many); }) / 200 * 1e6, "us");
  report("launch/events", median([&] { return eventSeconds(one); }) * 1e6, "us");
  report("launch/synchronised", median([&] { return untilDone(one); }) * 1e6, "us");
  report("launch/call", median([&] { return hostSeconds(one); }) * 1e6, "us");
  report("events/nothing", median([&] { return eventSeconds([] {}); }) * 1e6, "us");
  for (int threads : {32, 128, 256, 512, 1024})
    report(named("block/threads", threads),
           cyclesPerTrip([&](int waves) { nothing<<<kSms * waves, threads>>>(); }, 256),
           "SM cycles a block");
}

void measureCopies() {
  constexpr size_t kMost = 64 * kMB;
  char *device = zeroed<char>(2 * kMost), *pinned;
  cudaMallocHost(&pinned, kMost);
  std::vector<char> pageable(kMost, 1);
  for (size_t bytes : {size_t{4}, kMB / 16, kMB, 4 * kMB, 16 * kMB, kMost}) {
    const auto time = [&](const char* name, void* to, const void* from) {
      const auto copy = [&] { cudaMemcpy(to, from, bytes, cudaMemcpyDefault); };
      report(named(name, bytes), median([&] { return untilDone(copy); }) * 1e6, "us");
    };
    time("copy/pinned-to-device", device, pinned);
    time("copy/device-to-pinned", pinned, device);
    time("copy/pageable-to-device", device, pageable.data());
    time("copy/device-to-pageable", pageable.data(), device);
    time("copy/device-to-device", device + kMost, device);
    report(named("fill", bytes), seconds([&] { cudaMemsetAsync(device, 0, bytes); }) * 1e6, "us");
  }
  report("mapped/16MB", seconds([&] { touch<<<16 * kMB / 1024, 256>>>((int*)pinned); }) * 1e6,
         "us");
}

void measureManaged() {
  for (size_t bytes : {kMB / 16, kMB, 4 * kMB, 32 * kMB}) {
    int* data;
    cudaMallocManaged(&data, bytes);
    const auto onHost = [&] { memset(data, 1, bytes); };
    const auto onDevice = [&] { touch<<<bytes / 1024, 256>>>(data); };
    const auto prefetch = [&] {
      cudaMemPrefetchAsync(data, bytes, {cudaMemLocationTypeDevice, 0}, 0);
    };
    const auto time = [&](const char* name, auto before, auto work) {
      report(named(name, bytes), 1e6 * median([&] { return untilDone(before), untilDone(work); }),
             "us");
    };
    time("managed/device-faults", onHost, onDevice);
    time("managed/host-faults", onDevice, onHost);
    time("managed/prefetch", onHost, prefetch);
    time("managed/resident", prefetch, onDevice);
  }
}

int main() {
  measureLaunches();
  measureCopies();
  measureManaged();
}
