// Shows a long run's progress, and stops it on Ctrl-C or at a time limit.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace vgpu::tools {

class Watcher {
public:
  /// `timeout` is in seconds, and 0 is none.
  Watcher(double timeout, bool showProgress) : timeout_(timeout), showProgress_(showProgress) {}

  /// Runs `launches`, which have `blocks` in all and ask `mayContinue` now and then. If they stop,
  /// this says why.
  void watch(double blocks, const std::function<void()>& launches);

  /// `finishedBlocks` counts those of the launch that is running.
  bool mayContinue(const std::string& kernel, uint64_t finishedBlocks);
  void addFinished(uint64_t blocks) { finishedBefore_ += static_cast<double>(blocks); }

  static bool wasInterrupted();

private:
  void show(const std::string& kernel, double fraction, double seconds);
  void clearLine();

  double timeout_;
  bool showProgress_;
  std::chrono::steady_clock::time_point start_;
  double totalBlocks_ = 0, finishedBefore_ = 0;
  double nextShowing_ = 1; ///< In seconds from the start.
  bool lineShown_ = false;
};

} // namespace vgpu::tools
