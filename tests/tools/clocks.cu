// Times one long kernel with events and with each of the host's clocks, and prints milliseconds.
#include <stdio.h>
#include <sys/time.h>
#include <time.h>

__global__ void spin(float* out, int rounds) {
  float value = threadIdx.x;
  for (int round = 0; round < rounds; ++round)
    value = value * value + 1;
  out[threadIdx.x] = value;
}

double monotonic() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

double timeOfDay() {
  timeval now;
  gettimeofday(&now, nullptr);
  return now.tv_sec * 1e3 + now.tv_usec / 1e3;
}

double processor() { return clock() * 1e3 / CLOCKS_PER_SEC; }

int main() {
  float *out, milliseconds;
  cudaEvent_t start, end;
  cudaMalloc(&out, 4096);
  cudaEventCreate(&start);
  cudaEventCreate(&end);

  const double before[] = {monotonic(), timeOfDay(), processor()};
  cudaEventRecord(start);
  spin<<<132, 1024>>>(out, 20000);
  cudaEventRecord(end);
  cudaDeviceSynchronize();
  const double after[] = {monotonic(), timeOfDay(), processor()};
  cudaEventElapsedTime(&milliseconds, start, end);
  printf("events %f\nmonotonic %f\nday %f\nclock %f\n", milliseconds, after[0] - before[0],
         after[1] - before[1], after[2] - before[2]);

  // A deadline is by the clock that the program sees.
  const double asleep = monotonic();
  const long long wake = (asleep + 20) * 1e6;
  const timespec deadline = {wake / 1000000000, wake % 1000000000};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr);
  printf("sleep %f\n", monotonic() - asleep);
}
