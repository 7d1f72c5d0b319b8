// Host threads that help with whichever launches ask for them.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace vgpu::vm {

class WorkerPool {
public:
  struct Job {
    /// Helpers are numbered from 1. It must not throw.
    std::function<void(unsigned helper)> work;
    unsigned wanted = 0, joined = 0, working = 0;
  };

  /// Threads start when they are first wanted.
  explicit WorkerPool(unsigned helpers) : capacity_(helpers) {}
  ~WorkerPool();

  /// There may be no idle helper, so the caller must be able to do all the work itself.
  void offer(Job& job);
  /// Returns when no helper works on the job any more.
  void withdraw(Job& job);

private:
  void serve();

  const unsigned capacity_;
  std::mutex mutex_;
  std::condition_variable offered_, left_;
  std::vector<Job*> jobs_;
  std::vector<std::thread> threads_;
  bool closing_ = false;
};

} // namespace vgpu::vm
