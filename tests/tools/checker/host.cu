// A program for the checker's tests. Its arguments name a case, and say whether it has its bug.
#include <cstdio>
#include <cstring>

__global__ void fill(int* data) { data[threadIdx.x] = threadIdx.x; }
__global__ void increment(int* data) { data[threadIdx.x] += 1; }
__global__ void count(int* data) { data[0] += threadIdx.x == 0; }

int main(int, char** arguments) {
  const auto is = [&](const char* name) { return std::strcmp(arguments[1], name) == 0; };
  const bool bug = std::strcmp(arguments[2], "bug") == 0;
  int *data = nullptr, *pinned = nullptr;
  cudaMalloc(&data, 64 * sizeof(int));
  cudaMallocHost(&pinned, 64 * sizeof(int));
  cudaStream_t first, second;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreate(&second);
  cudaEvent_t filled;
  cudaEventCreate(&filled);

  if (is("event")) {
    fill<<<1, 64, 0, first>>>(data);
    cudaEventRecord(filled, first);
    if (!bug)
      cudaStreamWaitEvent(second, filled);
    fill<<<1, 64, 0, second>>>(data);
  } else if (is("copy")) {
    fill<<<1, 64, 0, first>>>(data);
    if (!bug)
      cudaStreamSynchronize(first);
    cudaMemcpyAsync(pinned, data, 64 * sizeof(int), cudaMemcpyDeviceToHost, second);
  } else if (is("default-stream")) {
    fill<<<1, 64, 0, bug ? first : second>>>(data);
    cudaMemcpy(pinned, data, 64 * sizeof(int), cudaMemcpyDeviceToHost);
  } else if (is("halves")) {
    fill<<<1, 32, 0, first>>>(data);
    fill<<<1, 32, 0, second>>>(data + 32 - bug);
  } else if (is("unwritten")) {
    cudaMemset(data, 0, (64 - bug) * sizeof(int));
    increment<<<1, 64>>>(data);
  } else if (is("freed")) {
    if (bug)
      cudaFree(data);
    fill<<<1, 64>>>(data);
  } else if (is("freed-twice") && bug) {
    cudaFree(data);
  } else if (is("sum")) {
    cudaMemset(data, 0, sizeof(int));
    count<<<bug ? 8 : 1, 1>>>(data);
    cudaMemcpy(pinned, data, sizeof(int), cudaMemcpyDeviceToHost);
    std::printf("%d\n", pinned[0]);
  }
  cudaDeviceSynchronize();
  if (!is("leak") || !bug)
    cudaFree(data);
  return 0;
}
