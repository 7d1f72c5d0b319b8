// The instruction sets that hot code is compiled for.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace vgpu::vm {

enum class Target : uint8_t { Portable, Avx2, Avx512 };
constexpr unsigned kTargetCount = 3;

/// "portable", "avx2" or "avx512".
std::string_view nameOf(Target target);
/// Those that this processor runs, with the best last.
std::vector<Target> supportedTargets();

} // namespace vgpu::vm

#ifdef __x86_64__
#define VGPU_FOR_AVX2 gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt")
#define VGPU_FOR_AVX512                                                                            \
  gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt,avx512f,avx512vl,avx512dq,avx512bw,avx512cd")
#else
#define VGPU_FOR_AVX2
#define VGPU_FOR_AVX512
#endif

namespace vgpu::vm {
namespace detail {

template <auto Function, class Result, class... Arguments> struct Copies {
  [[gnu::flatten]] static Result plain(Arguments... arguments) { return Function(arguments...); }
  [[gnu::flatten, VGPU_FOR_AVX2]] static Result avx2(Arguments... arguments) {
    return Function(arguments...);
  }
  [[gnu::flatten, VGPU_FOR_AVX512]] static Result avx512(Arguments... arguments) {
    return Function(arguments...);
  }
};

template <auto Function, class Result, class... Arguments>
Copies<Function, Result, Arguments...> copiesOf(Result (*)(Arguments...));

} // namespace detail

/// The function compiled for a target, with all that it calls and that is not `noinline`.
template <auto Function> auto compiledFor(Target target) {
  using Copies = decltype(detail::copiesOf<Function>(Function));
  return target == Target::Avx512 ? Copies::avx512
         : target == Target::Avx2 ? Copies::avx2
                                  : Copies::plain;
}

} // namespace vgpu::vm
