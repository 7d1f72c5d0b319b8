// A chain of lane steps, as the engine runs it. vm/chained.h has the idea.
#pragma once

#include "vm/chained.h"
#include "vm/engine/code.h"

namespace vgpu::vm {

struct Chain {
  /// A link, before it is known which of the chain's sources are uniform.
  struct Part {
    const ChainLinks* links;
    unsigned arity = 0;
    Origins origins{};                ///< Never uniform.
    std::array<uint32_t, 3> places{}; ///< In the register file.
    std::array<int, 3> sources{};     ///< Among the chain's, or -1 for an earlier part's result.
    std::optional<uint32_t> result;
  };

  std::vector<Part> parts;
  std::vector<uint32_t> sources, results; ///< The registers that it reads and writes.
  /// The op after the chain stores its last result. If the chain does that, it may need no room.
  bool feedsStore = false, storeIsLastUse = false;
  unsigned tileWarps = 0;
  WarpMask tileStarts = 0;
};

/// A chain's links for one bundle.
struct ChainMemo {
  uint64_t uniform = 0;  ///< A bit for each source that was uniform when the links were made.
  uint64_t streamed = 0; ///< Those that a link reads as a Stream.
  bool stores = false;   ///< The last link writes to `destination`.
  Stream destination;
  std::vector<Link> links;
};

} // namespace vgpu::vm
