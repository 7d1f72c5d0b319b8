#include "tests/cuda/support.h"

#include <array>
#include <numeric>

using namespace vgpu::test;

namespace {

/// The arguments of cuTensorMapEncodeTiled. As they start, they are valid.
struct Tiled {
  void* address = nullptr;
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_INT32;
  unsigned rank = 2;
  std::array<cuuint64_t, 2> sizes{8, 4};
  cuuint64_t stride = 32;
  std::array<cuuint32_t, 2> box{4, 2}, steps{1, 1};
  CUtensorMapInterleave interleave = CU_TENSOR_MAP_INTERLEAVE_NONE;
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
  CUtensorMapFloatOOBfill fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;

  CUresult encode(CUtensorMap& map) const {
    return cuTensorMapEncodeTiled(&map, type, rank, address, sizes.data(), &stride, box.data(),
                                  steps.data(), interleave, swizzle,
                                  CU_TENSOR_MAP_L2_PROMOTION_NONE, fill);
  }
};

/// Copies the box at (4, 1) to `out`.
const std::string kCopyBox = R"ptx(
  .entry copyBox(.param .align 64 .b8 map[128], .param .u64 out) {
    .shared .align 128 .b8 box[32];
    .shared .align 8 .b64 gate;
    .reg .b64 %map, %out; .reg .pred %done;
    cvta.param.u64 %map, map;
    ld.param.u64 %out, [out];
    mbarrier.init.shared.b64 [gate], 1;
    mbarrier.arrive.expect_tx.shared.b64 _, [gate], 32;
    cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
        [box], [%map, {4, 1}], [gate];
  again:
    mbarrier.try_wait.parity.shared.b64 %done, [gate], 0;
    @!%done bra again;
    cp.async.bulk.global.shared::cta.bulk_group [%out], [box], 32;
    cp.async.bulk.commit_group;
    cp.async.bulk.wait_group 0;
  })ptx";

} // namespace

TEST_CASE_METHOD(Gpu, "a kernel copies through a map that is its parameter", "[cuda][tensor-map]") {
  Ints cells(64);
  std::iota(cells.begin(), cells.end(), 0);
  int* tensor = upload(cells);
  int* out = upload(Ints(8));
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  OK(cuModuleLoadData(&module, withHeader(kCopyBox).c_str()));
  OK(cuModuleGetFunction(&kernel, module, "copyBox"));

  CUtensorMap map;
  const auto copied = [&] {
    std::array<void*, 2> arguments{&map, static_cast<void*>(&out)};
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments.data(), nullptr));
    return download(out, 8);
  };
  OK(Tiled{.address = tensor}.encode(map));
  CHECK(copied() == Ints{12, 13, 14, 15, 20, 21, 22, 23});
  OK(cuTensorMapReplaceAddress(&map, tensor + 32));
  CHECK(copied() == Ints{44, 45, 46, 47, 52, 53, 54, 55});
  CHECK(cuTensorMapReplaceAddress(&map, tensor + 1) == CUDA_ERROR_INVALID_VALUE);
}

TEST_CASE_METHOD(Gpu, "a tiled map has the card's limits", "[cuda][tensor-map]") {
  int* tensor = upload(Ints(32));
  const auto accepts = [&](Tiled tiled) {
    CUtensorMap map;
    tiled.address = tensor;
    const CUresult result = tiled.encode(map);
    CHECK((result == CUDA_SUCCESS || result == CUDA_ERROR_INVALID_VALUE));
    return result == CUDA_SUCCESS;
  };
  CHECK(accepts({.sizes = {1ULL << 32, 2}}));
  CHECK_FALSE(accepts({.sizes = {(1ULL << 32) + 1, 2}}));
  CHECK_FALSE(accepts({.sizes = {0, 2}}));
  CHECK(accepts({.stride = 0}));
  CHECK_FALSE(accepts({.stride = 36}));
  CHECK_FALSE(accepts({.stride = 1ULL << 40}));
  CHECK(accepts({.type = CU_TENSOR_MAP_DATA_TYPE_UINT64, .box = {256, 114}}));
  CHECK_FALSE(accepts({.type = CU_TENSOR_MAP_DATA_TYPE_UINT64, .box = {256, 115}}));
  CHECK_FALSE(accepts({.box = {3, 2}}));
  CHECK_FALSE(accepts({.box = {0x10004, 2}}));
  CHECK_FALSE(accepts({.steps = {0, 1}}));
  CHECK_FALSE(accepts({.steps = {1, 9}}));
  CHECK_FALSE(accepts({.rank = 6}));
  CHECK_FALSE(accepts({.interleave = CU_TENSOR_MAP_INTERLEAVE_16B}));
  CHECK_FALSE(accepts({.box = {16, 2}, .swizzle = CU_TENSOR_MAP_SWIZZLE_32B}));
  CHECK_FALSE(accepts({.swizzle = CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B}));
  CHECK_FALSE(accepts({.fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA}));
}

TEST_CASE_METHOD(Gpu, "an im2col map has the card's limits", "[cuda][tensor-map]") {
  int* tensor = upload(Ints(32));
  const auto encode = [&](int lower, int upper, unsigned pixels) {
    CUtensorMap map;
    const std::array<cuuint64_t, 3> sizes{32, 7, 5}, strides{64, 448};
    const std::array<cuuint32_t, 3> steps{1, 1, 1};
    return cuTensorMapEncodeIm2col(
        &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, tensor, sizes.data(), strides.data(), &lower,
        &upper, 8, pixels, steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  OK(encode(4, -2, 1024));
  CHECK(encode(4, -3, 8) == CUDA_ERROR_INVALID_VALUE);
  CHECK(encode(-32769, 0, 8) == CUDA_ERROR_INVALID_VALUE);
  CHECK(encode(0, 0, 1025) == CUDA_ERROR_INVALID_VALUE);
}
