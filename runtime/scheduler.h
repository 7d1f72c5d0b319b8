// Queues of work, each run in order by whichever host thread is free.
#pragma once

#include "runtime/stream_order.h"

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace vgpu::rt {

class Queue;

/// The moment at which a queue has finished so many tasks. The default one is always past.
struct Ticket {
  std::shared_ptr<Queue> queue;
  uint64_t count = 0;
  MomentPtr moment; ///< Of the last of those tasks, while there are instruments.

  bool done() const;
};

struct Task {
  std::vector<Ticket> after;
  std::function<void()> run; ///< May be empty. It must not throw.
};

class Queue : public std::enable_shared_from_this<Queue> {
public:
  uint64_t backlog() const;
  /// Done when all that has been submitted so far is.
  Ticket tail() { return {shared_from_this(), submitted_.load(std::memory_order_acquire)}; }

private:
  friend class Scheduler;
  friend struct Ticket;

  std::atomic<uint64_t> submitted_ = 0, finished_ = 0;
  // The scheduler's mutex guards the rest.
  std::deque<Task> tasks_;
  bool active_ = false; ///< It has a thread, is in line for one, or is parked on another queue.
  std::multimap<uint64_t, std::shared_ptr<Queue>> parked_;
  std::condition_variable progress_;
  uint64_t wakeAt_ = UINT64_MAX;
};

/// Every queue that can go on gets a thread of its own, up to the number of kernels that a card
/// runs at once, so tasks that wait for each other or for the host all make progress.
class Scheduler {
public:
  /// Waits for the tasks that can still run.
  ~Scheduler();

  Ticket submit(Queue& queue, Task task);
  /// If the queue is idle, takes its next place for work that the caller does itself. That spares
  /// two thread switches. `release` must follow.
  bool claim(Queue& queue);
  void release(Queue& queue);
  void wait(const Ticket& ticket);

private:
  using Lock = std::unique_lock<std::mutex>;

  void work();
  void serve(const std::shared_ptr<Queue>& queue, Lock& lock);
  void finishTask(Queue& queue);
  void makeReady(std::shared_ptr<Queue> queue);

  std::mutex mutex_;
  std::condition_variable workArrived_;
  std::deque<std::shared_ptr<Queue>> ready_;
  std::atomic<bool> anyReady_ = false;
  std::vector<std::thread> threads_;
  size_t serving_ = 0;
  bool lingering_ = false; ///< A thread without work is still awake, and watches `anyReady_`.
  bool closing_ = false;
};

} // namespace vgpu::rt
