// What the lessons share: data that is the same everywhere, a checksum and a stopwatch.
#pragma once

#include <stdio.h>
#include <stdlib.h>

inline void check(cudaError_t error) {
  if (error == cudaSuccess)
    return;
  fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(error));
  exit(1);
}

/// Whole numbers below `limit`, in no order. Sums of them are exact, also in floats.
template <class T> T* fill(T* values, int count, unsigned limit) {
  unsigned state = count;
  for (int i = 0; i < count; ++i) {
    state = state * 1664525 + 1013904223;
    values[i] = T(float((state >> 8) % limit));
  }
  return values;
}

template <class T> T* onHost(int count, unsigned limit = 100) {
  return fill((T*)malloc(count * sizeof(T)), count, limit);
}

/// Page-locked memory of the host, which the device can copy without the CPU's help.
template <class T> T* pinned(int count, unsigned limit = 100) {
  T* values;
  check(cudaMallocHost(&values, count * sizeof(T)));
  return fill(values, count, limit);
}

template <class T> T* onDevice(int count) {
  T* values;
  check(cudaMalloc(&values, count * sizeof(T)));
  return values;
}

template <class T> T* filledOnDevice(int count, unsigned limit = 100) {
  T* values = onDevice<T>(count);
  T* host = pinned<T>(count, limit);
  check(cudaMemcpy(values, host, count * sizeof(T), cudaMemcpyHostToDevice));
  check(cudaFreeHost(host));
  return values;
}

/// `values` may be anywhere.
template <class T> void printChecksum(const T* values, int count) {
  T* copy;
  check(cudaMallocHost(&copy, count * sizeof(T)));
  check(cudaMemcpy(copy, values, count * sizeof(T), cudaMemcpyDefault));
  unsigned sum = 0;
  for (int i = 0; i < count; ++i)
    sum = sum * 31 + unsigned((long long)copy[i]);
  printf("checksum %08x\n", sum);
  check(cudaFreeHost(copy));
}

// A real card's first run also loads the code, so it is run again.
#ifndef RUNS
#define RUNS 2
#endif

/// Prints the shortest time that `work` takes, after `prepare` each time.
template <class Prepare, class Work> void timed(Prepare prepare, Work work) {
  cudaEvent_t start, end;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  float best = 1e9;
  for (int run = 0; run < RUNS; ++run) {
    prepare();
    check(cudaEventRecord(start));
    work();
    check(cudaGetLastError());
    check(cudaEventRecord(end));
    check(cudaEventSynchronize(end));
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    best = milliseconds < best ? milliseconds : best;
  }
  fprintf(stderr, "time %.1f us\n", best * 1000);
}

template <class Work> void timed(Work work) {
  timed([] {}, work);
}
