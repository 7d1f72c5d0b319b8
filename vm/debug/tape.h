// A record of the steps that cannot simply be run again: calls of the host, such as `printf`, and
// readings of the wall clock.
#pragma once

#include "vm/engine/executor.h"
#include "vm/observer.h"

namespace vgpu::vm {

class Tape final : public Observer {
public:
  static bool wants(const Step& step);

  /// At the tape's end, runs the op through `run` and records what it did. Before the end, does
  /// that again.
  const Op* perform(const Op* op, Executor& x, const std::function<const Op*()>& run);

  size_t position() const { return position_; }
  void seek(size_t position) { position_ = position; }
  /// Whether a call has freed memory since this was last asked. What came before cannot run again.
  bool takeFreed() { return std::exchange(freed_, false); }

  void range(const RangeEvent& event) override;

private:
  /// Bytes that a function of the host wrote.
  struct Patch {
    unsigned warp, lane;
    Place place;
    std::vector<std::byte> bytes;
  };

  void record(const Op* op, const Executor& x);
  void play(const Op* op, Executor& x);

  /// For each warp of each op: a count, then the result of each lane or, if it is 1, of all.
  std::vector<uint64_t> results_;
  std::map<size_t, std::vector<Patch>> patches_; // By the position of their op.
  std::vector<Patch> written_;
  size_t position_ = 0;
  bool recording_ = false, freed_ = false;
};

} // namespace vgpu::vm
