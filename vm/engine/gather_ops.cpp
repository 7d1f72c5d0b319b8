// Does up to four loads at irregular addresses in one go: it checks all lanes with vector code, and
// then visits each lane's memory once. Whatever is unusual it leaves to the ops that it stands for.
#include "vm/engine/transfer.h"

namespace vgpu::vm {
namespace {

constexpr size_t kMostLanes = size_t{kMaxWarps} * kWarpSize;

/// For each byte, the numbers of its set bits.
alignas(64) constexpr auto kSetBits = [] {
  std::array<std::array<uint16_t, 8>, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte)
    for (unsigned bit = 0, count = 0; bit < 8; ++bit)
      if ((byte >> bit & 1) != 0)
        table[byte][count++] = bit;
  return table;
}();

/// Appends a warp's lanes to a list, with no branch that depends on them.
uint16_t* listLanes(uint16_t* end, unsigned warp, LaneMask lanes) {
#pragma GCC unroll 4
  for (unsigned first = 0; first < kWarpSize; first += 8) {
    const unsigned byte = lanes >> first & 0xFF;
    VGPU_INDEPENDENT_LANES
    for (unsigned index = 0; index < 8; ++index)
      end[index] = kSetBits[byte][index] + warp * kWarpSize + first;
    end += std::popcount(byte);
  }
  return end;
}

/// A lane's offset is (word - least) * scale, and is valid if word - least is at most `span`.
struct Indexing {
  Stream words;
  uint64_t least = 0, span = 0;
  uint32_t scale = 1;
};

/// Idle lanes get the offset 0.
template <class Word, unsigned Size>
bool findOffsets(const Path& path, const Indexing& indexing, uint32_t* offsets) {
  const auto least = static_cast<Word>(indexing.least);
  const auto span = static_cast<uint32_t>(indexing.span);
  const uint32_t scale = indexing.scale;
  for (const unsigned warp : Warps{path.warps}) {
    const auto* words = reinterpret_cast<const Word*>(indexing.words.warp(warp));
    const LaneMask lanes = path.lanes[warp];
    uint32_t wrong = 0;
    VGPU_INDEPENDENT_LANES
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t active = (lanes & detail::kLaneBits[lane]) != 0 ? UINT32_MAX : 0;
      const uint64_t distance = static_cast<Word>(words[lane] - least);
      const uint32_t low = static_cast<uint32_t>(distance) & active;
      const uint32_t offset = sizeof(Word) == 8 ? low : low * scale;
      wrong |= (std::max(low, span) ^ span) | (offset & (Size - 1)) |
               (static_cast<uint32_t>(distance >> 32) & active);
      offsets[warp * kWarpSize + lane] = offset;
    }
    if (wrong != 0)
      return false;
  }
  return true;
}

/// Whether the first warp's lanes seem to share one address, which single loads do better.
template <class Word> bool looksUniform(const Path& path, const Indexing& indexing) {
  const auto* words = reinterpret_cast<const Word*>(indexing.words.warp(*Warps{path.warps}));
  return words[0] == words[1] && words[0] == words[kWarpSize - 1];
}

template <class Element, unsigned N> struct Gather {
  using Lane = LaneOf<Element>;
  static constexpr unsigned kSize = sizeof(Element);

  /// Where each load finds offset 0, and where it writes lane 0.
  std::array<const std::byte*, N> memory{};
  std::array<Lane*, N> results{};

  /// Finds which words stay inside the window in every load. False if none do.
  bool fit(Indexing& indexing, const Window& window, const Op* loads, uint64_t origin,
           bool isSigned, bool wide) {
    int64_t lowest = loads[0].offset;
    int64_t highest = lowest;
    for (unsigned index = 1; index < N; ++index) {
      lowest = std::min(lowest, loads[index].offset);
      highest = std::max(highest, loads[index].offset);
    }
    const uint64_t bytes = highest - lowest + kSize;
    if (window.size < bytes || window.size > INT32_MAX || window.bias != kSameForAll.data())
      return false;
    // The word 0 leads to this offset in the window.
    const auto zero = static_cast<int64_t>(origin + lowest - window.begin);
    const auto last = static_cast<int64_t>(window.size - bytes);
    int64_t start = 0;
    if (wide) {
      indexing.least = -static_cast<uint64_t>(zero);
      indexing.span = last;
    } else {
      if (zero != static_cast<int32_t>(zero))
        return false;
      const int64_t scale = indexing.scale;
      const int64_t least = zero <= 0 ? (scale - 1 - zero) / scale : isSigned ? -(zero / scale) : 0;
      start = zero + least * scale;
      if (start > last)
        return false;
      indexing.least = least;
      indexing.span = std::min<int64_t>((last - start) / scale, INT32_MAX - least);
      if (least > INT32_MAX)
        return false;
    }
    for (unsigned index = 0; index < N; ++index)
      memory[index] = window.host + start + (loads[index].offset - lowest);
    return (window.begin + start) % kSize == 0;
  }

  [[gnu::always_inline]] void load(size_t lane, uint32_t offset) const {
#pragma GCC unroll 4
    for (unsigned index = 0; index < N; ++index)
      results[index][lane] = *reinterpret_cast<const Element*>(memory[index] + offset);
  }

  /// Whether the loads, in their order, are of the N fields of a struct.
  bool takesWholeStructs() const {
    for (unsigned index = 1; index < N; ++index)
      if (memory[index] != memory[0] + index * kSize)
        return false;
    return N > 1;
  }

  [[gnu::always_inline]] void loadStructs(size_t first, uint32_t offset) const {
    Mover<Element, N, false> mover{{}, results};
    mover.template run<kWarpSize, N * kSize>(first, const_cast<std::byte*>(memory[0] + offset));
  }

  [[gnu::always_inline]] void loadRow(size_t first, uint32_t offset) const {
    for (unsigned index = 0; index < N; ++index) {
      const auto* row = reinterpret_cast<const Element*>(memory[index] + offset);
      VGPU_INDEPENDENT_LANES
#pragma GCC unroll 4
      for (size_t lane = 0; lane < kWarpSize; ++lane)
        results[index][first + lane] = row[lane];
    }
  }

  /// With `mayFill`, idle lanes are of no concern.
  void loadAll(const Path& path, const uint32_t* offsets, bool mayFill) const {
    std::array<uint16_t, kMostLanes + 8> list; // NOLINT(*-member-init)
    uint16_t* end = list.data();
    const Gather copy = *this;
    const bool structs = takesWholeStructs();
    for (const unsigned warp : Warps{path.warps}) {
      const LaneMask lanes = path.lanes[warp];
      const size_t first = size_t{warp} * kWarpSize;
      if (lanes == kAllLanes && transfer::advancesBy<kSize>(offsets + first)) {
        copy.loadRow(first, offsets[first]);
        continue;
      }
      if (structs && lanes == kAllLanes && transfer::advancesBy<N * kSize>(offsets + first)) {
        copy.loadStructs(first, offsets[first]);
        continue;
      }
      if (std::popcount(lanes) < (mayFill ? 30 : 32)) {
        end = listLanes(end, warp, lanes);
        continue;
      }
#pragma GCC unroll 8
      for (size_t lane = 0; lane < kWarpSize; ++lane)
        copy.load(first + lane, offsets[first + lane]);
    }
#pragma GCC unroll 2
    for (const uint16_t* lane = list.data(); lane != end; ++lane)
      copy.load(*lane, offsets[*lane]);
  }

  static const Op* run(const Op* op, Executor& x) {
    const Register& address = x[op->a];
    if (address.pattern && address.pattern->run > 1 &&
        (address.pattern->stride == 0 || address.pattern->stride == kSize))
      return op + 1;
    const Step& step = *op->step;
    const Op* loads = op + 1 + step.covered - N;
    const bool indexed = step.covered > N;
    if (indexed && (address.pattern || !x[op->b].uniform()))
      return op + 1;

    const Addresses addresses(op, address);
    Indexing indexing{.words = addresses.words,
                      .scale = indexed ? static_cast<uint32_t>(op->offset) : 1};
    const bool isSigned = step.options.algebra == Algebra::MultiplyWideSigned ||
                          step.options.algebra == Algebra::ExtendSigned;
    if (addresses.wide ? looksUniform<uint64_t>(x.path, indexing)
                       : looksUniform<uint32_t>(x.path, indexing))
      return op + 1;
    Gather gather;
    if (!gather.fit(indexing, x.windows[loads->memo], loads,
                    indexed ? x[op->b].base : addresses.origin, isSigned, addresses.wide))
      return op + 1;
    alignas(64) std::array<uint32_t, kMostLanes> offsets; // NOLINT(*-member-init)
    if (!(addresses.wide ? findOffsets<uint64_t, kSize>(x.path, indexing, offsets.data())
                         : findOffsets<uint32_t, kSize>(x.path, indexing, offsets.data())))
      return op + 1;

    bool mayFill = true;
    for (unsigned index = 0; index < N; ++index) {
      Register& result = x[loads[index].result];
      x.open(&loads[index], result);
      mayFill = mayFill && !x.mustMerge(&loads[index]);
      gather.results[index] = result.ownLanes<Lane>(0);
    }
    gather.loadAll(x.path, offsets.data(), mayFill);
    return loads + N;
  }
};

template <class Element> Handler handlerFor(unsigned count, Target target) {
  return count == 1   ? compiledFor<Gather<Element, 1>::run>(target)
         : count == 2 ? compiledFor<Gather<Element, 2>::run>(target)
         : count == 3 ? compiledFor<Gather<Element, 3>::run>(target)
                      : compiledFor<Gather<Element, 4>::run>(target);
}

} // namespace

Handler gatherHandler(const Transfer& transfer, Target target) {
  return transfer.bytes == 1   ? handlerFor<uint8_t>(transfer.count, target)
         : transfer.bytes == 2 ? handlerFor<uint16_t>(transfer.count, target)
         : transfer.bytes == 4 ? handlerFor<uint32_t>(transfer.count, target)
                               : handlerFor<uint64_t>(transfer.count, target);
}

} // namespace vgpu::vm
