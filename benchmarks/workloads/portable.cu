// Kernels from many fields. They compile as CUDA and as OpenCL C, so that a compiler for CPUs can
// be timed on the same source.
#ifdef __OPENCL_VERSION__
#define KERNEL __kernel void
#define OUTLINED static __attribute__((noinline))
#define GLOBAL __global
#define SHARED __local
#define X get_global_id(0)
#define Y get_global_id(1)
#define Z get_global_id(2)
#define THREAD get_local_id(0)
#define BLOCK get_group_id(0)
#define STRIDE get_global_size(0)
#define TAPS_PARAMETER , __constant float* taps
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define atomicAdd atomic_add
#define atomicMax atomic_max
typedef size_t Index;
#else
#define KERNEL extern "C" __global__ void
#define OUTLINED static __device__ __noinline__
#define GLOBAL
#define SHARED __shared__
#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)
#define Z (blockIdx.z * blockDim.z + threadIdx.z)
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define STRIDE (gridDim.x * blockDim.x)
#define TAPS_PARAMETER
typedef int Index;
__constant__ float taps[25];
#endif

typedef unsigned long Word64;

KERNEL triad(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* out, int n) {
  Index i = X;
  if (i < n)
    out[i] = a[i] + 3.0f * b[i];
}

KERNEL lorenz(GLOBAL const double* start, GLOBAL double* out, int steps) {
  Index i = X;
  double x = start[i], y = 1.0, z = 1.05;
  for (int step = 0; step < steps; ++step) {
    double dx = 10.0 * (y - x), dy = x * (28.0 - z) - y, dz = x * y - 2.5 * z;
    x += 0.001 * dx;
    y += 0.001 * dy;
    z += 0.001 * dz;
  }
  out[i] = x + y + z;
}

KERNEL hash64(GLOBAL const Word64* keys, GLOBAL Word64* out) {
  Index i = X;
  Word64 h = keys[i];
#pragma unroll
  for (int round = 0; round < 4; ++round) {
    h = (h ^ h >> 31) * 0x7fb5d329728ea185UL;
    h = (h ^ h >> 27) + (h << 13);
  }
  out[i] = h;
}

KERNEL filter5x5(GLOBAL const float* image, GLOBAL float* out, int width,
                 int height TAPS_PARAMETER) {
  Index x = X, y = Y;
  if (x < 2 || y < 2 || x >= width - 2 || y >= height - 2)
    return;
  float sum = 0;
#pragma unroll
  for (int tap = 0; tap < 25; ++tap)
    sum += taps[tap] * image[(y + tap / 5 - 2) * width + x + tap % 5 - 2];
  out[y * width + x] = sum;
}

KERNEL heat3d(GLOBAL const float* in, GLOBAL float* out, int n) {
  Index x = X, y = Y, z = Z, i = (z * n + y) * n + x;
  if (x > 0 && y > 0 && z > 0 && x < n - 1 && y < n - 1 && z < n - 1)
    out[i] = 0.4f * in[i] +
             0.1f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n]);
}

KERNEL grey(GLOBAL const unsigned char* rgb, GLOBAL unsigned char* out, int n) {
  Index i = X;
  if (i < n)
    out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

KERNEL nearest_centre(GLOBAL const float* points, GLOBAL const float* centres, GLOBAL int* out,
                      int n, int count) {
  Index i = X;
  float x = points[i], y = points[n + i], least = 1e30f;
  int best = 0;
  for (int centre = 0; centre < count; ++centre) {
    float dx = x - centres[2 * centre], dy = y - centres[2 * centre + 1];
    float distance = fma(dx, dx, dy * dy);
    if (distance < least) {
      least = distance;
      best = centre;
    }
  }
  out[i] = best;
}

KERNEL search(GLOBAL const int* sorted, GLOBAL const int* keys, GLOBAL int* out, int n) {
  Index i = X;
  int key = keys[i], low = 0, high = n;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key)
      low = middle + 1;
    else
      high = middle;
  }
  out[i] = low;
}

KERNEL collatz(GLOBAL int* out) {
  Index i = X;
  unsigned value = i + 1;
  int steps = 0;
  for (; value != 1; ++steps)
    value = value & 1 ? 3 * value + 1 : value / 2;
  out[i] = steps;
}

KERNEL bitonic(GLOBAL int* out) {
  SHARED int keys[1024];
  unsigned t = THREAD;
  keys[t] = out[X];
  __syncthreads();
  for (unsigned size = 2; size <= 1024; size *= 2)
    for (unsigned distance = size / 2; distance > 0; distance /= 2) {
      unsigned other = t ^ distance;
      if (other > t) {
        int a = keys[t], b = keys[other];
        if ((a > b) == ((t & size) == 0)) {
          keys[t] = b;
          keys[other] = a;
        }
      }
      __syncthreads();
    }
  out[X] = keys[t];
}

KERNEL row_softmax(GLOBAL const float* in, GLOBAL float* out, int width) {
  SHARED float partial[128];
  Index t = THREAD, row = BLOCK * width;
  float sum = 0;
  for (int column = t; column < width; column += 128)
    sum += exp(in[row + column]);
  partial[t] = sum;
  __syncthreads();
  for (int span = 64; span > 0; span /= 2) {
    if (t < span)
      partial[t] += partial[t + span];
    __syncthreads();
  }
  for (int column = t; column < width; column += 128)
    out[row + column] = exp(in[row + column]) / partial[0];
}

KERNEL row_products(GLOBAL const float* matrix, GLOBAL const float* vector, GLOBAL float* out,
                    int n) {
  Index row = X;
  float sum = 0;
  for (int column = 0; column < n; ++column)
    sum += matrix[row * n + column] * vector[column];
  out[row] = sum;
}

KERNEL bucket_totals(GLOBAL const int* keys, GLOBAL int* out, int n) {
  for (int i = X; i < n; i += STRIDE) {
    atomicAdd(&out[keys[i] % 1000], 1);
    if (keys[i] % 16 == 0)
      atomicMax(&out[1000], keys[i]);
  }
}

OUTLINED int divisor(int a, int b) {
  while (b != 0) {
    int rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

KERNEL local_sort(GLOBAL const int* in, GLOBAL int* out, int count) {
  Index i = X;
  int own[16];
  for (int next = 0; next < count; ++next) {
    int value = in[i + next], place = next;
    for (; place > 0 && own[place - 1] > value; --place)
      own[place] = own[place - 1];
    own[place] = value;
  }
  out[i] = divisor(own[count / 2], own[count - 1]);
}

KERNEL xorshift_pi(GLOBAL int* out, int draws) {
  Index i = X;
  unsigned state = i * 2654435761U + 1;
  int inside = 0;
  for (int draw = 0; draw < draws; ++draw) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    float x = (state & 0xffff) * 0x1p-16f, y = (state >> 16) * 0x1p-16f;
    inside += fma(x, x, y * y) < 1.0f;
  }
  out[i] = inside;
}

KERNEL waves(GLOBAL float* out, int width) {
  Index i = X;
  float x = i % width * 0.01f, y = i / width * 0.01f;
  out[i] = sin(x) * cos(y) + sqrt(x * x + y * y);
}
