// Loads and stores, which differ only in the direction in which a Mover copies.
#pragma once

#include "vm/engine/access.h"

#include <atomic>

namespace vgpu::vm {

/// Moves N elements for each lane of one warp, between memory and N registers.
template <class Element, unsigned N, bool Store> struct Mover {
  using Lane = LaneOf<Element>;
  static constexpr unsigned kSize = N * sizeof(Element);
  static constexpr bool kStore = Store;

  /// For a load these are the results' own rooms, which it writes.
  std::array<Stream, N> streams;
  std::array<Lane*, N> lanes{};

  void enter(unsigned warp) {
    for (unsigned index = 0; index < N; ++index)
      lanes[index] = reinterpret_cast<Lane*>(const_cast<std::byte*>(streams[index].warp(warp)));
  }

  template <class Part> static void move(Lane& lane, std::byte* memory) {
    auto& stored = *reinterpret_cast<Part*>(memory);
    if constexpr (Store)
      stored = static_cast<Part>(lane);
    else
      lane = stored;
  }

  [[gnu::always_inline]] void one(size_t lane, std::byte* memory) const {
#pragma GCC unroll 4
    for (unsigned index = 0; index < N; ++index)
      move<Element>(lanes[index][lane], memory + index * sizeof(Element));
  }

  /// For a store by part of a warp. That is how a lock is released or a flag raised while another
  /// worker's atomics poll it, so the host must not split or repeat it.
  [[gnu::always_inline]] void publish(size_t lane, std::byte* memory) const {
#pragma GCC unroll 4
    for (unsigned index = 0; index < N; ++index)
      std::atomic_ref(reinterpret_cast<Element*>(memory)[index])
          .store(static_cast<Element>(lanes[index][lane]), std::memory_order_relaxed);
  }

  /// `Run` lanes whose addresses are `Stride` apart.
  template <unsigned Run, int Stride>
  [[gnu::always_inline]] void run(size_t first, std::byte* memory) const {
    if constexpr (Stride == 0 && Store) {
      one(first + Run - 1, memory);
    } else if constexpr (Stride == 0) {
      for (unsigned index = 0; index < N; ++index) {
        const Lane value = reinterpret_cast<const Element*>(memory)[index];
#pragma GCC unroll 4
        for (unsigned lane = 0; lane < Run; ++lane)
          lanes[index][first + lane] = value;
      }
    } else {
      VGPU_INDEPENDENT_LANES
#pragma GCC unroll 4
      for (ptrdiff_t lane = 0; lane < Run; ++lane)
        one(first + lane, memory + lane * Stride);
    }
  }

  template <class Word>
  [[gnu::always_inline]] void scattered(std::byte* memory, const Word* offsets) const {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      one(lane, memory + offsets[lane]);
  }

  /// In local memory a thread's words lie a row apart.
  [[gnu::always_inline]] void local(size_t lane, std::byte* memory, size_t row) const {
    for (unsigned index = 0; index < N; ++index)
      if constexpr (sizeof(Element) <= 4) {
        move<Element>(lanes[index][lane], memory + index * row);
      } else {
        auto& low = *reinterpret_cast<uint32_t*>(memory + 2 * index * row);
        auto& high = *reinterpret_cast<uint32_t*>(memory + (2 * index + 1) * row);
        if constexpr (Store) {
          low = static_cast<uint32_t>(lanes[index][lane]);
          high = static_cast<uint32_t>(lanes[index][lane] >> 32);
        } else {
          lanes[index][lane] = Lane{high} << 32 | low;
        }
      }
  }
};

namespace transfer {

/// Follows a plan. A load also fills idle lanes.
template <unsigned Run, int Stride, class Mover>
[[gnu::always_inline]] inline void inRuns(Mover mover, const LaneMask* masks, WarpMask warps,
                                          std::byte* memory, const uint32_t* all) {
  for (const unsigned warp : Warps{warps}) {
    const uint32_t* offsets = all + size_t{warp} * kWarpSize;
    mover.enter(warp);
    if (Mover::kStore && masks[warp] != kAllLanes) {
      for (const unsigned lane : Lanes{masks[warp]})
        mover.publish(lane, memory + offsets[lane]);
    } else if constexpr (Run == 1) {
      mover.scattered(memory, offsets);
    } else {
#pragma GCC unroll 4
      for (unsigned first = 0; first < kWarpSize; first += Run)
        mover.template run<Run, Stride>(first, memory + offsets[first]);
    }
  }
}

/// `Shape::inRuns` for a pattern with this stride.
template <class Shape, unsigned Stride> Plan::Action actionFor(unsigned run, Target target) {
  if (run == 32)
    return compiledFor<Shape::template inRuns<32, Stride>>(target);
  if constexpr (Shape::kCount == 1)
    if (run == 16)
      return compiledFor<Shape::template inRuns<16, Stride>>(target);
  return compiledFor<Shape::template inRuns<8, Stride>>(target);
}

/// Whether each lane's word is `Stride` more than the one before.
template <unsigned Stride, class Word>
[[gnu::always_inline]] inline bool advancesBy(const Word* words) {
  if (words[kWarpSize - 1] - words[0] != (kWarpSize - 1) * Stride)
    return false;
  Word differences = 0;
#pragma GCC unroll 4
  for (Word lane = 0; lane < kWarpSize; ++lane)
    differences |= (words[lane] - lane * Stride) ^ words[0];
  return differences == 0 && words[0] <= words[kWarpSize - 1];
}

/// Moves a whole warp at once if its addresses are regular and valid.
template <class Mover, class Word>
[[gnu::always_inline]] inline bool tryRegular(const Mover& mover, Executor& x, const Window& window,
                                              unsigned warp, uint64_t first, const Word* words) {
  constexpr unsigned kSize = Mover::kSize;
  const uint64_t offset = first - window.begin;
  if (first % kSize != 0)
    return false;
  if (window.kind == Window::Kind::Local) {
    Bundle& bundle = *x.bundle;
    if (offset < kLocalBase || offset >= bundle.localBytes || bundle.localBytes - offset < kSize ||
        !advancesBy<0>(words))
      return false;
    std::byte* const memory = bundle.localAt(offset, warp, 0);
    const size_t row = bundle.localRowBytes();
    VGPU_INDEPENDENT_LANES
    for (size_t lane = 0; lane < kWarpSize; ++lane)
      mover.local(lane, memory + lane * sizeof(uint32_t), row);
    return true;
  }
  if (window.holds(first, kWarpSize * kSize) && advancesBy<kSize>(words))
    mover.template run<kWarpSize, kSize>(0, window.host + window.bias[warp] + offset);
  else if (window.holds(first, kSize) && advancesBy<0>(words))
    mover.template run<kWarpSize, 0>(0, window.host + window.bias[warp] + offset);
  else
    return false;
  return true;
}

template <class Word, class Mover>
[[gnu::always_inline]] inline void byWarp(Mover mover, const Op* op, Executor& x,
                                          const Addresses& addresses) {
  const Window& window = x.windows[op->memo];
  // A load that need not spare idle lanes may fill them.
  const bool anyMask = !Mover::kStore && !x.mustMerge(op);
  for (const unsigned warp : Warps{x.path.warps}) {
    const auto* words = reinterpret_cast<const Word*>(addresses.words.warp(warp));
    const LaneMask lanes = x.path.lanes[warp];
    mover.enter(warp);
    if ((lanes == kAllLanes || anyMask) &&
        tryRegular(mover, x, window, warp, addresses.origin + words[0], words))
      continue;
    forEachAddress<Mover::kSize>(
        op, x, warp, lanes, addresses.origin, words,
        [mover](unsigned lane, std::byte* memory) { mover.one(lane, memory); },
        [&](unsigned lane, uint64_t address) {
          mover.local(lane, x.bundle->localAt(address, warp, lane), x.bundle->localRowBytes());
        });
  }
}

/// For any addresses.
template <class Mover>
[[gnu::always_inline]] inline void byAddress(const Mover& mover, const Op* op, Executor& x) {
  const Addresses addresses(op, x[op->a]);
  if (addresses.wide)
    byWarp<uint64_t>(mover, op, x, addresses);
  else
    byWarp<uint32_t>(mover, op, x, addresses);
}

/// The handler for a transfer's shape, from a class template with a static function `run`.
template <template <class, unsigned> class Shape>
Handler handlerFor(const Transfer& transfer, Target target) {
  if (transfer.bytes == 1)
    return compiledFor<Shape<uint8_t, 1>::run>(target);
  if (transfer.bytes == 2)
    return compiledFor<Shape<uint16_t, 1>::run>(target);
  if (transfer.bytes == 8)
    return transfer.count == 1 ? compiledFor<Shape<uint64_t, 1>::run>(target)
                               : compiledFor<Shape<uint64_t, 2>::run>(target);
  return transfer.count == 1   ? compiledFor<Shape<uint32_t, 1>::run>(target)
         : transfer.count == 2 ? compiledFor<Shape<uint32_t, 2>::run>(target)
                               : compiledFor<Shape<uint32_t, 4>::run>(target);
}

} // namespace transfer
} // namespace vgpu::vm
