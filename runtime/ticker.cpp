#include "runtime/ticker.h"

#include <llvm/ADT/ScopeExit.h>

#include <condition_variable>
#include <thread>
#include <utility>

namespace vgpu::rt {

class Tickers::Ticker {
public:
  Ticker() : thread_([this] { serve(); }) {}
  Ticker(const Ticker&) = delete;

  ~Ticker() {
    {
      const std::lock_guard lock(mutex_);
      ended_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  /// Null stops the calls. One that is under way ends first.
  void set(const std::function<void()>* tick) {
    const std::lock_guard lock(mutex_);
    tick_ = tick;
    // A run of short launches leaves the thread in its timed wait, and so pays for no waking.
    if (std::exchange(parked_, false))
      changed_.notify_one();
  }

private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, std::chrono::milliseconds(50), [this] { return ended_; })) {
      if (tick_) {
        (*tick_)();
      } else {
        parked_ = true;
        changed_.wait(lock, [this] { return ended_ || !parked_; });
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* tick_ = nullptr;
  bool parked_ = false, ended_ = false;
  std::thread thread_;
};

Tickers::Tickers() = default;
Tickers::~Tickers() = default;

std::unique_ptr<Tickers::Ticker> Tickers::take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty())
    return std::make_unique<Ticker>();
  std::unique_ptr<Ticker> ticker = std::move(idle_.back());
  idle_.pop_back();
  return ticker;
}

void Tickers::during(const std::function<void()>& work, const std::function<void()>& tick) {
  std::unique_ptr<Ticker> ticker = take();
  ticker->set(&tick);
  const llvm::scope_exit giveBack([&] {
    ticker->set(nullptr);
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(ticker));
  });
  work();
}

} // namespace vgpu::rt
