// The fuzzers' targets. libFuzzer drives them in the `fuzz` preset, and replay.cpp in the others.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

namespace vgpu::fuzz {

using Random = std::minstd_rand;

struct Target {
  std::string_view name;
  /// Throws vgpu::Error to refuse the input. Any other exception is a fault.
  void (*consume)(std::string_view input);
  bool takesText;

  /// False if the input was refused.
  bool accepts(std::string_view input) const;
};

/// The one that VGPU_FUZZ_TARGET names.
const Target& chosenTarget();

/// Changes whole words and lines, so that the result often still parses.
void mutateText(std::string& text, Random& random);

} // namespace vgpu::fuzz
