#include "runtime/scheduler.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace vgpu::rt {
namespace {

constexpr size_t kMaxThreads = 128;

/// Waking a thread costs more than a small launch, so both sides look for a moment before they
/// sleep.
template <class Condition> bool becomesTrueSoon(Condition condition) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::microseconds(50);
  while (!condition()) {
    if (Clock::now() > deadline)
      return false;
    std::this_thread::yield();
  }
  return true;
}

/// The mutex is held for only a few instructions at a time.
void acquire(std::unique_lock<std::mutex>& lock) {
  for (int attempt = 0; attempt < 200; ++attempt) {
    if (lock.try_lock())
      return;
  }
  lock.lock();
}

} // namespace

bool Ticket::done() const {
  return !queue || queue->finished_.load(std::memory_order_acquire) >= count;
}

uint64_t Queue::backlog() const {
  const uint64_t finished = finished_.load(std::memory_order_acquire);
  return submitted_.load(std::memory_order_acquire) - finished;
}

Scheduler::~Scheduler() {
  Lock lock(mutex_);
  closing_ = true;
  workArrived_.notify_all();
  while (!threads_.empty()) {
    std::thread thread = std::move(threads_.back());
    threads_.pop_back();
    lock.unlock();
    thread.join();
    lock.lock();
  }
}

Ticket Scheduler::submit(Queue& queue, Task task) {
  Lock lock(mutex_, std::defer_lock);
  acquire(lock);
  queue.tasks_.push_back(std::move(task));
  ++queue.submitted_;
  if (!std::exchange(queue.active_, true))
    makeReady(queue.shared_from_this());
  return queue.tail();
}

bool Scheduler::claim(Queue& queue) {
  Lock lock(mutex_, std::defer_lock);
  acquire(lock);
  if (std::exchange(queue.active_, true))
    return false;
  ++queue.submitted_;
  return true;
}

void Scheduler::release(Queue& queue) {
  const Lock lock(mutex_);
  finishTask(queue);
  if (queue.tasks_.empty())
    queue.active_ = false;
  else
    makeReady(queue.shared_from_this());
}

void Scheduler::wait(const Ticket& ticket) {
  if (ticket.done() || becomesTrueSoon([&] { return ticket.done(); }))
    return;
  Lock lock(mutex_);
  Queue& queue = *ticket.queue;
  while (!ticket.done()) {
    queue.wakeAt_ = std::min(queue.wakeAt_, ticket.count);
    queue.progress_.wait(lock);
  }
}

void Scheduler::makeReady(std::shared_ptr<Queue> queue) {
  ready_.push_back(std::move(queue));
  anyReady_.store(true, std::memory_order_relaxed);
  if (ready_.size() + serving_ > threads_.size() && threads_.size() < kMaxThreads)
    threads_.emplace_back([this] { work(); });
  else if (!lingering_ || ready_.size() > 1)
    workArrived_.notify_one();
}

void Scheduler::work() {
  Lock lock(mutex_);
  while (true) {
    if (ready_.empty() && !lingering_) {
      lingering_ = true;
      lock.unlock();
      becomesTrueSoon([this] { return anyReady_.load(std::memory_order_relaxed); });
      acquire(lock);
      lingering_ = false;
    }
    workArrived_.wait(lock, [this] { return !ready_.empty() || closing_; });
    if (ready_.empty())
      return;
    const std::shared_ptr<Queue> queue = std::move(ready_.front());
    ready_.pop_front();
    anyReady_.store(!ready_.empty(), std::memory_order_relaxed);
    ++serving_;
    serve(queue, lock);
    --serving_;
  }
}

void Scheduler::serve(const std::shared_ptr<Queue>& queue, Lock& lock) {
  while (!queue->tasks_.empty()) {
    Task& next = queue->tasks_.front();
    for (; !next.after.empty(); next.after.pop_back()) {
      if (const Ticket& awaited = next.after.back(); !awaited.done()) {
        awaited.queue->parked_.emplace(awaited.count, queue);
        return;
      }
    }
    std::function<void()> run = std::move(next.run);
    queue->tasks_.pop_front();
    if (run) {
      lock.unlock();
      run();
      run = nullptr; // What the task owns is freed before anyone sees that it has finished.
      acquire(lock);
    }
    finishTask(*queue);
  }
  queue->active_ = false;
}

void Scheduler::finishTask(Queue& queue) {
  const uint64_t finished = ++queue.finished_;
  while (!queue.parked_.empty() && queue.parked_.begin()->first <= finished)
    makeReady(std::move(queue.parked_.extract(queue.parked_.begin()).mapped()));
  if (finished >= queue.wakeAt_) {
    queue.wakeAt_ = UINT64_MAX;
    queue.progress_.notify_all();
  }
}

} // namespace vgpu::rt
