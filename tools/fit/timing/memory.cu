// The rates and latencies of each level of memory, and of atomics.
#include "bench.cuh"

constexpr int kBlocks = kSms * 8, kThreads = 256, kWarpsPerSm = 64;

__constant__ unsigned table[4096];

__global__ void chase(const unsigned* next, unsigned* at, int trips) {
  unsigned index = *at;
  for (int trip = 0; trip < trips; ++trip)
    index = next[index];
  *at = index;
}

__global__ void link(unsigned* next, unsigned lines) {
  for (unsigned line = threadNumber(); line < lines; line += kBlocks * kThreads)
    next[line * 32] = (line + 67) % lines * 32;
}

enum Source { Shared, Constant, Global, Texture };

/// Lanes are `stride` words apart, within a few KB. If `kChained`, each load waits for the last.
template <Source kSource, bool kChained>
__global__ void reread(unsigned* data, cudaTextureObject_t texture, int stride, int trips) {
  __shared__ unsigned tile[2048];
  for (int i = threadIdx.x; i < 2048; i += blockDim.x)
    tile[i] = data[i];
  __syncthreads();
  unsigned sum = 0;
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip)
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const unsigned at = threadIdx.x % 32 * stride + (kChained ? sum : (trip & 1) * 256) + i * 32;
      sum += kSource == Shared     ? tile[at]
             : kSource == Constant ? table[at]
             : kSource == Global   ? data[at]
                                   : tex1Dfetch<unsigned>(texture, at);
    }
  if (sum)
    *data = sum;
}

/// Each thread takes one element, `stride` from its neighbour's.
template <class T> __global__ void readOnce(T* data, size_t stride) {
  const T value = data[threadNumber() * stride];
  if (reinterpret_cast<const unsigned&>(value) == 0x12345)
    *data = value;
}
template <class T> __global__ void writeOnce(T* data, size_t stride) {
  data[threadNumber() * stride] = T{};
}
template <class T> __global__ void copyOnce(T* to, const T* from) {
  to[threadNumber()] = from[threadNumber()];
}

/// Goes round `words` of memory, past L1.
template <bool kWrites>
__global__ void sweep(unsigned* data, unsigned words, int stride, int trips) {
  unsigned sum = 0;
#pragma unroll 8
  for (int trip = 0; trip < trips; ++trip) {
    const unsigned number = threadNumber() + trip * kBlocks * kThreads;
    unsigned* at = data + ((stride ? number * stride : scramble(number)) & (words - 1));
    if (kWrites)
      __stcg(at, 0);
    else
      sum += __ldcg(at);
  }
  if (sum)
    *data = sum;
}

template <class T, bool kShared, bool kOne>
__global__ void count(T* bins, unsigned mask, bool scattered, T amount, int trips) {
  __shared__ T own[4096];
  for (int trip = 0; trip < trips; ++trip) {
    const unsigned number = threadNumber() + trip * kBlocks * kThreads;
    atomicAdd((kShared ? own : bins) + ((scattered ? scramble(number) : number) & mask),
              kOne ? T(1) : amount);
  }
  if (kShared && amount == 0)
    *bins = own[threadIdx.x];
}

template <class T> __global__ void countInOne(T* total, int lanes, int trips) {
  for (int trip = 0; trip < trips; ++trip)
    if (threadIdx.x % 32 < lanes)
      atomicAdd(total, T(threadIdx.x));
}

template <Source kSource> void measureNear(const std::string& name, unsigned* data) {
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {data, cudaCreateChannelDesc<unsigned>(), kMB};
  const cudaTextureDesc description = {};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &description, nullptr);
  for (int stride : {0, 1, 2, 4, 8, 16, 32, 33}) {
    const auto full = [&](int trips) {
      reread<kSource, false><<<kBlocks, kThreads>>>(data, texture, stride, trips);
    };
    report(named("rate/" + name + "/stride", stride), cyclesPerTrip(full, 32) / 8 / kWarpsPerSm,
           "SM cycles a warp");
  }
  const auto alone = [&](int n) { reread<kSource, true><<<1, 32>>>(data, texture, 0, n); };
  report("latency/" + name, cyclesPerTrip(alone) / 8, "cycles, with the address's arithmetic");
}

void measureFar(unsigned* data) {
  for (size_t megabytes : {4, 8, 16, 24, 32, 40, 48, 64, 128, 512}) {
    const size_t bytes = megabytes * kMB, blocks = bytes / 16 / kThreads;
    auto* wide = reinterpret_cast<uint4*>(data);
    const auto time = [&](const char* name, auto launch) {
      report(named(name, megabytes), seconds(launch, 20) * 1e6, "us");
    };
    time("read16/MB", [&] { readOnce<<<blocks, kThreads>>>(wide, 1); });
    time("write16/MB", [&] { writeOnce<<<blocks, kThreads>>>(wide, 1); });
    time("copy16/MB", [&] { copyOnce<<<blocks / 2, kThreads>>>(wide + bytes / 32, wide); });
    time("read4/MB", [&] { readOnce<<<blocks * 4, kThreads>>>(data, 1); });
    time("copy4/MB", [&] { copyOnce<<<blocks * 2, kThreads>>>(data + bytes / 8, data); });
  }
  for (size_t megabytes : {8, 1024})
    for (int stride : {1, 2, 4, 8, 16, 32, 1024, 0}) {
      const unsigned words = megabytes * kMB / 4;
      const auto rate = [&](const char* name, auto kernel) {
        const auto launch = [&](int n) { kernel<<<kBlocks, kThreads>>>(data, words, stride, n); };
        report(named(named(name, megabytes) + "/stride", stride),
               cyclesPerTrip(launch, 128) / kWarpsPerSm, "SM cycles a warp");
      };
      rate("sweep/read/MB", sweep<false>);
      rate("sweep/write/MB", sweep<true>);
    }
  unsigned* at = zeroed<unsigned>(4);
  for (size_t kilobytes : {16, 1024, 1024 * 1024}) {
    link<<<kBlocks, kThreads>>>(data, kilobytes * 8);
    report(named("latency/global/KB", kilobytes),
           cyclesPerTrip([&](int trips) { chase<<<1, 1>>>(data, at, trips); }, 8192), "cycles");
  }
}

template <class T, bool kShared, bool kOne> void measureAtomics(const std::string& name, T* data) {
  for (bool scattered : {false, true})
    for (unsigned bins : {1, 8, 32, 256, 4096, 1 << 20}) {
      if (kShared && bins > 4096)
        continue;
      const auto launch = [&](int trips) {
        count<T, kShared, kOne><<<kBlocks, kThreads>>>(data, bins - 1, scattered, T(3), trips);
      };
      report(named("atomic/" + name + (scattered ? "/scattered" : "/adjacent"), bins),
             cyclesPerTrip(launch, 8) / kWarpsPerSm, "SM cycles a warp");
    }
  for (int lanes : {1, 32})
    if (!kShared && !kOne)
      report(named("atomic/" + name + "/uniform/lanes", lanes),
             cyclesPerTrip([&](int n) { countInOne<<<kBlocks, kThreads>>>(data, lanes, n); }, 8) /
                 kWarpsPerSm,
             "SM cycles a warp");
}

int main() {
  unsigned* data = zeroed<unsigned>(1024 * kMB);
  measureNear<Shared>("shared", data);
  measureNear<Constant>("constant", data);
  measureNear<Global>("l1", data);
  measureNear<Texture>("texture", data);
  measureFar(data);
  auto* floats = zeroed<float>(4 * kMB);
  measureAtomics<unsigned, false, false>("global/u32", data);
  measureAtomics<unsigned, false, true>("global/increment", data);
  measureAtomics<float, false, false>("global/f32", floats);
  measureAtomics<unsigned, true, false>("shared/u32", data);
  measureAtomics<unsigned, true, true>("shared/increment", data);
  measureAtomics<float, true, false>("shared/f32", floats);
}
