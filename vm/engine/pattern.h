// Most integers in a kernel are a value that all threads share plus a part that depends only on the
// thread's place in its block. That part is a Pattern. It is worked out and studied once, and then
// serves every block, so address arithmetic costs one scalar operation and a bounds check two.
#pragma once

#include "vm/lanes.h"

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

namespace vgpu::vm {

struct Pattern {
  const uint32_t* offsets = nullptr; ///< One for each lane. The least is 0, and all are below 2^31.
  uint32_t max = 0;
  uint32_t bits = 0;     ///< Those set in any offset.
  bool periodic = false; ///< All warps are alike.
  /// Within each aligned group of `run` lanes (32, 16 or 8) the offset rises by `stride` a lane.
  /// A run of 1 says that there are no such groups.
  uint8_t run = 1;
  int32_t stride = 0;
  std::array<int32_t, kMaxWarps> warpFirst{}, warpMin{}, warpMax{};
};

alignas(64) inline constexpr std::array<uint32_t, kMaxWarps * kWarpSize> kZeroLanes{};
/// The pattern of a value that all lanes share.
inline constexpr Pattern kUniform{.offsets = kZeroLanes.data(), .periodic = true, .run = kWarpSize};

/// Lane i holds base + pattern->offsets[i]. With no pattern, the lanes could not be put that way.
struct Patterned {
  const Pattern* pattern = nullptr;
  uint64_t base = 0;
};

/// How to make a pattern from others.
struct Recipe {
  enum class Rule : uint8_t {
    Linear, ///< k * a + b
    Mask,   ///< a & k
    Shift,  ///< a >> k
  };
  Rule rule = Rule::Linear;
  const Pattern *a = nullptr, *b = nullptr;
  int64_t k = 0;

  bool operator==(const Recipe&) const = default;
};

/// The patterns of one bundle. Equal patterns are one object.
class PatternTable {
public:
  explicit PatternTable(unsigned warps) : warps_(warps) {}

  /// `values` has one for each lane, and is used up.
  Patterned intern(std::span<int64_t> values);
  Patterned derive(const Recipe& recipe);
  /// It then makes no more, so a kernel whose patterns never repeat stays within bounds.
  bool full() const;

private:
  struct Entry {
    Pattern pattern;
    std::vector<uint32_t> offsets;
  };
  struct RecipeHash {
    size_t operator()(const Recipe& recipe) const;
  };

  unsigned warps_;
  std::unordered_multimap<size_t, std::unique_ptr<Entry>> byContents_;
  std::unordered_map<Recipe, Patterned, RecipeHash> byRecipe_;
};

} // namespace vgpu::vm
