// Threads that look in on running launches.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace vgpu::rt {

/// Keeps its threads between uses, since starting one costs more than a small launch does.
class Tickers {
public:
  Tickers();
  ~Tickers();

  /// Runs `work`, and meanwhile calls `tick` from another thread every 50 ms.
  void during(const std::function<void()>& work, const std::function<void()>& tick);

private:
  class Ticker;

  std::unique_ptr<Ticker> take();

  std::mutex mutex_;
  std::vector<std::unique_ptr<Ticker>> idle_;
};

} // namespace vgpu::rt
