#include "vm/async/tensor_map.h"

namespace vgpu::vm {
namespace {

constexpr uint64_t kMaxStride = uint64_t{1} << 40;
constexpr unsigned kMaxBox = 256, kMaxPixels = 1024, kMaxStep = 8;
/// The shared memory of an SM.
constexpr uint64_t kMaxBoxBytes = 228 * 1024;

const char* problemWithModes(const TensorMap& map) {
  if (map.rankLessOne >= TensorMap::kMaxRank)
    return "the rank must be from 1 to 5";
  if (map.element > TensorMap::Element::TF32Ftz)
    return "an H100 has no such element type";
  if (map.interleave > 2 || map.swizzle > 3 || map.fillsWithNan > 1)
    return "an H100 has no such interleaving, swizzle or fill";
  if ((map.interleave != 0 || map.im2col != 0) && map.rank() < 3)
    return "interleaving and im2col need a rank of at least 3";
  if (map.fillsWithNan != 0 && map.element < TensorMap::Element::F16)
    return "only floating-point elements can be filled with NaN";
  return nullptr;
}

const char* problemWithTensor(const TensorMap& map) {
  const unsigned alignment = map.interleave == 2 ? 32 : 16;
  if (map.address % alignment != 0)
    return "the address must be a multiple of 16, or of 32 with 32-byte interleaving";
  for (unsigned dimension = 0; dimension < map.rank(); ++dimension) {
    const uint64_t stride = dimension == 0 ? 0 : map.strides[dimension - 1];
    if (stride % alignment != 0 || stride >= kMaxStride)
      return "a stride must be aligned like the address, and less than 2^40";
    if (map.stepsLessOne[dimension] >= kMaxStep)
      return "an element stride must be from 1 to 8";
  }
  return nullptr;
}

const char* problemWithPixels(const TensorMap& map) {
  if (map.box(1) > kMaxPixels)
    return "a column has from 1 to 1024 pixels";
  const int32_t limit = 1 << (map.im2colBits() - 1);
  for (unsigned axis = 0; axis < map.axes(); ++axis) {
    const int32_t lower = map.lowerCorner[axis], upper = map.upperCorner[axis];
    if (lower < -limit || lower >= limit || upper < -limit || upper >= limit)
      return "a corner of the pixels' box is out of range for the rank";
    if (map.pixelsEnd(axis) <= lower)
      return "the pixels' box is empty";
  }
  return nullptr;
}

const char* problemWithBox(const TensorMap& map) {
  uint64_t bytes = map.elementBytes() * (map.im2col != 0 ? map.box(1) : 1);
  for (unsigned dimension = 0; dimension < (map.im2col != 0 ? 1 : map.rank()); ++dimension) {
    if (map.box(dimension) > kMaxBox)
      return "a side of the box must be from 1 to 256";
    bytes *= map.visits(dimension);
  }
  if (bytes > kMaxBoxBytes)
    return "the box is larger than shared memory";
  const unsigned rowBytes = map.box(0) * map.elementBytes();
  if (rowBytes % 16 != 0)
    return "a row of the box must be a multiple of 16 bytes";
  if (map.interleave == 0 && map.swizzle != 0 && rowBytes > map.swizzleBytes())
    return "a row of the box is longer than the swizzle";
  return map.im2col != 0 ? problemWithPixels(map) : nullptr;
}

} // namespace

unsigned TensorMap::elementBytes() const {
  constexpr std::array<uint8_t, 13> bytes{1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4};
  return bytes.at(static_cast<size_t>(element));
}

std::string TensorMap::problem() const {
  for (const auto check : {problemWithModes, problemWithTensor, problemWithBox})
    if (const char* found = check(*this))
      return found;
  return {};
}

} // namespace vgpu::vm
