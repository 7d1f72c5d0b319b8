// An mbarrier object. All of its state is in its 8 bytes of shared memory.
#pragma once

#include "vm/warp.h"

namespace vgpu::vm {

class Mbarrier {
public:
  static constexpr uint32_t kMaxCount = (1U << 20) - 1;

  /// The object at a generic or a shared address. Faults for `lane` if none can be there.
  Mbarrier(Warp& warp, unsigned lane, ptx::Space space, uint64_t address);

  void initialise(uint32_t count) const;
  void invalidate() const { *word_ = 0; }
  /// Changes the number of bytes that the phase waits for: up to expect some, down when they land.
  void addBytes(int64_t bytes) const;
  /// Changes the number of arrivals that the phase waits for.
  void addPending(int64_t count) const;
  /// Lowers the number of arrivals that later phases will wait for.
  void drop(uint32_t count) const;

  uint64_t state() const { return *word_; }
  static bool parityOf(uint64_t state);
  static uint32_t pendingOf(uint64_t state);

private:
  void update(uint64_t state) const;

  uint64_t* word_;
};

/// The address in the cluster's shared memory of a generic or a shared one. Faults for `lane` if
/// it points elsewhere.
uint64_t sharedAddress(const Warp& warp, unsigned lane, ptx::Space space, uint64_t address);

} // namespace vgpu::vm
