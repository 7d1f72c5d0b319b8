// Follows bits that were never written through registers and memory.
//
// They may be loaded, copied and dropped: structs have padding, and Triton computes on lanes that
// it masks later. It is a problem when they decide a branch or an address, are printed, or leave
// the block in a value that was computed from them.
#pragma once

#include "vm/check/touch.h"

namespace vgpu::vm::check {

/// Which bits of a value are undefined, and why.
struct Taint {
  static constexpr uint8_t kComputed = 0x80;

  uint64_t bits = 0;
  /// The number of the Sources entry that they came from, and perhaps kComputed. In memory that
  /// nobody has written it is 0.
  uint8_t cause = 0;

  void add(Taint other) {
    if (other.bits != 0 && (bits == 0 || other.cause >= kComputed))
      cause = other.cause;
    bits |= other.bits;
  }
};

/// For shared memory, or for one thread's local memory.
class ByteTaints {
public:
  /// Further bytes are unwritten.
  void grow(uint64_t size);
  void clear();

  bool any() const { return tainted_ != 0; }
  /// Of at most 8 bytes.
  Taint get(uint64_t offset, unsigned size) const;
  void set(uint64_t offset, unsigned size, Taint taint);
  void markWritten(uint64_t offset, uint64_t size);
  bool touches(uint64_t offset, uint64_t size) const;

private:
  std::vector<uint8_t> bits_, causes_;
  uint64_t tainted_ = 0; // Bytes.
};

/// The instructions at which undefined bits first entered a register, each with its first thread.
class Sources {
public:
  struct Source {
    std::string_view kind;
    Witness witness;
    Spot spot;
  };

  /// Returns 0 once there are too many to tell apart.
  uint8_t causeFor(const Site& site, const std::function<Source()>& describe);
  const Source& operator[](uint8_t cause) const {
    return sources_[(cause & ~Taint::kComputed) - 1];
  }

private:
  std::vector<const Site*> sites_;
  std::vector<Source> sources_;
};

/// One block's registers and local memory. Every call comes before its step runs.
class BlockTaints {
public:
  BlockTaints(Scene& scene, Sources& sources, unsigned warps)
      : scene_(scene), sources_(sources), warps_(warps) {}

  /// Until this is so, only accesses and shuffles matter.
  bool active() const { return !registers_.empty(); }

  /// Any step but a warp step. For an access, `access` follows.
  void step(const Dispatch& dispatch, const Site& site);
  void access(const Touch& touch);
  void warpStep(const WarpEvent& event, const Site& site);

private:
  struct WarpTaints {
    LaneMask lanes = 0;
    std::unique_ptr<std::array<Taint, kWarpSize>> values;
  };

  LaneMask tainted(Value slot, unsigned warp) const {
    return active() ? registers_[slot.id * warps_ + warp].lanes : 0;
  }
  Taint get(Value slot, unsigned warp, unsigned lane) const;
  void set(Value slot, unsigned warp, unsigned lane, Taint taint);
  void clear(const Values& slots, unsigned warp, LaneMask lanes);

  void compute(const Dispatch& dispatch, const Site& site, unsigned seat, LaneMask lanes);
  void requireDefined(const Dispatch& dispatch, Value slot, unsigned seat, LaneMask lanes,
                      const char* use);
  void shuffle(const WarpEvent& event, const Site& site);
  void vote(const WarpEvent& event, const Site& site);

  ByteTaints* memoryOf(const Touch& touch, unsigned lane);
  Taint read(const Touch& touch, unsigned lane, unsigned element, unsigned size);
  void load(const Touch& touch);
  void store(const Touch& touch);
  void update(const Touch& touch);
  void markWritten(const Touch& touch);
  void report(const Dispatch& dispatch, unsigned seat, unsigned lane, Taint taint, const char* use);

  Scene& scene_;
  Sources& sources_;
  unsigned warps_;
  std::vector<WarpTaints> registers_; // By slot, then warp.
  std::vector<ByteTaints> local_;     // By thread.
};

} // namespace vgpu::vm::check
