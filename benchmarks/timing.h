#pragma once

#include <algorithm>
#include <chrono>
#include <fstream>

#include <unistd.h>

template <class Work> double seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class Work> double best(Work work) {
  double least = seconds(work);
  for (int round = 0; round < 9; ++round)
    least = std::min(least, seconds(work));
  return least;
}

inline double residentMegabytes() {
  long total = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * (getpagesize() / 1e6);
}
