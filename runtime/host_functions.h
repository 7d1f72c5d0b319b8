// The functions that PTX may call without defining them: vprintf, __assertfail, malloc and free.
#pragma once

#include "runtime/memory.h"
#include "vm/image.h"

#include <unordered_map>

namespace vgpu::rt {

/// What `malloc` in a kernel draws on. Each block is an allocation of its own, so that overruns and
/// uses after `free` are caught. Safe to share between threads. The Memory must outlive it.
class DeviceHeap {
public:
  static constexpr const char* kBlockName = "a block from 'malloc'";

  DeviceHeap(Memory& memory, unsigned device) : memory_(memory), device_(device) {}

  uint64_t capacity() const;
  /// False if a kernel has used the heap already.
  bool setCapacity(uint64_t bytes);

  /// Gives 0 when the heap is full.
  uint64_t allocate(uint64_t size);
  /// False if no live block starts there.
  bool free(uint64_t address);

private:
  Memory& memory_;
  unsigned device_;
  mutable std::mutex mutex_;
  uint64_t capacity_ = uint64_t{8} << 20;
  uint64_t usedBytes_ = 0;
  bool used_ = false;
  std::unordered_map<uint64_t, Lease> blocks_;
};

/// Launches that run side by side may call it at the same time.
using TextSink = std::function<void(std::string_view)>;

/// One launch prints at most this much. Then `errors` is told once, and the rest is dropped.
inline constexpr uint64_t kPrintBytesPerLaunch = uint64_t{256} << 20;

/// `output` gets the text of each `printf`, and `errors` the card's line for a failed `assert`.
/// The heap must outlive the functions.
vm::HostFunctions standardHostFunctions(TextSink output, TextSink errors, DeviceHeap& heap);

/// One argument of a host function, as an integer. Faults if the module passed no such argument.
uint64_t argumentOf(const vm::HostCall& call, unsigned position);

} // namespace vgpu::rt
