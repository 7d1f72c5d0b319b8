#include "runtime/launch_file/compare.h"

#include "runtime/launch_file/json.h"

#include <algorithm>
#include <cmath>

namespace vgpu::launch {
namespace {

constexpr size_t kElementsShown = 5;

/// How many steps from one float to the next lie between the two. A NaN has no such distance.
std::optional<uint64_t> ulpsBetween(ElementType type, uint64_t a, uint64_t b) {
  if (!type.isFloat() || std::isnan(valueOf(type, a)) || std::isnan(valueOf(type, b)))
    return std::nullopt;
  const uint64_t sign = uint64_t{1} << (type.size * 8 - 1);
  auto rank = [&](uint64_t bits) { return bits & sign ? sign - (bits & ~sign) : sign + bits; };
  return std::max(rank(a), rank(b)) - std::min(rank(a), rank(b));
}

std::string describeElement(ElementType type, uint64_t got, uint64_t want) {
  const std::string text = toText(type, got) + ", expected " + toText(type, want);
  if (const auto ulps = ulpsBetween(type, got, want))
    return text + " (" + counted(*ulps, "ULP") + " apart)";
  return type.isFloat() ? text + llvm::formatv(" (bits {0:x} and {1:x})", got, want).str() : text;
}

} // namespace

std::optional<Tolerance> Tolerance::in(const JsonNode& node) {
  const auto relative = node.find("rtol"), absolute = node.find("atol");
  if (!relative && !absolute)
    return std::nullopt;
  return Tolerance{relative ? relative->nonNegative() : 0, absolute ? absolute->nonNegative() : 0};
}

bool Tolerance::allows(double got, double want) const {
  if (got == want || (std::isnan(got) && std::isnan(want)))
    return true;
  return std::isfinite(want) && std::abs(got - want) <= absolute + relative * std::abs(want);
}

std::string describeDifference(const std::string& name, ArrayView got, ArrayView want,
                               const std::optional<Tolerance>& tolerance) {
  if (got.size() != want.size())
    return llvm::formatv("buffer '{0}' has {1}, but {2} are expected", name,
                         counted(got.size(), "element"), want.size());
  const ElementType type = got.type;
  size_t differing = 0;
  uint64_t mostUlps = 0;
  std::string shown;
  for (size_t index = 0; index < got.size(); ++index) {
    const uint64_t a = got.bits(index), b = want.bits(index);
    if (a == b || (tolerance && tolerance->allows(valueOf(type, a), valueOf(type, b))))
      continue;
    mostUlps = std::max(mostUlps, ulpsBetween(type, a, b).value_or(0));
    if (++differing <= kElementsShown)
      shown += llvm::formatv("\n  {0}[{1}] is {2}", name, index, describeElement(type, a, b));
  }
  if (differing == 0)
    return {};
  return llvm::formatv("buffer '{0}' differs in {1} of {2}{3}{4}{5}", name, differing,
                       counted(got.size(), "element"),
                       mostUlps ? ", by up to " + counted(mostUlps, "ULP") : "", shown,
                       differing > kElementsShown ? "\n  ..." : "");
}

} // namespace vgpu::launch
