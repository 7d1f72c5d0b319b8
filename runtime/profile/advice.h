// The changes that would make a program faster, each with what the time model says it is worth.
#pragma once

#include "runtime/profile/kernel_profile.h"
#include "runtime/profile/timeline.h"

namespace vgpu::rt {

struct Advice {
  std::string kind; ///< Such as "bank-conflict".
  std::string message;
  double savedSeconds = 0;
  std::string kernel; ///< Empty for the host's code.
  std::string file;
  uint32_t line = 0, ptxLine = 0;
};

std::vector<Advice> adviceFor(const KernelProfile& kernel);
std::vector<Advice> adviceFor(const Timeline& timeline);

} // namespace vgpu::rt
