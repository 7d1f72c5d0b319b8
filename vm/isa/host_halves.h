// A lane loop for pairs of f16 that has the host convert them, which compilers do not vectorise.
#pragma once

#include "vm/warp.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace vgpu::vm {
namespace detail {

#ifdef __x86_64__
template <auto OnFloats, size_t... Index>
[[gnu::flatten, VGPU_FOR_AVX2]] void overHalves(std::byte* out, const Stream* a, const Stream* b,
                                                const Stream* c, WarpMask warps, const void*) {
  constexpr unsigned kCount = 2 * kWarpSize, kVector = 8;
  const std::array in{a, b, c};
  for (const unsigned warp : Warps{warps}) {
    alignas(32) float sources[sizeof...(Index)][kCount], results[kCount];
    for (unsigned index = 0; index < sizeof...(Index); ++index) {
      const auto* halves = reinterpret_cast<const __m128i*>(in[index]->warp(warp));
#pragma GCC unroll 8
      for (unsigned first = 0; first < kCount; first += kVector)
        _mm256_store_ps(&sources[index][first], _mm256_cvtph_ps(_mm_loadu_si128(halves++)));
    }
#pragma GCC unroll 8
    for (unsigned half = 0; half < kCount; ++half)
      results[half] = OnFloats(sources[Index][half]...);
    auto* halves = reinterpret_cast<__m128i*>(out + warp * warpBytes(Width::Narrow));
#pragma GCC unroll 8
    for (unsigned first = 0; first < kCount; first += kVector)
      _mm_storeu_si128(halves++,
                       _mm256_cvtps_ph(_mm256_load_ps(&results[first]), _MM_FROUND_TO_NEAREST_INT));
  }
}
#endif

} // namespace detail

/// `OnPairs` is the lane function. `OnFloats` gives an f32 that rounds to the same f16.
template <auto OnPairs, auto OnFloats>
inline constexpr LaneKernel widenedByHost = [] {
  LaneKernel kernel = scalar<OnPairs>;
#ifdef __x86_64__
  if constexpr (scalar<OnPairs>.arity == 2)
    kernel.loops[1] = kernel.loops[2] = detail::overHalves<OnFloats, 0, 1>;
  else
    kernel.loops[1] = kernel.loops[2] = detail::overHalves<OnFloats, 0, 1, 2>;
#endif
  return kernel;
}();

} // namespace vgpu::vm
