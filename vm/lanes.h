// The lane loop, written once: it turns a function of one thread's values into a kernel over warps.
//
// A lane function takes up to four values and returns one. Its C++ types say how they are held:
// `bool` is a predicate, a type of 8 bytes is a 64-bit lane, and any other is a 32-bit lane, which
// is cut on the way in and extended by its sign on the way out. A first parameter that is a `const`
// reference is the mode: modifiers decoded once, of at most 16 bytes.
//
// It also runs on idle lanes, whatever they hold, so it must be defined for every input.
#pragma once

#include "vm/target.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

// Before a loop in which no lane depends on another, even where the result overwrites a source.
#ifdef __clang__
#define VGPU_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define VGPU_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

namespace vgpu::vm {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kMaxLaneSources = 4;
using LaneMask = uint32_t;
constexpr LaneMask kAllLanes = ~LaneMask{0};

/// A set of the warps that issue together.
using WarpMask = uint64_t;
constexpr unsigned kMaxWarps = 64;

/// How a register's 32 lanes are held: as bits of one word, or as 32 words of either size.
enum class Width : uint8_t { Predicate, Narrow, Wide };

constexpr unsigned warpBytes(Width width) {
  return width == Width::Predicate ? 4 : width == Width::Narrow ? 128 : 256;
}

template <class T>
constexpr Width kWidthOf = std::is_same_v<T, bool> ? Width::Predicate
                           : sizeof(T) == 8        ? Width::Wide
                                                   : Width::Narrow;

/// One operand's lanes. Warps may share them, and they may lie in a kernel's memory.
struct Stream {
  const std::byte* lanes = nullptr;
  const int32_t* offsets = nullptr; ///< In bytes, for each warp.

  const std::byte* warp(unsigned index) const { return lanes + offsets[index]; }
};

struct alignas(8) Mode {
  std::array<std::byte, 16> bytes{};

  Mode() = default;
  template <class T> Mode(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(bytes));
    std::memcpy(bytes.data(), static_cast<const void*>(&value), sizeof(T));
  }
};

/// Runs the warps of a mask, which is not empty. `out` has room for all warps, end to end, and may
/// be the very lanes of a source.
using LaneLoop = void (*)(std::byte* out, const Stream* a, const Stream* b, const Stream* c,
                          WarpMask warps, const void* rest);

/// What a LaneLoop's last argument points to.
struct LaneRest {
  Mode mode;
  const Stream* fourth = nullptr;
};

struct ChainLinks;

struct LaneKernel {
  std::array<LaneLoop, kTargetCount> loops;
  Width result;
  bool signedResult;
  uint8_t arity;
  std::array<Width, kMaxLaneSources> sources;
  // See chained.h for these.
  const ChainLinks& (*links)() = nullptr;
  bool ignoresNanBits = false;
  const LaneKernel* loose = nullptr;
  bool hostFlushes = false; ///< The host must take subnormals for zeros while it runs.
};

namespace detail {

template <size_t Bytes> struct UnsignedOf;
// clang-format off
template <> struct UnsignedOf<1> { using type = uint8_t; };
template <> struct UnsignedOf<2> { using type = uint16_t; };
template <> struct UnsignedOf<4> { using type = uint32_t; };
template <> struct UnsignedOf<8> { using type = uint64_t; };
// clang-format on

} // namespace detail

template <class T> using BitsOf = typename detail::UnsignedOf<sizeof(T)>::type;
template <class T> using LaneOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T> [[gnu::always_inline]] inline T fromLane(LaneOf<T> lane) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(lane));
}

template <class T> [[gnu::always_inline]] inline LaneOf<T> toLane(T value) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<LaneOf<T>>(
        static_cast<std::conditional_t<std::is_signed_v<T>, int64_t, T>>(value));
  else
    return std::bit_cast<BitsOf<T>>(value);
}

namespace detail {

// A table vectorises better than a shift by the lane's number.
alignas(64) inline constexpr auto kLaneBits = [] {
  std::array<LaneMask, kWarpSize> bits{};
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    bits[lane] = 1U << lane;
  return bits;
}();

template <class T> struct Reader {
  Stream stream;
  const LaneOf<T>* lanes = nullptr;
  [[gnu::always_inline]] T operator[](unsigned lane) const { return fromLane<T>(lanes[lane]); }
  [[gnu::always_inline]] void enter(unsigned warp) {
    lanes = reinterpret_cast<const LaneOf<T>*>(stream.warp(warp));
  }
};

template <> struct Reader<bool> {
  Stream stream;
  LaneMask bits = 0;
  [[gnu::always_inline]] bool operator[](unsigned lane) const {
    return (bits & kLaneBits[lane]) != 0;
  }
  [[gnu::always_inline]] void enter(unsigned warp) {
    std::memcpy(&bits, stream.warp(warp), sizeof(bits));
  }
};

template <bool Unroll, class Result, class Function, class... Readers>
[[gnu::always_inline]] inline void overLanes(std::byte* out, const Function& function,
                                             Readers... in) {
  if constexpr (std::is_same_v<Result, bool>) {
    LaneMask bits = 0;
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      bits |= kLaneBits[lane] & -static_cast<LaneMask>(function(in[lane]...));
    std::memcpy(out, &bits, sizeof(bits));
  } else if constexpr (Unroll) {
    VGPU_INDEPENDENT_LANES
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      reinterpret_cast<LaneOf<Result>*>(out)[lane] = toLane(function(in[lane]...));
  } else {
    VGPU_INDEPENDENT_LANES
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      reinterpret_cast<LaneOf<Result>*>(out)[lane] = toLane(function(in[lane]...));
  }
}

template <bool Unroll, class Result, class Function, class... Readers>
[[gnu::always_inline]] inline void overWarps(std::byte* results, WarpMask warps, Function function,
                                             Readers... in) {
  do {
    const size_t warp = __builtin_ctzll(warps);
    (in.enter(warp), ...);
    overLanes<Unroll, Result>(results + warp * warpBytes(kWidthOf<Result>), function, in...);
    warps &= warps - 1;
  } while (warps != 0);
}

struct NoMode {};

template <auto Lane, class ModeType, class... Sources>
[[gnu::always_inline]] inline auto withMode([[maybe_unused]] const Mode& bytes) {
  if constexpr (std::is_same_v<ModeType, NoMode>) {
    return [](Sources... values) { return Lane(values...); };
  } else {
    ModeType mode;
    std::memcpy(static_cast<void*>(&mode), bytes.bytes.data(), sizeof(mode));
    return [mode](Sources... values) { return Lane(mode, values...); };
  }
}

template <auto Lane, class ModeType, class Result, class... Sources> struct Loops {
  static_assert(sizeof...(Sources) <= kMaxLaneSources);

  template <bool Unroll, size_t... Index>
  [[gnu::always_inline]] static void run(std::byte* out, const Stream* a, const Stream* b,
                                         const Stream* c, WarpMask warps, const void* more,
                                         std::index_sequence<Index...>) {
    const auto& rest = *static_cast<const LaneRest*>(more);
    [[maybe_unused]] const std::array in{a, b, c, rest.fourth};
    overWarps<Unroll, Result>(out, warps, withMode<Lane, ModeType, Sources...>(rest.mode),
                              Reader<Sources>{*in[Index]}...);
  }

  // clang-format off
#define VGPU_LANE_LOOP(name, unroll)                                                               \
  static void name(std::byte* out, const Stream* a, const Stream* b, const Stream* c,              \
                   WarpMask warps, const void* rest) {                                             \
    run<unroll>(out, a, b, c, warps, rest, std::index_sequence_for<Sources...>{});                 \
  }
  VGPU_LANE_LOOP(plain, false)
  [[gnu::flatten, VGPU_FOR_AVX2]] VGPU_LANE_LOOP(avx2, true)
  [[gnu::flatten, VGPU_FOR_AVX512]] VGPU_LANE_LOOP(avx512, true)
#undef VGPU_LANE_LOOP

  static constexpr LaneKernel kernel(std::array<LaneLoop, kTargetCount> loops) {
    return {loops, kWidthOf<Result>, std::is_integral_v<Result> && std::is_signed_v<Result>,
            sizeof...(Sources), {kWidthOf<Sources>...}};
  }
  // clang-format on
};

template <auto Lane, class Result, class... Sources>
  requires(!(std::is_reference_v<Sources> || ...))
Loops<Lane, NoMode, Result, Sources...> loopsFor(Result (*)(Sources...));
template <auto Lane, class Result, class ModeType, class... Sources>
Loops<Lane, ModeType, Result, Sources...> loopsFor(Result (*)(const ModeType&, Sources...));
template <auto Lane> using LoopsFor = decltype(loopsFor<Lane>(Lane));

} // namespace detail

/// For the long tail: one loop serves every target.
template <auto Lane>
inline constexpr LaneKernel scalar = detail::LoopsFor<Lane>::kernel(
    {detail::LoopsFor<Lane>::plain, detail::LoopsFor<Lane>::plain, detail::LoopsFor<Lane>::plain});

/// For hot forms: the loop is compiled for each target. The function should be free of branches.
template <auto Lane>
inline constexpr LaneKernel vectorised = detail::LoopsFor<Lane>::kernel(
    {detail::LoopsFor<Lane>::plain, detail::LoopsFor<Lane>::avx2, detail::LoopsFor<Lane>::avx512});

} // namespace vgpu::vm
