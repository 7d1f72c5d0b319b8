// Judges a buffer against the one that was expected.
#pragma once

#include "runtime/launch_file/array.h"

#include <optional>

namespace vgpu::launch {

class JsonNode;

struct Tolerance {
  double relative = 0, absolute = 0;

  /// From the keys "rtol" and "atol", if either is there.
  static std::optional<Tolerance> in(const JsonNode& node);

  /// As numpy.isclose, with NaN equal to NaN.
  bool allows(double got, double want) const;
};

/// Says how many elements differ and shows the first of them, or is empty if none do. Without a
/// tolerance the bits must be equal. Both arrays have one type.
std::string describeDifference(const std::string& name, ArrayView got, ArrayView want,
                               const std::optional<Tolerance>& tolerance);

} // namespace vgpu::launch
