// Which lane a shuffle reads from.
#pragma once

#include "frontend/ir.h"

namespace vgpu::vm {

enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };

inline Shuffle shuffleOf(const ptx::Instruction& instruction) {
  return static_cast<Shuffle>(instruction.which({"up", "down", "bfly", "idx"}).value_or(0));
}

struct ShuffleSource {
  unsigned lane;
  bool inRange; ///< Otherwise the lane reads its own value.
};

/// `steps` and `bounds` are the instruction's operands b and c.
[[gnu::always_inline]] inline ShuffleSource shuffleSource(Shuffle kind, unsigned ownLane,
                                                          uint32_t steps, uint32_t bounds) {
  const auto lane = static_cast<int32_t>(ownLane);
  const int32_t step = steps & 31, segment = bounds >> 8 & 31;
  const int32_t first = lane & segment, limit = first | (bounds & 31 & ~segment);
  const int32_t source = kind == Shuffle::Up          ? lane - step
                         : kind == Shuffle::Down      ? lane + step
                         : kind == Shuffle::Butterfly ? lane ^ step
                                                      : first | (step & ~segment);
  const bool inRange = kind == Shuffle::Up ? source >= limit : source <= limit;
  return {static_cast<unsigned>(inRange ? source : lane), inRange};
}

} // namespace vgpu::vm
