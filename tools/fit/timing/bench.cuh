// What the microbenchmarks share. Each prints lines of a name, a value and a unit.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int kSms = 132;
constexpr double kHertz = 1.98e9;
constexpr size_t kMB = 1 << 20;

inline void report(const std::string& name, double value, const char* unit) {
  if (const cudaError_t error = cudaDeviceSynchronize()) {
    fprintf(stderr, "%s: %s\n", name.c_str(), cudaGetErrorString(error));
    exit(1);
  }
  printf("%-44s %10.3f %s\n", name.c_str(), value, unit);
}

inline std::string named(const std::string& name, size_t number) {
  return name + "/" + std::to_string(number);
}

template <class Measure> double median(Measure measure) {
  std::vector<double> samples(7);
  std::generate(samples.begin(), samples.end(), measure);
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

template <class Work> double hostSeconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class Work> double eventSeconds(Work work) {
  cudaEvent_t start, end;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  cudaEventRecord(start);
  work();
  cudaEventRecord(end);
  cudaEventSynchronize(end);
  float milliseconds = 0;
  cudaEventElapsedTime(&milliseconds, start, end);
  return milliseconds / 1e3;
}

/// Of one launch among several in a graph. Build with `--default-stream per-thread`.
template <class Launch> double seconds(Launch launch, int repeats = 10) {
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < repeats; ++i)
    launch();
  cudaStreamEndCapture(cudaStreamPerThread, &graph);
  cudaGraphInstantiate(&ready, graph);
  return median([&] { return eventSeconds([&] { cudaGraphLaunch(ready, 0); }); }) / repeats;
}

/// Of one more trip round a loop, so that the launch's own cost drops out.
template <class Launch> double cyclesPerTrip(Launch launch, int trips = 128) {
  const double once = seconds([&] { launch(trips); }, 2);
  return (seconds([&] { launch(2 * trips); }, 2) - once) / trips * kHertz;
}

template <class T> T* zeroed(size_t bytes) {
  T* memory;
  cudaMalloc(&memory, bytes);
  cudaMemset(memory, 0, bytes);
  return memory;
}

__device__ inline unsigned threadNumber() { return blockIdx.x * blockDim.x + threadIdx.x; }

__host__ __device__ inline unsigned scramble(unsigned value) {
  value *= 0x9e3779b1;
  return (value ^ value >> 15) * 0x85ebca6b >> 4;
}
