// The hottest lane functions are also compiled as the links of a chain.
//
// A lane loop reads its operands from the cache and writes its result there, which takes longer
// than the arithmetic. A chain runs several steps for a tile of warps before it moves to the next
// tile. Each link jumps to the next with its result still in eight vector registers.
#pragma once

#include "vm/lanes.h"

namespace vgpu::vm {

/// Where a link finds a source.
enum class From : uint8_t {
  Held,    ///< It is the result of the link before.
  Memory,  ///< A Stream.
  Uniform, ///< One word for all lanes.
};
using Origins = std::array<From, 3>;

constexpr unsigned numberOf(const Origins& origins) {
  return static_cast<unsigned>(origins[0]) + 3 * static_cast<unsigned>(origins[1]) +
         9 * static_cast<unsigned>(origins[2]);
}

struct Link {
  void (*run)() = nullptr; ///< Of the type Tile::Run, for the chain's target.
  std::array<const void*, 3> sources{};
  std::byte* room = nullptr; ///< For the result, if anything but the next link needs it.
};

struct ChainLinks {
  /// For AVX2 and AVX-512, by the number of the sources' origins. Those of no use are null.
  std::array<std::array<void (*)(), 27>, 2> variants;
  /// That of the widest operand, and of the result. All links of a chain agree on it.
  Width width;
  /// The first two sources may change places, and only one of their orders has variants.
  bool commutes;
};

/// Whether a chain of one width can pass on a value of another.
constexpr bool canHold(Width chain, Width value) {
  return value == chain || (chain == Width::Narrow && value == Width::Predicate);
}

template <unsigned VectorBytes> struct Tile {
  static constexpr unsigned kVectors = 8;
  using Vector [[gnu::vector_size(VectorBytes)]] = uint32_t;
  using Run = void (*)(const Link*, size_t firstWarp, Vector, Vector, Vector, Vector, Vector,
                       Vector, Vector, Vector);

  static constexpr unsigned warps(Width width) { return kVectors * VectorBytes / warpBytes(width); }
};

/// A register has room for whole tiles of any target.
constexpr unsigned kMostTileWarps = Tile<64>::warps(Width::Narrow);

namespace detail {

template <class T> struct UniformReader {
  T value;
  [[gnu::always_inline]] T operator[](unsigned) const { return value; }
};

/// A predicate is held as a narrow lane of all ones or all zeros.
struct HeldPredicate {
  const uint32_t* lanes;
  [[gnu::always_inline]] bool operator[](unsigned lane) const {
    return static_cast<int32_t>(lanes[lane]) < 0;
  }
};

template <class T, From Origin>
[[gnu::always_inline]] inline auto readerOf(const void* source, const std::byte* held,
                                            size_t warp) {
  if constexpr (Origin == From::Uniform) {
    return UniformReader<T>{fromLane<T>(*static_cast<const LaneOf<T>*>(source))};
  } else if constexpr (Origin == From::Held && std::is_same_v<T, bool>) {
    return HeldPredicate{reinterpret_cast<const uint32_t*>(held)};
  } else {
    const auto* stream = static_cast<const Stream*>(source);
    const std::byte* lanes = Origin == From::Held ? held : stream->lanes + stream->offsets[warp];
    if constexpr (std::is_same_v<T, bool>)
      return Reader<bool>{{}, *reinterpret_cast<const LaneMask*>(lanes)};
    else
      return Reader<T>{{}, reinterpret_cast<const LaneOf<T>*>(lanes)};
  }
}

template <class Loop, bool Commutes> struct Links;

template <auto Lane, bool Commutes, class Result, class... Sources>
struct Links<Loops<Lane, NoMode, Result, Sources...>, Commutes> {
  static constexpr Width kWidth =
      ((sizeof(Sources) == 8) || ... || (sizeof(Result) == 8)) ? Width::Wide : Width::Narrow;

  template <unsigned Bytes, Origins Origin, size_t... Index>
  [[gnu::always_inline]] static void runTile(const Link& link, size_t first,
                                             typename Tile<Bytes>::Vector* tile,
                                             std::index_sequence<Index...>) {
    constexpr bool predicate = std::is_same_v<Result, bool>;
    static_assert(canHold(kWidth, kWidthOf<Result>));
    const auto function = [](Sources... values) {
      if constexpr (predicate)
        return -static_cast<uint32_t>(Lane(values...));
      else
        return Lane(values...);
    };
    constexpr size_t warps = Tile<Bytes>::warps(kWidth);
    auto* held = reinterpret_cast<std::byte*>(tile);
#pragma GCC unroll 4
    for (size_t warp = 0; warp < warps; ++warp) {
      std::byte* own = held + warp * warpBytes(kWidth);
      overLanes<true, std::conditional_t<predicate, uint32_t, Result>>(
          own, function,
          readerOf<Sources, Origin[Index]>(link.sources[Index], own, first + warp)...);
    }
    if (!link.room)
      return;
    std::byte* room = link.room + first * warpBytes(kWidthOf<Result>);
    if constexpr (predicate) {
#pragma GCC unroll 4
      for (size_t warp = 0; warp < warps; ++warp)
        overLanes<true, bool>(
            room + warp * sizeof(LaneMask), [](bool value) { return value; },
            readerOf<bool, From::Held>(nullptr, held + warp * warpBytes(kWidth), 0));
    } else {
#pragma GCC unroll 8
      for (unsigned index = 0; index < Tile<Bytes>::kVectors; ++index)
        reinterpret_cast<typename Tile<Bytes>::Vector*>(room)[index] = tile[index];
    }
  }

  // clang-format off
#define VGPU_LINK(name, target, bytes)                                                             \
  template <Origins Origin, class V = Tile<bytes>::Vector>                                         \
  [[gnu::flatten, target]] static void name(const Link* link, size_t first, V v0, V v1, V v2,      \
                                            V v3, V v4, V v5, V v6, V v7) {                        \
    V tile[] = {v0, v1, v2, v3, v4, v5, v6, v7};                                                   \
    runTile<bytes, Origin>(*link, first, tile, std::index_sequence_for<Sources...>{});             \
    reinterpret_cast<Tile<bytes>::Run>(link[1].run)(link + 1, first, tile[0], tile[1], tile[2],    \
                                                    tile[3], tile[4], tile[5], tile[6], tile[7]);  \
  }
  VGPU_LINK(avx2, VGPU_FOR_AVX2, 32)
  VGPU_LINK(avx512, VGPU_FOR_AVX512, 64)
#undef VGPU_LINK

  // A source that the function lacks counts as held.
  static constexpr bool isOfUse(const Origins& origins) {
    // clang-format on
    constexpr std::array<Width, 3> widths{kWidthOf<Sources>...};
    bool varies = false;
    for (size_t index = 0; index < origins.size(); ++index) {
      const From origin = origins[index];
      if (index >= sizeof...(Sources)
              ? origin != From::Held
              : (origin == From::Held && !canHold(kWidth, widths[index])) ||
                    (origin == From::Uniform && widths[index] == Width::Predicate))
        return false;
      varies = varies || (index < sizeof...(Sources) && origin != From::Uniform);
    }
    return varies && (!Commutes || origins[0] <= origins[1]);
  }

  template <unsigned Number> static void fill(ChainLinks& links) {
    constexpr Origins origins{From(Number % 3), From(Number / 3 % 3), From(Number / 9)};
    if constexpr (isOfUse(origins)) {
      links.variants[0][Number] = reinterpret_cast<void (*)()>(&avx2<origins>);
      links.variants[1][Number] = reinterpret_cast<void (*)()>(&avx512<origins>);
    }
    if constexpr (Number > 0)
      fill<Number - 1>(links);
  }

  static const ChainLinks& all() {
    static const ChainLinks links = [] {
      ChainLinks made{{}, kWidth, Commutes};
      fill<26>(made);
      return made;
    }();
    return links;
  }
};

} // namespace detail

constexpr bool kCommutes = true;

/// A vectorised kernel, without a mode, that can also be a link. It takes ten times as long to
/// compile, so it is for the few that most kernels spend their time in.
template <auto Lane, bool Commutes = false>
inline constexpr LaneKernel chained = [] {
  LaneKernel kernel = vectorised<Lane>;
#if defined(__x86_64__) && !defined(VGPU_WITHOUT_CHAINS)
  kernel.links = detail::Links<detail::LoopsFor<Lane>, Commutes>::all;
#endif
  return kernel;
}();

/// For a kernel whose result does not depend on which NaN an operand is. `loose` is the same f32
/// function, but may return any NaN: it stands in where nothing can tell, and in chains.
constexpr LaneKernel ignoringNanBits(LaneKernel kernel, const LaneKernel* loose = nullptr) {
  kernel.ignoresNanBits = true;
  kernel.loose = loose;
  return kernel;
}

/// The kernel that stands for this one in a chain.
inline const LaneKernel* asLinked(const LaneKernel* kernel) {
  return kernel->loose ? kernel->loose : kernel;
}

/// Null if the kernel cannot be a link.
inline const ChainLinks* linksOf(const LaneKernel& kernel) {
  const auto links = asLinked(&kernel)->links;
  return links ? &links() : nullptr;
}

} // namespace vgpu::vm
