// Tensor maps, which describe a tensor to the copy instructions of a kernel.
#include "runtime/driver/entry.h"
#include "vm/async/tensor_map.h"

#include <algorithm>
#include <cstring>

namespace vgpu::driver {
namespace {

using vm::TensorMap;

/// Keeps a value that is too large for its field out of range.
uint8_t modeOf(unsigned value) { return std::min<unsigned>(value, UINT8_MAX); }

TensorMap::Element elementOf(CUtensorMapDataType type) {
  // CUDA and PTX number these three differently.
  switch (type) {
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT64:
    return TensorMap::Element::F64;
  case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
    return TensorMap::Element::BF16;
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ:
    return TensorMap::Element::F32Ftz;
  default:
    return TensorMap::Element(modeOf(type));
  }
}

/// All of a map but its box.
TensorMap describe(CUtensorMapDataType type, cuuint32_t rank, void* address,
                   const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* steps,
                   CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                   CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  require(rank >= 1 && rank <= TensorMap::kMaxRank && sizes && steps && (strides || rank == 1));
  require(static_cast<unsigned>(promotion) <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  TensorMap map{.address = addressOf(address),
                .rankLessOne = rank - 1,
                .element = elementOf(type),
                .interleave = modeOf(interleave),
                .swizzle = modeOf(swizzle),
                .fillsWithNan = modeOf(fill)};
  std::copy_n(strides, rank - 1, map.strides.begin());
  for (unsigned dimension = 0; dimension < rank; ++dimension) {
    require(sizes[dimension] - 1 <= UINT32_MAX);
    map.sizesLessOne[dimension] = sizes[dimension] - 1;
    map.stepsLessOne[dimension] = TensorMap::lessOne(steps[dimension]);
  }
  return map;
}

void deliver(const TensorMap& map, CUtensorMap* result) {
  require(result && addressOf(result) % TensorMap::kAlignment == 0);
  if (const std::string problem = map.problem(); !problem.empty())
    fail(CUDA_ERROR_INVALID_VALUE, "the tensor map is not valid: " + problem);
  std::memcpy(result, &map, sizeof(map));
}

} // namespace

void cuTensorMapEncodeTiled(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank,
                            void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                            const cuuint32_t* box, const cuuint32_t* steps,
                            CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                            CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  TensorMap map =
      describe(type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill);
  require(box != nullptr);
  std::transform(box, box + rank, map.boxLessOne.begin(), TensorMap::lessOne);
  deliver(map, result);
}

void cuTensorMapEncodeIm2col(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank,
                             void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                             const int* lowerCorner, const int* upperCorner, cuuint32_t channels,
                             cuuint32_t pixels, const cuuint32_t* steps,
                             CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                             CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  TensorMap map =
      describe(type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill);
  require(rank >= 3 && lowerCorner && upperCorner);
  map.im2col = 1;
  map.boxLessOne = {TensorMap::lessOne(channels), TensorMap::lessOne(pixels)};
  std::copy_n(lowerCorner, rank - 2, map.lowerCorner.begin());
  std::copy_n(upperCorner, rank - 2, map.upperCorner.begin());
  deliver(map, result);
}

void cuTensorMapReplaceAddress(CUtensorMap* target, void* address) {
  require(target != nullptr);
  TensorMap map;
  std::memcpy(static_cast<void*>(&map), target, sizeof(map));
  map.address = addressOf(address);
  deliver(map, target);
}

} // namespace vgpu::driver
