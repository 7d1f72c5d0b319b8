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
