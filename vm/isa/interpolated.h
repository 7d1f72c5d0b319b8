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

/// Sets each lane of `found` to the word of the column that its position names.
template <Target For, size_t Rows>
void lookUp(const std::array<uint32_t, Rows>& column, const WarpWords& positions,
            WarpWords& found) {
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    found[lane] = column[(positions[lane] >> kOffsetBits) % Rows];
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

template <Target For, size_t Rows>
  requires(For == Target::Avx512)
[[VGPU_FOR_AVX512]] void lookUp(const std::array<uint32_t, Rows>& column,
                                const WarpWords& positions, WarpWords& found) {
#pragma GCC unroll 2
  for (unsigned lane = 0; lane < kWarpSize; lane += 16) {
    const __m512i rows = _mm512_srli_epi32(_mm512_loadu_si512(&positions[lane]), kOffsetBits);
    _mm512_storeu_si512(&found[lane], permute<Rows>(column.data(), rows));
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
  lookUp<For>(table.constants, positions, constants);
  lookUp<For>(table.factors, positions, factors);
#pragma GCC unroll 4
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t offset = positions[lane] & kOffsetMask;
    out[lane] = Function::result(
        in[lane], table.evaluate(constants[lane], factors[lane], offset, squares[lane]));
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
    .sources = {Width::Narrow}};

} // namespace vgpu::vm
