// Times one 512 x 512 x 512 product through the tensor cores against the textbook tiled kernel.
//
//     vgpu run benchmarks/tensor_cores.cu -gencode arch=compute_90a,code=compute_90a
//
// A is stored by rows and B by columns. The elements are small integers, so all results are equal.
#include <cuda_pipeline.h>
#include <mma.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <vector>

constexpr int kSize = 512;

__global__ void tiled(const float* a, const float* b, float* c) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16;
  float sum = 0;
  for (int base = 0; base < kSize; base += 16) {
    left[y][x] = a[row * kSize + base + x];
    right[y][x] = b[(base + y) * kSize + column + x];
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * kSize + column + x] = sum;
}

// In the other kernels, a block of four warps makes 64 by 64 results, and a warp makes 16 rows.
constexpr int kTile = 64, kThreads = 128;

/// 64 lines of 64 elements. Chunks of 8 are swizzled by the line, as wgmma expects.
struct __align__(1024) Stage {
  half chunks[kTile][8][8];

  __device__ half* at(int line, int chunk) { return chunks[line][chunk ^ line % 8]; }
  __device__ unsigned address(int line, int chunk) {
    return __cvta_generic_to_shared(at(line, chunk));
  }
  __device__ uint64_t descriptor(int chunk) {
    return (address(0, chunk) & 0x3ffff) >> 4 | (1024ULL >> 4) << 32 | 1ULL << 62;
  }

  __device__ void fetch(const half* lines) {
    for (int index = threadIdx.x; index < kTile * 8; index += kThreads)
      __pipeline_memcpy_async(at(index / 8, index % 8), lines + index / 8 * kSize + index % 8 * 8,
                              16);
  }
};

template <class Step> __device__ void sweep(const half* a, const half* b, float* c, Step step) {
  __shared__ Stage left, right;
  float sums[8][4] = {};
  for (int base = 0; base < kSize; base += kTile) {
    left.fetch(a + blockIdx.y * kTile * kSize + base);
    right.fetch(b + blockIdx.x * kTile * kSize + base);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    for (int chunk = 0; chunk < 8; chunk += 2)
      step(left, right, chunk, sums);
    __syncthreads();
  }
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  c += (blockIdx.y * kTile + warp * 16 + lane / 4) * kSize + blockIdx.x * kTile + lane % 4 * 2;
  for (int group = 0; group < 8; ++group)
    for (int index = 0; index < 4; ++index)
      c[index / 2 * 8 * kSize + group * 8 + index % 2] = sums[group][index];
}

__device__ uint4 loadTiles(unsigned address) {
  uint4 tiles;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(tiles.x), "=r"(tiles.y), "=r"(tiles.z), "=r"(tiles.w)
               : "r"(address)
               : "memory");
  return tiles;
}

#define SUMS(d) "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])

__device__ void multiply(float (&d)[4], uint4 a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : SUMS(d)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

__global__ void withMma(const half* a, const half* b, float* c) {
  sweep(a, b, c, [](Stage& left, Stage& right, int chunk, float (&sums)[8][4]) {
    const int warp = threadIdx.x / 32, line = threadIdx.x % 16, upper = threadIdx.x / 16 % 2;
    const uint4 rows = loadTiles(left.address(warp * 16 + line, chunk + upper));
    for (int group = 0; group < 8; group += 2) {
      const uint4 columns = loadTiles(right.address(group * 8 + line, chunk + upper));
      multiply(sums[group], rows, columns.x, columns.z);
      multiply(sums[group + 1], rows, columns.y, columns.w);
    }
  });
}

__global__ void withWgmma(const half* a, const half* b, float* c) {
  sweep(a, b, c, [](Stage& left, Stage& right, int chunk, float (&d)[8][4]) {
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16"
                 " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,"
                 " %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31},"
                 " %32, %33, 1, 1, 1, 0, 0;\n"
                 "wgmma.commit_group.sync.aligned;\n"
                 "wgmma.wait_group.sync.aligned 0;"
                 : SUMS(d[0]), SUMS(d[1]), SUMS(d[2]), SUMS(d[3]), SUMS(d[4]), SUMS(d[5]),
                   SUMS(d[6]), SUMS(d[7])
                 : "l"(left.descriptor(chunk)), "l"(right.descriptor(chunk))
                 : "memory");
  });
}

/// As a first wmma kernel is written: straight from global memory.
__global__ void withWmma(const half* a, const half* b, float* c) {
  using namespace nvcuda::wmma;
  const int row = blockIdx.y * kTile + threadIdx.x / 32 * 16;
  for (int column = blockIdx.x * kTile; column < (blockIdx.x + 1) * kTile; column += 16) {
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sums;
    fill_fragment(sums, 0);
    for (int k = 0; k < kSize; k += 16) {
      load_matrix_sync(left, a + row * kSize + k, kSize);
      load_matrix_sync(right, b + column * kSize + k, kSize);
      mma_sync(sums, left, right, sums);
    }
    store_matrix_sync(c + row * kSize + column, sums, kSize, mem_row_major);
  }
}

template <class T> T* allocate() {
  T* matrix = nullptr;
  cudaMallocManaged(&matrix, kSize * kSize * sizeof(T));
  return matrix;
}

/// The best of several runs.
template <class Launch> double milliseconds(Launch launch) {
  std::chrono::duration<double, std::milli> best{1e9};
  for (int run = 0; run < 7; ++run) {
    const auto start = std::chrono::steady_clock::now();
    launch();
    cudaDeviceSynchronize();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

int main() {
  float *a = allocate<float>(), *b = allocate<float>(), *expected = allocate<float>();
  half *rowsOfA = allocate<half>(), *columnsOfB = allocate<half>();
  std::minstd_rand random;
  for (int index = 0; index < kSize * kSize; ++index) {
    rowsOfA[index] = a[index] = random() % 15 - 7.0F;
    columnsOfB[index % kSize * kSize + index / kSize] = b[index] = random() % 15 - 7.0F;
  }
  const double baseline =
      milliseconds([&] { tiled<<<dim3(kSize / 16, kSize / 16), dim3(16, 16)>>>(a, b, expected); });
  std::printf("tiled %7.1f ms\n", baseline);

  const auto agrees = [&](const char* name, auto kernel) {
    float* c = allocate<float>();
    const dim3 grid(kSize / kTile, kSize / kTile);
    const double time = milliseconds([&] { kernel<<<grid, kThreads>>>(rowsOfA, columnsOfB, c); });
    std::printf("%-5s %7.1f ms, %.2f times as long\n", name, time, time / baseline);
    return cudaGetLastError() == cudaSuccess && std::equal(c, c + kSize * kSize, expected);
  };
  if (agrees("mma", withMma) && agrees("wgmma", withWgmma) && agrees("wmma", withWmma))
    return 0;
  std::puts("the last result is wrong");
  return 1;
}
