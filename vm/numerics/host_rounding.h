#pragma once

#include "vm/emitter.h"

#ifdef __x86_64__
#include <pmmintrin.h>
#else
#include <cfenv>
#endif

namespace vgpu::vm {

/// While it lives, this thread's floating point rounds as given and never traps. It keeps
/// subnormals, unless `flush` asks for what `.ftz` does; only x86-64 is ever asked for that.
class HostRounding {
public:
  HostRounding(const HostRounding&) = delete;
  HostRounding& operator=(const HostRounding&) = delete;

#ifdef __x86_64__
  // <cfenv> would also save and load the x87 unit's state, which takes far longer than a step.
  explicit HostRounding(Rounding rounding, bool flush = false) : saved_(_mm_getcsr()) {
    constexpr std::array modes{_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN,
                               _MM_ROUND_UP};
    _mm_setcsr(_MM_MASK_MASK | _MM_EXCEPT_MASK | modes[static_cast<size_t>(rounding)] |
               (flush ? _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON : 0));
  }
  ~HostRounding() { _mm_setcsr(saved_); }

private:
  unsigned saved_;
#else
  explicit HostRounding(Rounding rounding, bool /*flush*/ = false) {
    constexpr std::array modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
    std::fesetround(modes[static_cast<size_t>(rounding)]);
  }
  ~HostRounding() { std::fesetenv(&saved_); }

private:
  std::fenv_t saved_{};
#endif
};

} // namespace vgpu::vm
