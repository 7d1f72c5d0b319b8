// The lane loop of the functions in vm/numerics/approximations.h that read a table.
//
// A compiler turns a look-up into one load for each lane, and may give up on the loop around it.
// So a warp takes three passes, and with AVX-512 the middle one is a few permutations.
#pragma once

#include "vm/numerics/interpolator.h"
#include "vm/warp.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace vgpu::vm {

/// A function for all its arguments. It is called for those that are not ordinary.
using WholeFunction = float (*)(float);

namespace detail {

using WarpWords = std::array<uint32_t, kWarpSize>;

/// A row's two words side by side, so that one load fetches both.
template <const auto& Table>
alignas(64) inline constexpr auto kPairedRows = [] {
  std::array<uint64_t, Table.constants.size()> rows{};
  for (size_t row = 0; row < rows.size(); ++row)
    rows[row] = uint64_t{Table.factors[row]} << 32 | Table.constants[row];
  return rows;
}();

/// Finds each lane's row of the table.
template <Target For, const auto& Table>
void lookUp(const WarpWords& positions, WarpWords& constants, WarpWords& factors) {
  using Rows [[gnu::vector_size(32)]] = uint64_t;
  using Words [[gnu::vector_size(32)]] = uint32_t;
  constexpr const auto& rows = kPairedRows<Table>;
  alignas(64) WarpWords numbers;
#pragma GCC unroll 4
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    numbers[lane] = (positions[lane] >> kOffsetBits) % rows.size();
  // Loading the numbers back is cheaper than picking them out of vectors.
  asm("" : "+m"(numbers));
#pragma GCC unroll 4
  for (unsigned lane = 0; lane < kWarpSize; lane += 8) {
    const uint32_t* row = &numbers[lane];
    const auto first = (Words)Rows{rows[row[0]], rows[row[1]], rows[row[4]], rows[row[5]]};
    const auto second = (Words)Rows{rows[row[2]], rows[row[3]], rows[row[6]], rows[row[7]]};
    *reinterpret_cast<Words*>(&constants[lane]) =
        __builtin_shufflevector(first, second, 0, 2, 8, 10, 4, 6, 12, 14);
    *reinterpret_cast<Words*>(&factors[lane]) =
        __builtin_shufflevector(first, second, 1, 3, 9, 11, 5, 7, 13, 15);
  }
}

#ifdef __x86_64__
template <size_t Rows> [[VGPU_FOR_AVX512]] __m512i permute(const uint32_t* words, __m512i rows) {
  if constexpr (Rows == 32) {
    return _mm512_permutex2var_epi32(_mm512_load_si512(words), rows, _mm512_load_si512(words + 16));
  } else {
    return _mm512_mask_blend_epi32(_mm512_test_epi32_mask(rows, _mm512_set1_epi32(Rows / 2)),
                                   permute<Rows / 2>(words, rows),
                                   permute<Rows / 2>(words + Rows / 2, rows));
  }
}

template <Target For, const auto& Table>
  requires(For == Target::Avx512)
[[VGPU_FOR_AVX512]] void lookUp(const WarpWords& positions, WarpWords& constants,
                                WarpWords& factors) {
  constexpr size_t count = Table.constants.size();
#pragma GCC unroll 2
  for (unsigned lane = 0; lane < kWarpSize; lane += 16) {
    const __m512i rows = _mm512_srli_epi32(_mm512_loadu_si512(&positions[lane]), kOffsetBits);
    _mm512_storeu_si512(&constants[lane], permute<count>(Table.constants.data(), rows));
    _mm512_storeu_si512(&factors[lane], permute<count>(Table.factors.data(), rows));
  }
}
#endif

template <class Function, Target For>
void interpolateWarp(float* out, const float* source, WholeFunction whole) {
  constexpr const auto& table = Function::table;
  // The result may overwrite the source.
  alignas(64) std::array<float, kWarpSize> in;
  alignas(64) WarpWords positions, constants, factors;
  alignas(64) std::array<uint16_t, kWarpSize> squares;
  LaneMask special = 0;
#pragma GCC unroll 4
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    in[lane] = source[lane];
    positions[lane] = Function::position(in[lane]);
    special |= Function::ordinary(in[lane]) ? 0 : kLaneBits[lane];
  }
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    squares[lane] = truncatedSquare(positions[lane]);
  lookUp<For, table>(positions, constants, factors);
#pragma GCC unroll 4
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t offset = positions[lane] & kOffsetMask;
    out[lane] =
        Function::result(in[lane], positions[lane],
                         table.evaluate(constants[lane], factors[lane], offset, squares[lane]));
  }
  if (special != 0) [[unlikely]] {
    for (const unsigned lane : Lanes{special})
      out[lane] = whole(in[lane]);
  }
}

template <class Function, Target For>
void interpolate(std::byte* out, const Stream* a, const Stream* /*b*/, const Stream* /*c*/,
                 WarpMask warps, const void* rest) {
  WholeFunction whole = nullptr;
  std::memcpy(static_cast<void*>(&whole), &static_cast<const LaneRest*>(rest)->mode, sizeof(whole));
  for (const unsigned warp : Warps{warps})
    interpolateWarp<Function, For>(reinterpret_cast<float*>(out) + warp * kWarpSize,
                                   reinterpret_cast<const float*>(a->warp(warp)), whole);
}

template <class Function, Target For>
using InterpolationLoops = decltype(copiesOf<interpolate<Function, For>>(LaneLoop{}));

} // namespace detail

/// Its mode is a WholeFunction.
template <class Function>
inline constexpr LaneKernel interpolated{
    .loops = {detail::InterpolationLoops<Function, Target::Portable>::plain,
              detail::InterpolationLoops<Function, Target::Avx2>::avx2,
              detail::InterpolationLoops<Function, Target::Avx512>::avx512},
    .result = Width::Narrow,
    .signedResult = false,
    .arity = 1,
    .sources = {Width::Narrow},
    .ignoresNanBits = true};

} // namespace vgpu::vm
