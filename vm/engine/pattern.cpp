#include "vm/engine/pattern.h"

#include <algorithm>
#include <string_view>

namespace vgpu::vm {
namespace {

constexpr size_t kMostPatternWarps = 8192;
constexpr size_t kMostRecipes = 4096;

bool hasRuns(std::span<const uint32_t> offsets, unsigned run, int32_t stride) {
  for (size_t lane = 1; lane < offsets.size(); ++lane)
    if (lane % run != 0 && offsets[lane] - offsets[lane - 1] != static_cast<uint32_t>(stride))
      return false;
  return true;
}

Pattern study(std::span<const uint32_t> offsets) {
  Pattern pattern{.offsets = offsets.data()};
  for (size_t warp = 0; warp < offsets.size() / kWarpSize; ++warp) {
    const auto lanes = offsets.subspan(warp * kWarpSize, kWarpSize);
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (const uint32_t offset : lanes) {
      least = std::min(least, offset);
      most = std::max(most, offset);
      pattern.bits |= offset;
    }
    pattern.warpFirst[warp] = static_cast<int32_t>(lanes[0]);
    pattern.warpMin[warp] = static_cast<int32_t>(least);
    pattern.warpMax[warp] = static_cast<int32_t>(most);
    pattern.max = std::max(pattern.max, most);
  }
  pattern.periodic = std::equal(offsets.begin() + kWarpSize, offsets.end(), offsets.begin());
  pattern.stride = static_cast<int32_t>(offsets[1] - offsets[0]);
  for (const unsigned run : {32, 16, 8})
    if (hasRuns(offsets, run, pattern.stride)) {
      pattern.run = run;
      break;
    }
  return pattern;
}

} // namespace

size_t PatternTable::RecipeHash::operator()(const Recipe& recipe) const {
  const std::hash<const void*> hash;
  return (hash(recipe.a) * 31 + hash(recipe.b)) * 31 + static_cast<size_t>(recipe.k);
}

bool PatternTable::full() const {
  // A pattern's summary weighs about as much as eight warps' offsets.
  return byContents_.size() * (warps_ + 8) >= kMostPatternWarps || byRecipe_.size() >= kMostRecipes;
}

Patterned PatternTable::intern(std::span<int64_t> values) {
  const auto [least, most] = std::ranges::minmax(values);
  const auto base = static_cast<uint64_t>(least);
  if (least == most)
    return {&kUniform, base};
  if (static_cast<uint64_t>(most) - base > INT32_MAX)
    return {};
  std::vector<uint32_t> offsets(values.size());
  std::ranges::transform(values, offsets.begin(),
                         [=](int64_t value) { return static_cast<uint32_t>(value - least); });
  const size_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(offsets.data()), offsets.size() * sizeof(uint32_t)});
  for (auto [entry, end] = byContents_.equal_range(hash); entry != end; ++entry)
    if (entry->second->offsets == offsets)
      return {&entry->second->pattern, base};
  if (full())
    return {};
  auto entry = std::make_unique<Entry>(Entry{{}, std::move(offsets)});
  entry->pattern = study(entry->offsets);
  return {&byContents_.emplace(hash, std::move(entry))->second->pattern, base};
}

Patterned PatternTable::derive(const Recipe& recipe) {
  if (const auto known = byRecipe_.find(recipe); known != byRecipe_.end())
    return known->second;
  if (full() || recipe.k != static_cast<int32_t>(recipe.k))
    return {};
  std::vector<int64_t> values(size_t{warps_} * kWarpSize);
  for (size_t lane = 0; lane < values.size(); ++lane) {
    const int64_t a = recipe.a->offsets[lane];
    values[lane] = recipe.rule == Recipe::Rule::Linear ? recipe.k * a + recipe.b->offsets[lane]
                   : recipe.rule == Recipe::Rule::Mask ? a & recipe.k
                                                       : a >> recipe.k;
  }
  const Patterned result = intern(values);
  return byRecipe_[recipe] = result;
}

} // namespace vgpu::vm
