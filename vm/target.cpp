#include "vm/target.h"

#include <array>

namespace vgpu::vm {

std::string_view nameOf(Target target) {
  constexpr std::array<std::string_view, kTargetCount> names{"portable", "avx2", "avx512"};
  return names.at(static_cast<size_t>(target));
}

std::vector<Target> supportedTargets() {
  std::vector<Target> targets{Target::Portable};
#ifdef __x86_64__
  if (__builtin_cpu_supports("x86-64-v3"))
    targets.push_back(Target::Avx2);
  if (__builtin_cpu_supports("x86-64-v4"))
    targets.push_back(Target::Avx512);
#endif
  return targets;
}

} // namespace vgpu::vm
