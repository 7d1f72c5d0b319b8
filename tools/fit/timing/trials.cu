// Whole kernels of many kinds, on which to try the time model. trials.py has their launches.
#define KERNEL extern "C" __global__ void

__device__ int threadNumber() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ float warpSum(float value) {
  for (int distance = 16; distance > 0; distance /= 2)
    value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

KERNEL blur(const float* in, float* out, int n) {
  int x = threadNumber(), y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy)
    for (int dx = -2; dx <= 2; ++dx)
      sum += in[min(max(y + dy, 0), n - 1) * n + min(max(x + dx, 0), n - 1)];
  out[y * n + x] = sum / 25;
}

KERNEL row_per_thread(const float* in, float* out, int n) {
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += in[threadNumber() * n + k] * in[k];
  out[threadNumber()] = sum;
}

KERNEL softmax(const float* in, float* out, int n) {
  int first = threadNumber() / 32 * n;
  float sum = 0;
  for (int k = threadIdx.x % 32; k < n; k += 32)
    sum += expf(in[first + k]);
  sum = warpSum(sum);
  for (int k = threadIdx.x % 32; k < n; k += 32)
    out[first + k] = expf(in[first + k]) / sum;
}

KERNEL dot(const float* in, float* out, int n) {
  float sum = 0;
  for (int i = threadNumber(); i < n; i += gridDim.x * blockDim.x)
    sum += in[i] * in[n + i];
  sum = warpSum(sum);
  if (threadIdx.x % 32 == 0)
    atomicAdd(out, sum);
}

KERNEL triad(const float* in, float* out, int n) {
  out[threadNumber()] = in[threadNumber()] + 3 * in[n + threadNumber()];
}

KERNEL gather(const float* in, float* out, int n) {
  out[threadNumber()] = in[int(in[threadNumber()] * (n - 1))];
}

KERNEL scatter_add(const float* in, float* out, int n) {
  atomicAdd(out + int(in[threadNumber()] * (n - 1)), 1.0f);
}

KERNEL flip(const float* in, float* out, int n) {
  int x = threadNumber(), y = blockIdx.y * blockDim.y + threadIdx.y;
  out[x * n + y] = in[y * n + x];
}

KERNEL series(const float* in, float* out, int n) {
  double x = in[threadNumber()], term = 1, sum = 0;
  for (int k = 1; k <= n; ++k) {
    sum += term;
    term *= x / k;
  }
  out[threadNumber()] = sum;
}

KERNEL waves(const float* in, float* out, int n) {
  float x = in[threadNumber()], sum = 0;
  for (int k = 1; k <= n; ++k)
    sum += sinf(k * x) * logf(x + k);
  out[threadNumber()] = sum;
}

KERNEL collatz(const float*, float* out, int) {
  int steps = 0;
  for (unsigned long long value = threadNumber() + 1; value != 1; ++steps)
    value = value % 2 ? 3 * value + 1 : value / 2;
  out[threadNumber()] = steps;
}

KERNEL divisors(const float*, float* out, int n) {
  int count = 0;
  for (int k = 1; k <= n; ++k)
    count += threadNumber() % (k + threadIdx.x % 2) == 0;
  out[threadNumber()] = count;
}

KERNEL search(const float* in, float* out, int n) {
  float wanted = in[threadNumber()];
  int low = 0;
  for (int step = n / 2; step > 0; step /= 2)
    low += in[low + step] < wanted ? step : 0;
  out[threadNumber()] = low;
}

KERNEL nearest(const float* in, float* out, int n) {
  float4 point = ((const float4*)in)[threadNumber()];
  float best = 1e9;
  for (int k = 0; k < n; ++k) {
    float dx = point.x - in[3 * k], dy = point.y - in[3 * k + 1], dz = point.z - in[3 * k + 2];
    best = fminf(best, dx * dx + dy * dy + dz * dz);
  }
  out[threadNumber()] = best;
}

KERNEL insertion_sort(const float* in, float* out, int n) {
  float sorted[32];
  for (int i = 0; i < n; ++i) {
    float value = in[i * gridDim.x * blockDim.x + threadNumber()];
    int at = i;
    for (; at > 0 && sorted[at - 1] > value; --at)
      sorted[at] = sorted[at - 1];
    sorted[at] = value;
  }
  out[threadNumber()] = sorted[n / 2];
}

KERNEL bitonic(const float* in, float* out, int n) {
  __shared__ float keys[512];
  int t = threadIdx.x;
  keys[t] = in[threadNumber()];
  for (int size = 2; size <= n; size *= 2)
    for (int distance = size / 2; distance > 0; distance /= 2) {
      __syncthreads();
      int other = t ^ distance;
      if (other > t && (keys[t] > keys[other]) == !(t & size)) {
        float kept = keys[t];
        keys[t] = keys[other];
        keys[other] = kept;
      }
    }
  __syncthreads();
  out[threadNumber()] = keys[t];
}

/// Each thread has 4 by 4 elements of a matrix's square.
KERNEL blocked_square(const float* in, float* out, int n) {
  __shared__ float a[16][64], b[16][64];
  int x = threadIdx.x % 16, y = threadIdx.x / 16;
  float sums[4][4] = {};
  for (int first = 0; first < n; first += 16) {
    for (int i = 0; i < 4; ++i) {
      a[y][x + 16 * i] = in[(first + y) * n + blockIdx.y * 64 + x + 16 * i];
      b[y][x + 16 * i] = in[(first + y) * n + blockIdx.x * 64 + x + 16 * i];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      for (int i = 0; i < 16; ++i)
        sums[i / 4][i % 4] += a[k][y * 4 + i / 4] * b[k][x * 4 + i % 4];
    __syncthreads();
  }
  for (int i = 0; i < 16; ++i)
    out[(blockIdx.y * 64 + y * 4 + i / 4) * n + blockIdx.x * 64 + x * 4 + i % 4] =
        sums[i / 4][i % 4];
}
