#include "vm/async/mbarrier.h"

#include "vm/windows.h"

namespace vgpu::vm {
namespace {

/// A count in the state. It is held negated, and wraps around.
struct Counter {
  unsigned shift, bits;

  uint64_t mask() const { return (uint64_t{1} << bits) - 1; }
  uint32_t in(uint64_t state) const { return -(state >> shift) & mask(); }
  uint64_t set(uint64_t state, int64_t count) const {
    return (state & ~(mask() << shift)) | (-count & mask()) << shift;
  }
  uint64_t add(uint64_t state, int64_t count) const { return set(state, in(state) + count); }
};

constexpr Counter kExpected{1, 20}, kBytes{21, 21}, kPending{43, 20};
constexpr uint64_t kParity = uint64_t{1} << 63;

} // namespace

uint64_t sharedAddress(const Warp& warp, unsigned lane, ptx::Space space, uint64_t address) {
  if (space != ptx::Space::Generic)
    return address;
  if (address - kSharedWindow >= kWindowSize)
    warp.fault(lane, FaultKind::OutOfBounds, "the generic address must point into shared memory");
  return address - kSharedWindow;
}

Mbarrier::Mbarrier(Warp& warp, unsigned lane, ptx::Space space, uint64_t address)
    : word_(reinterpret_cast<uint64_t*>(
          warp.access(lane, space == ptx::Space::Generic ? ptx::Space::SharedCluster : space,
                      sharedAddress(warp, lane, space, address), sizeof(uint64_t), sizeof(uint64_t),
                      Access::Update))) {}

void Mbarrier::initialise(uint32_t count) const {
  *word_ = kPending.set(kExpected.set(0, count), count);
}

void Mbarrier::addBytes(int64_t bytes) const { update(kBytes.add(*word_, bytes)); }
void Mbarrier::addPending(int64_t count) const { update(kPending.add(*word_, count)); }
void Mbarrier::drop(uint32_t count) const { *word_ = kExpected.add(*word_, -int64_t{count}); }

bool Mbarrier::parityOf(uint64_t state) { return (state & kParity) != 0; }
uint32_t Mbarrier::pendingOf(uint64_t state) { return kPending.in(state); }

void Mbarrier::update(uint64_t state) const {
  const bool complete = kPending.in(state) == 0 && kBytes.in(state) == 0;
  *word_ = complete ? kPending.set(state ^ kParity, kExpected.in(state)) : state;
}

} // namespace vgpu::vm
