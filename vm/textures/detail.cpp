// Which level of a mipmap a fetch reads.
#include "vm/textures/cube.h"
#include "vm/textures/filter.h"
#include "vm/textures/sampler.h"

namespace vgpu::vm {
namespace {

using Vector = std::array<float, 3>;

/// More levels than any texture has.
constexpr float kFarLevel = 64;

int32_t toFixed(float level) {
  return isNan(level)
             ? 0
             : static_cast<int32_t>(std::clamp(level, -kFarLevel, kFarLevel) * kWholeWeight);
}

Vector ofLane(const Fetch::Vector& operand, unsigned lane) {
  Vector vector{};
  for (unsigned axis = 0; axis < 3; ++axis)
    vector[axis] = operand[axis] ? fromBits<float>(operand[axis][lane]) : 0;
  return vector;
}

/// The card takes no square root.
float roughLength(const Vector& vector) {
  const float x = std::abs(vector[0]), y = std::abs(vector[1]), z = std::abs(vector[2]);
  const float middle = std::max(std::min(x, y), std::min(std::max(x, y), z));
  return std::max({x, y, z}) + middle * (11.F / 32) + std::min({x, y, z}) / 4;
}

/// How far a step moves the point on the face that it starts on, as a fraction of the face.
Vector stepOnFace(const Vector& direction, const Vector& step) {
  const unsigned face = faceToward(direction);
  const Vector from = inFrameOf(face, direction), by = inFrameOf(face, step);
  const float longest =
      std::max({std::abs(from[0] + by[0]), std::abs(from[1] + by[1]), std::abs(from[2] + by[2])});
  const auto moved = [&](unsigned axis) {
    return ((from[axis] + by[axis]) / longest - from[axis] / from[2]) / 2;
  };
  return {moved(0), moved(1), 0};
}

int32_t levelFromGradients(const Texture& texture, const Fetch& fetch, unsigned lane) {
  std::array steps{ofLane(fetch.gradients[0], lane), ofLane(fetch.gradients[1], lane)};
  for (Vector& step : steps) {
    if (isCube(fetch.geometry))
      step = stepOnFace(ofLane(fetch.coordinates, lane), step);
    for (unsigned axis = 0; axis < 3; ++axis)
      step[axis] *= static_cast<float>(texture.levels[0].size[axis]);
  }
  const auto& [a, b] = steps;
  const float diagonal = std::max(roughLength({a[0] + b[0], a[1] + b[1], a[2] + b[2]}),
                                  roughLength({a[0] - b[0], a[1] - b[1], a[2] - b[2]}));
  const float longest = std::max({roughLength(a), roughLength(b), diagonal * (11.F / 16)});
  // The logarithm is looked up by eight bits of the fraction.
  constexpr uint32_t step = kF32.leastNormal() >> kWeightBits;
  const auto centre = fromBits<float>((toBits(longest) & -step) | step / 2);
  const float level = std::isinf(longest) ? longest : std::log2(centre);
  return toFixed(std::round(level * kWholeWeight) / kWholeWeight);
}

} // namespace

Each<int32_t> levelsOfDetail(const Texture& texture, const Fetch& fetch, LaneMask lanes) {
  const Sampling& sampling = texture.sampling;
  const int32_t bias = toFixed(sampling.levelBias);
  const int32_t least = toFixed(sampling.minLevel), most = toFixed(sampling.maxLevel);
  const auto last = static_cast<int32_t>(texture.levels.size() - 1) * kWholeWeight;
  Each<int32_t> levels{};
  for (const unsigned lane : Lanes{lanes}) {
    int32_t level = 0;
    if (fetch.detail == Detail::Level)
      level = bias + toFixed(fromBits<float>(fetch.level[lane]));
    else if (fetch.detail == Detail::Gradients)
      level = bias + levelFromGradients(texture, fetch, lane);
    level = std::clamp(std::max(std::min(level, most), least), 0, last);
    levels[lane] =
        sampling.linearBetweenLevels ? level : (level + kWholeWeight / 2) & -kWholeWeight;
  }
  return levels;
}

} // namespace vgpu::vm
