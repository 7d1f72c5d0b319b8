// Kernels for the checker's tests. Each takes one buffer of 1024 zeros. With `bug` set it has one
// fault, whose finding names the line that is marked with the kernel's name; otherwise it is clean.
#include <cstdint>

#define KERNEL(name) extern "C" __global__ void name(int* data, int bug)

namespace {

__device__ uint32_t shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void initBarrier(uint64_t* barrier, int count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(barrier)), "r"(count) : "memory");
}

__device__ void arrive(uint64_t* barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(barrier)) : "memory");
}

#define AWAIT "{ .reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L; }"

__device__ void await(uint64_t* barrier, int parity) {
  asm volatile(AWAIT::"r"(shared(barrier)), "r"(parity) : "memory"); // mbarrier_count
}

__device__ void syncCluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

} // namespace

KERNEL(mbarrier_handover) {
  __shared__ uint64_t full;
  __shared__ int tile[32];
  const int t = threadIdx.x;
  if (t == 0)
    initBarrier(&full, 32);
  __syncthreads();
  if (t < 32) {
    if (bug)
      arrive(&full);
    tile[t] = t;
    if (!bug)
      arrive(&full);
  } else {
    await(&full, 0);
    data[t] = tile[63 - t]; // mbarrier_handover
  }
}

KERNEL(mbarrier_count) {
  __shared__ uint64_t full;
  if (threadIdx.x == 0)
    initBarrier(&full, 64 + bug);
  __syncthreads();
  arrive(&full);
  await(&full, 0);
}

KERNEL(bulk_phase) {
  __shared__ uint64_t full;
  __shared__ alignas(16) int tile[64];
  const int t = threadIdx.x;
  if (t == 0)
    initBarrier(&full, 1);
  __syncthreads();
  for (int round = 0; round < 4; ++round) {
    if (t == 0)
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%2], 256;"
                   "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                   " [%0], [%1], 256, [%2];" ::"r"(shared(tile)),
                   "l"(data + 64 * round), "r"(shared(&full))
                   : "memory");
    await(&full, bug && round == 3 ? 0 : round % 2);
    data[512 + 64 * round + t] = tile[t]; // bulk_phase
    __syncthreads();
  }
}

KERNEL(bulk_store_reuse) {
  __shared__ alignas(16) int tile[64];
  const int t = threadIdx.x;
  tile[t] = t;
  __syncthreads();
  if (t == 0) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;"
                 "cp.async.bulk.commit_group;" ::"l"(data),
                 "r"(shared(tile))
                 : "memory");
    if (!bug)
      asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  }
  __syncthreads();
  tile[t] = -1; // bulk_store_reuse
}

KERNEL(cluster_exchange) {
  __shared__ int tile[64];
  const int t = threadIdx.x;
  tile[t] = t;
  if (bug)
    __syncthreads();
  else
    syncCluster();
  const auto* theirs = static_cast<int*>(__cluster_map_shared_rank(tile, blockIdx.x % 2 ^ 1));
  data[blockIdx.x * 64 + t] = theirs[63 - t]; // cluster_exchange
  syncCluster();
}

KERNEL(fence_scope) {
  if (threadIdx.x != 0)
    return;
  data[8 + blockIdx.x] = 1;
  if (bug)
    __threadfence_block();
  else
    __threadfence();
  if (atomicAdd(data, 1) != gridDim.x - 1)
    return;
  __threadfence();
  data[1] = data[8] + data[9]; // fence_scope
}

KERNEL(fence_then_barrier) {
  __shared__ bool last;
  data[64 + blockIdx.x * 64 + threadIdx.x] = 1;
  __threadfence();
  if (!bug)
    __syncthreads();
  if (threadIdx.x == 0)
    last = atomicAdd(data, 1) == gridDim.x - 1;
  __syncthreads();
  __threadfence();
  if (last)
    data[512 + threadIdx.x] = data[64 + threadIdx.x]; // fence_then_barrier
}

KERNEL(ticket_reset) {
  if (threadIdx.x == 0 && atomicAdd(data, 1) == (bug ? 1 : gridDim.x - 1))
    data[0] = 0; // ticket_reset
}

KERNEL(half_warps) {
  __shared__ int tile[64];
  const int t = threadIdx.x;
  tile[t] = t;
  __syncwarp(t % 32 < 16 ? 0xffff : 0xffff0000);
  data[t] = tile[t ^ (bug ? 16 : 8)]; // half_warps
}

KERNEL(bytes_of_a_word) {
  auto* bytes = reinterpret_cast<unsigned char*>(data);
  const int t = threadIdx.x;
  bytes[bug && t == 5 ? 1 : t] = t + 1; // bytes_of_a_word
}

KERNEL(same_value) {
  data[0] = bug ? blockIdx.x + 1 : 7; // same_value
}

KERNEL(local_neighbour) {
  int first[8], second[8];
  for (int k = 0; k < 8; ++k)
    first[k] = second[k] = data[k] + k;
  first[data[8] + 7 + bug] = 1; // local_neighbour
  second[data[9]] = 2;
  data[64 + threadIdx.x] = first[data[10]] + second[data[11]];
}

__constant__ int weights[4] = {1, 2, 3, 4}, biases[4] = {5, 6, 7, 8};

KERNEL(constant_neighbour) {
  const int t = threadIdx.x;
  data[t] = weights[t % 4 + bug] + biases[t % 4]; // constant_neighbour
}

KERNEL(unwritten_branch) {
  __shared__ int flags[64];
  const int t = threadIdx.x;
  if (t < 64 - bug)
    flags[t] = t;
  __syncthreads();
  if (flags[63 - t] > 3) // unwritten_branch
    atomicAdd(data, 1);
}

KERNEL(unwritten_doubled) {
  __shared__ int values[64];
  const int t = threadIdx.x;
  if (t < 64 - bug)
    values[t] = t;
  __syncthreads();
  data[t] = 2 * values[63 - t]; // unwritten_doubled
}

KERNEL(unwritten_float) {
  __shared__ float values[64];
  const int t = threadIdx.x;
  if (t < 64 - bug)
    values[t] = t;
  __syncthreads();
  data[t] = static_cast<int>(values[63 - t]) & 1; // unwritten_float
}

KERNEL(unwritten_half) {
  __shared__ uint16_t values[64];
  const int t = threadIdx.x;
  if (t < 64 - bug)
    values[t] = t;
  __syncthreads();
  int whole;
  asm("cvt.rzi.s32.f16 %0, %1;" : "=r"(whole) : "h"(values[63 - t]));
  data[t] = whole; // unwritten_half
}

KERNEL(unwritten_pair) {
  __shared__ uint32_t values[64];
  const int t = threadIdx.x;
  if (t < 64 - bug)
    values[t] = t;
  __syncthreads();
  int greater;
  asm("max.f16x2 %0, %1, %2;" : "=r"(greater) : "r"(values[63 - t]), "r"(0x3c003c00));
  data[t] = greater; // unwritten_pair
}

KERNEL(bit_field) {
  __shared__ unsigned words[64];
  const int t = threadIdx.x;
  words[t] = (words[t] & ~7U) | t % 8;
  __syncthreads();
  data[t] = 1 + (words[63 - t] & (bug ? 15 : 7)); // bit_field
}

KERNEL(vector_by_fields) {
  __shared__ float4 vectors[64];
  const int t = threadIdx.x;
  volatile float4& own = vectors[t];
  own.x = own.y = own.z = t;
  if (!bug)
    own.w = t;
  __syncthreads();
  const float4 other = vectors[63 - t]; // vector_by_fields
  data[t] = other.x + other.y + other.z + other.w;
}

KERNEL(shuffle_after_exit) {
  const int t = threadIdx.x;
  if (t % 32 < 32 - bug)
    data[t] = t + __shfl_down_sync(~0U, t, 1); // shuffle_after_exit
}

KERNEL(heap_after_free) {
  auto* block = static_cast<volatile int*>(malloc(16));
  if (bug)
    free(const_cast<int*>(block));
  block[1] = 1; // heap_after_free
  if (!bug)
    free(const_cast<int*>(block));
}

KERNEL(spin_in_block) {
  __shared__ volatile int flag;
  if (threadIdx.x == 0)
    flag = 0;
  __syncthreads();
  if (threadIdx.x == 63 + bug)
    flag = 1;
  while (threadIdx.x == 0 && flag == 0) { // spin_in_block
  }
}

KERNEL(endless_loop) {
  int n = threadIdx.x + 1;
  while (n != 1 - bug)
    n = n % 2 != 0 ? 3 * n + 1 : n / 2; // endless_loop
  data[threadIdx.x] = n;
}

KERNEL(lost_update) {
  if (threadIdx.x % 32 != 0)
    return;
  if (bug)
    data[0] += 1; // lost_update
  else
    atomicAdd(data, 1);
}

KERNEL(lock_among_lanes) {
#pragma unroll 8
  for (int tries = 0; tries < 1 << 30; ++tries) {
    if (atomicCAS(data, 0, 1) != 0)
      continue;
    if (!bug)
      __threadfence();
    data[1] += 1; // lock_among_lanes
    __threadfence();
    atomicExch(data, 0);
    break;
  }
}
