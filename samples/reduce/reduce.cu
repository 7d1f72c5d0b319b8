// Sums an array in three stages: within each warp by shuffles, within each block through shared
// memory, and across blocks with one atomic add each.

__device__ int warpSum(int value) {
  for (int distance = 16; distance > 0; distance /= 2)
    value += __shfl_down_sync(0xffffffff, value, distance);
  return value;
}

__global__ void reduce(int n, const int* values, int* total) {
  __shared__ int warpSums[32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;

  int sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += values[i];

  sum = warpSum(sum);
  if (lane == 0)
    warpSums[warp] = sum;
  __syncthreads();

  if (warp == 0) {
    sum = warpSum(lane < blockDim.x / 32 ? warpSums[lane] : 0);
    if (lane == 0)
      atomicAdd(total, sum);
  }
}
