#include "vm/engine/worker_pool.h"

#include <algorithm>

namespace vgpu::vm {

WorkerPool::~WorkerPool() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  offered_.notify_all();
  for (std::thread& thread : threads_)
    thread.join();
}

void WorkerPool::offer(Job& job) {
  {
    const std::scoped_lock lock(mutex_);
    while (threads_.size() < std::min(capacity_, job.wanted))
      threads_.emplace_back([this] { serve(); });
    jobs_.push_back(&job);
  }
  offered_.notify_all();
}

void WorkerPool::withdraw(Job& job) {
  std::unique_lock lock(mutex_);
  std::erase(jobs_, &job);
  left_.wait(lock, [&] { return job.working == 0; });
}

void WorkerPool::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    offered_.wait(lock, [&] { return closing_ || !jobs_.empty(); });
    if (closing_)
      return;
    Job& job = *jobs_.front();
    const unsigned helper = ++job.joined;
    if (job.joined == job.wanted)
      jobs_.erase(jobs_.begin());
    ++job.working;
    lock.unlock();
    job.work(helper);
    lock.lock();
    if (--job.working == 0)
      left_.notify_all();
  }
}

} // namespace vgpu::vm
