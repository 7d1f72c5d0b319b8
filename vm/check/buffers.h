// What the checker remembers of a device from one launch to the next.
#pragma once

#include "vm/check/cells.h"

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace vgpu::vm::check {

/// One allocation. Launches that run side by side may share it.
class Buffer {
public:
  struct Facts {
    uint64_t address = 0, size = 0;
    std::string name; ///< Such as "buffer 'x'".
    bool hostVisible = false;
    bool whole = true; ///< Otherwise a mapping, from which a pointer may run on into the next.
  };

  Buffer(Facts facts, bool written);

  bool allWritten() const { return unwrittenBytes_.load(std::memory_order_relaxed) <= 0; }
  bool isWritten(uint64_t offset) const;
  void markWritten(uint64_t offset, uint64_t size);

  /// Cells for one launch alone, with no stamp as late as `start`. They are as fine as `shift` asks
  /// if that is affordable.
  std::unique_ptr<Cells> borrowCells(unsigned shift, Time start);
  void returnCells(std::unique_ptr<Cells> cells);

  const Facts facts;
  std::atomic<bool> freed = false;

private:
  std::atomic<int64_t> unwrittenBytes_;
  ZeroedArray<uint64_t> writtenBits_;
  std::mutex mutex_;
  std::unique_ptr<Cells> cells_;
};

/// Safe to share between threads.
class DeviceState {
public:
  /// If the allocation has no name, it gets one from its address.
  void add(Buffer::Facts facts, bool written);
  void remove(uint64_t address);
  /// The buffer that holds the address, or null.
  std::shared_ptr<Buffer> find(uint64_t address) const;
  /// The same among those freed lately.
  std::optional<Buffer::Facts> findFreed(uint64_t address) const;
  /// For when something has run that the checker did not watch.
  void assumeAllWritten();

  /// Where a launch's time starts, and where it has got to when it ends.
  Time firstTime();
  void noteTime(Time reached);

  /// Launches that are running, and of those the ones that only spin.
  std::atomic<int> running = 0, spinning = 0;
  /// Rises when anything happens that could end a kernel's wait, other than within a launch.
  std::atomic<uint64_t> activity = 0;

private:
  mutable std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Buffer>> buffers_;
  std::deque<Buffer::Facts> freed_;
  Time time_ = 1;
};

} // namespace vgpu::vm::check
