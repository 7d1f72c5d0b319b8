// One warp makes one access, in many patterns, for Nsight Compute to count. Prints a line for each
// launch: the kind of access, the mask, and each lane's element.
#include "bench.cuh"

struct Lanes {
  unsigned short element[32];
  unsigned mask;
};

enum Kind {
  AtomShared,
  IncrementShared,
  ExchangeShared64,
  CasShared,
  AtomGlobal,
  RedGlobal,
  RedGlobal64,
  Ldmatrix1,
  Ldmatrix2,
  Ldmatrix4,
  Stmatrix4,
  Async4,
  Async8,
  Async16,
  Async16Bypass,
  GenericLoad,
  GenericLoad8,
  GenericStore,
  LocalLoad,
  kKinds
};
const char* const kNames[] = {"atom.shared.add", "atom.shared.inc1", "atom.shared.exch.b64",
                              "atom.shared.cas", "atom.global",      "red.global",
                              "red.global.u64",  "ldmatrix.x1",      "ldmatrix.x2",
                              "ldmatrix.x4",     "stmatrix.x4",      "cp.async.ca.4",
                              "cp.async.ca.8",   "cp.async.ca.16",   "cp.async.cg.16",
                              "ld.generic",      "ld.generic.8",     "st.generic",
                              "ld.local"};

/// Generic accesses go to shared memory in the lanes of `sharedLanes`. `cp.async` follows the
/// pattern in shared memory in those lanes, and in global memory in the others.
template <int kKind> __global__ void access(unsigned* data, Lanes lanes, unsigned sharedLanes) {
  __shared__ __align__(128) unsigned tile[8192];
  const unsigned lane = threadIdx.x, at = lanes.element[lane];
  const unsigned base = __cvta_generic_to_shared(tile);
  const bool inShared = sharedLanes >> lane & 1;
  unsigned* generic = inShared ? tile : data;
  asm volatile("" : "+l"(generic));
  const unsigned to = inShared ? at : lane, from = inShared ? lane : at;
  unsigned a = lane, b = 0, c = 0, d = 0;
  if (!(lanes.mask >> lane & 1))
    return;
  switch (kKind) {
  case AtomShared:
    a = atomicAdd(tile + at, lane);
    break;
  case IncrementShared:
    asm volatile("atom.shared.add.u32 %0, [%1], 1;" : "=r"(b) : "r"(base + at * 4));
    b = 0;
    break;
  case ExchangeShared64:
    a = atomicExch((unsigned long long*)tile + at, lane);
    break;
  case CasShared:
    a = atomicCAS(tile + at, lane, 5);
    break;
  case AtomGlobal:
    a = atomicAdd(data + at, lane);
    break;
  case RedGlobal:
    atomicAdd(data + at, lane);
    break;
  case RedGlobal64:
    atomicAdd((unsigned long long*)data + at, lane);
    break;
  case Ldmatrix1:
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                 : "=r"(a)
                 : "r"(base + at * 16));
    break;
  case Ldmatrix2:
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(a), "=r"(b)
                 : "r"(base + at * 16));
    break;
  case Ldmatrix4:
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                 : "r"(base + at * 16));
    break;
  case Stmatrix4:
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%1], {%0, %0, %0, %0};" ::"r"(a),
                 "r"(base + at * 16));
    break;
  case Async4:
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" ::"r"(base + to * 4),
                 "l"(data + from));
    break;
  case Async8:
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8; cp.async.wait_all;" ::"r"(base + to * 8),
                 "l"(data + from * 2));
    break;
  case Async16:
    asm volatile(
        "cp.async.ca.shared.global [%0], [%1], 16; cp.async.wait_all;" ::"r"(base + to * 16),
        "l"(data + from * 4));
    break;
  case Async16Bypass:
    asm volatile(
        "cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;" ::"r"(base + to * 16),
        "l"(data + from * 4));
    break;
  case GenericLoad:
    asm volatile("ld.u32 %0, [%1];" : "=r"(a) : "l"(generic + at));
    break;
  case GenericLoad8:
    asm volatile("ld.v2.u32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "l"(generic + at * 2));
    break;
  case GenericStore:
    asm volatile("st.u32 [%1], %0;" ::"r"(a), "l"(generic + at));
    break;
  case LocalLoad: {
    volatile unsigned own[64];
    a = own[at % 64];
  }
  }
  if (a + b + c + d == 0x12345678)
    *data = a;
}

std::vector<Lanes> patterns() {
  std::vector<Lanes> all;
  const auto add = [&](unsigned mask, auto element) {
    Lanes lanes = {{}, mask};
    for (unsigned lane = 0; lane < 32; ++lane)
      lanes.element[lane] = element(lane);
    all.push_back(lanes);
  };
  for (unsigned stride : {0, 1, 2, 8, 32})
    add(~0u, [&](unsigned lane) { return lane * stride; });
  add(~0u, [](unsigned lane) { return lane + 1; });
  add(~0u, [](unsigned lane) { return lane / 2; });
  add(~0u, [](unsigned lane) { return lane % 8; });
  add(~0u, [](unsigned lane) { return scramble(lane + 1) % 64; });
  add(~0u, [](unsigned lane) { return scramble(lane + 99) % 1024; });
  add(0x0000'f0ff, [](unsigned lane) { return scramble(lane + 7) % 16; });
  return all;
}

template <int kKind> void launchAll(unsigned* data) {
  std::vector<unsigned> choices = {0};
  if (kKind >= Async4 && kKind <= GenericStore)
    choices = {~0u, kKind >= GenericLoad ? 0x00ff'00ffu : 0u};
  for (unsigned sharedLanes : choices)
    for (const Lanes& lanes : patterns()) {
      if (kKind >= Ldmatrix1 && kKind <= Stmatrix4 && lanes.mask != ~0u)
        continue;
      access<kKind><<<1, 32>>>(data, lanes, sharedLanes);
      printf("case %s %08x %08x", kNames[kKind], lanes.mask, sharedLanes);
      for (unsigned element : lanes.element)
        printf(" %u", element);
      printf("\n");
    }
  if constexpr (kKind + 1 < kKinds)
    launchAll<kKind + 1>(data);
}

int main() {
  launchAll<0>(zeroed<unsigned>(kMB));
  return cudaDeviceSynchronize();
}
