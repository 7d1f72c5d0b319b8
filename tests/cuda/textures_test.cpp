// Arrays, textures and surfaces through the C APIs. The error codes are an H100's.
#include <catch2/catch_test_macros.hpp>
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <vector>

namespace {

using Floats = std::vector<float>;

constexpr cudaChannelFormatDesc kFloat{32, 0, 0, 0, cudaChannelFormatKindFloat};
constexpr cudaChannelFormatDesc kInt{32, 0, 0, 0, cudaChannelFormatKindSigned};

/// Writes level 1 of a texture's first layer to a surface.
constexpr const char* kModule = R"ptx(
.version 8.0
.target sm_90
.address_size 64
.visible .entry copy(.param .u64 texture, .param .u64 surface) {
  .reg .b64 from, to; .reg .b32 x, v<4>; .reg .f32 u;
  ld.param.u64 from, [texture]; ld.param.u64 to, [surface];
  mov.u32 x, %tid.x; cvt.rn.f32.u32 u, x; fma.rn.f32 u, u, 0.25, 0.125;
  tex.level.a1d.v4.f32.f32 {v0, v1, v2, v3}, [from, {0, u}], 1.0;
  shl.b32 x, x, 2;
  sust.b.1d.b32.trap [to, {x}], {v0};
})ptx";

cudaError_t tryArray(cudaChannelFormatDesc format, cudaExtent extent, unsigned flags = 0) {
  cudaArray_t array = nullptr;
  const cudaError_t error = cudaMalloc3DArray(&array, &format, extent, flags);
  REQUIRE(cudaFreeArray(array) == cudaSuccess);
  return error;
}

cudaError_t tryTexture(const cudaResourceDesc& resource, const cudaTextureDesc& how = {}) {
  cudaTextureObject_t texture = 0;
  const cudaError_t error = cudaCreateTextureObject(&texture, &resource, &how, nullptr);
  REQUIRE(cudaDestroyTextureObject(texture) == cudaSuccess);
  return error;
}

cudaResourceDesc linear(void* pointer, cudaChannelFormatDesc format, size_t bytes) {
  return {cudaResourceTypeLinear, {.linear = {pointer, format, bytes}}};
}

cudaResourceDesc pitched(void* pointer, size_t pitch) {
  return {cudaResourceTypePitch2D, {.pitch2D = {pointer, kFloat, 4, 4, pitch}}};
}

cudaArray_t levelOf(cudaMipmappedArray_t mipmap, unsigned number) {
  cudaArray_t level = nullptr;
  REQUIRE(cudaGetMipmappedArrayLevel(&level, mipmap, number) == cudaSuccess);
  return level;
}

/// Runs `copy` with the texture, which it destroys before the launch has ended.
Floats copyThrough(cudaTextureObject_t texture) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaArray_t& array = resource.res.array.array;
  cudaSurfaceObject_t surface = 0;
  REQUIRE(cudaMallocArray(&array, &kFloat, 4, 0, cudaArraySurfaceLoadStore) == cudaSuccess);
  REQUIRE(cudaCreateSurfaceObject(&surface, &resource) == cudaSuccess);
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  REQUIRE(cuModuleLoadData(&module, kModule) == CUDA_SUCCESS);
  REQUIRE(cuModuleGetFunction(&kernel, module, "copy") == CUDA_SUCCESS);
  std::array<void*, 2> arguments{&texture, &surface};
  REQUIRE(cuLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, nullptr, arguments.data(), nullptr) ==
          CUDA_SUCCESS);
  CHECK(cudaDestroyTextureObject(texture) == cudaSuccess);
  CHECK(cudaDestroySurfaceObject(surface) == cudaSuccess);
  CHECK(cudaGetTextureObjectResourceDesc(&resource, texture) == cudaErrorInvalidValue);

  Floats texels(4);
  CHECK(cudaMemcpy2DFromArray(texels.data(), 16, array, 0, 0, 16, 1, cudaMemcpyDeviceToHost) ==
        cudaSuccess);
  CHECK(cudaFreeArray(array) == cudaSuccess);
  CHECK(cuModuleUnload(module) == CUDA_SUCCESS);
  return texels;
}

} // namespace

TEST_CASE("an array needs a shape that suits its flags, within the card's limits", "[texture]") {
  CHECK(tryArray(kFloat, {0, 0, 0}) == cudaErrorInvalidValue);
  CHECK(tryArray(kFloat, {4, 0, 4}) == cudaErrorInvalidValue);
  CHECK(tryArray(kFloat, {4, 4, 0}, cudaArrayLayered) == cudaErrorInvalidValue);
  CHECK(tryArray(kFloat, {4, 5, 6}, cudaArrayCubemap) == cudaErrorInvalidValue);
  CHECK(tryArray(kFloat, {4, 4, 12}, cudaArrayCubemap) == cudaErrorInvalidValue);
  CHECK(tryArray(kFloat, {4, 4, 12}, cudaArrayCubemap | cudaArrayLayered) == cudaSuccess);
  CHECK(tryArray(kFloat, {4, 4, 4}, cudaArrayTextureGather) == cudaErrorInvalidValue);
  CHECK(tryArray(kFloat, {131072, 0, 0}) == cudaSuccess);
  CHECK(tryArray(kFloat, {131073, 0, 0}) == cudaErrorInvalidValue);
  CHECK(tryArray(kFloat, {131072, 0, 0}, cudaArraySurfaceLoadStore) == cudaErrorInvalidValue);
  CHECK(tryArray(kFloat, {4, 4, 32768}) == cudaSuccess);
  CHECK(tryArray(kFloat, {4, 4, 2049}, cudaArrayLayered) == cudaErrorInvalidValue);
}

TEST_CASE("a format has one, two or four equal channels", "[texture]") {
  constexpr auto real = cudaChannelFormatKindFloat;
  CHECK(tryArray({32, 32, 32, 0, real}, {4, 4, 0}) == cudaErrorInvalidChannelDescriptor);
  CHECK(tryArray({32, 16, 0, 0, real}, {4, 4, 0}) == cudaErrorInvalidChannelDescriptor);
  CHECK(tryArray({8, 0, 0, 0, real}, {4, 4, 0}) == cudaErrorInvalidChannelDescriptor);
  CHECK(tryArray({16, 16, 0, 0, cudaChannelFormatKindSignedNormalized16X2}, {4, 4, 0}) ==
        cudaSuccess);
  CHECK(tryArray({8, 8, 8, 8, cudaChannelFormatKindUnsignedBlockCompressed1}, {4, 4, 0}) ==
        cudaErrorNotSupported);
}

TEST_CASE("a texture over memory is aligned, and is read in a way that suits it", "[texture]") {
  void* memory = nullptr;
  REQUIRE(cudaMalloc(&memory, 4096) == cudaSuccess);
  CHECK(tryTexture(linear(memory, kFloat, 1 << 24)) == cudaSuccess);
  CHECK(tryTexture(linear(static_cast<char*>(memory) + 256, kFloat, 64)) == cudaErrorInvalidValue);
  CHECK(tryTexture(linear(nullptr, kFloat, 64)) == cudaErrorInvalidValue);
  CHECK(tryTexture(pitched(memory, 16)) == cudaErrorInvalidValue);
  CHECK(tryTexture(pitched(memory, 32)) == cudaSuccess);
  CHECK(tryTexture(linear(memory, kInt, 64), {.filterMode = cudaFilterModeLinear}) ==
        cudaErrorInvalidFilterSetting);
  CHECK(tryTexture(linear(memory, kFloat, 64), {.readMode = cudaReadModeNormalizedFloat}) ==
        cudaErrorInvalidNormSetting);
  CHECK(cudaFree(memory) == cudaSuccess);
}

TEST_CASE("both APIs describe a texture as it was created", "[texture]") {
  void* memory = nullptr;
  REQUIRE(cudaMalloc(&memory, 64) == cudaSuccess);
  const cudaResourceDesc given = linear(memory, {8, 8, 0, 0, cudaChannelFormatKindUnsigned}, 64);
  cudaTextureDesc how{
      .addressMode = {cudaAddressModeMirror}, .readMode = cudaReadModeNormalizedFloat, .sRGB = 1};
  cudaTextureObject_t texture = 0;
  REQUIRE(cudaCreateTextureObject(&texture, &given, &how, nullptr) == cudaSuccess);

  cudaResourceDesc resource{};
  CUDA_TEXTURE_DESC inDriver{};
  how = {};
  REQUIRE(cudaGetTextureObjectResourceDesc(&resource, texture) == cudaSuccess);
  REQUIRE(cudaGetTextureObjectTextureDesc(&how, texture) == cudaSuccess);
  REQUIRE(cuTexObjectGetTextureDesc(&inDriver, texture) == CUDA_SUCCESS);
  CHECK(resource.res.linear.devPtr == memory);
  CHECK(resource.res.linear.desc.y == 8);
  CHECK(how.addressMode[0] == cudaAddressModeMirror);
  CHECK(how.readMode == cudaReadModeNormalizedFloat);
  CHECK(inDriver.flags == CU_TRSF_SRGB);
  CHECK(cudaDestroyTextureObject(texture) == cudaSuccess);
  CHECK(cudaFree(memory) == cudaSuccess);
}

TEST_CASE("a kernel reads a mipmap's level, also through a view of it", "[texture]") {
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  cudaMipmappedArray_t& mipmap = resource.res.mipmap.mipmap;
  REQUIRE(cudaMallocMipmappedArray(&mipmap, &kFloat, {8, 0, 2}, 20, cudaArrayLayered) ==
          cudaSuccess);
  cudaExtent extent{};
  cudaArray_t beyond = nullptr;
  CHECK(cudaArrayGetInfo(nullptr, &extent, nullptr, levelOf(mipmap, 3)) == cudaSuccess);
  CHECK(std::array{extent.width, extent.height, extent.depth} == std::array<size_t, 3>{1, 0, 2});
  CHECK(cudaGetMipmappedArrayLevel(&beyond, mipmap, 4) == cudaErrorInvalidValue);

  Floats texels{1, 2, 3, 4, 5, 6, 7, 8};
  const cudaMemcpy3DParms copy{.srcPtr = {texels.data(), 16, 4, 1},
                               .dstArray = levelOf(mipmap, 1),
                               .extent = {4, 1, 2},
                               .kind = cudaMemcpyHostToDevice};
  REQUIRE(cudaMemcpy3D(&copy) == cudaSuccess);
  const cudaTextureDesc how{.normalizedCoords = 1, .maxMipmapLevelClamp = 3};
  const cudaResourceViewDesc secondLayer{cudaResViewFormatFloat1, 8, 0, 2, 0, 3, 1, 1};
  cudaTextureObject_t whole = 0, part = 0;
  REQUIRE(cudaCreateTextureObject(&whole, &resource, &how, nullptr) == cudaSuccess);
  REQUIRE(cudaCreateTextureObject(&part, &resource, &how, &secondLayer) == cudaSuccess);
  CHECK(copyThrough(whole) == Floats{1, 2, 3, 4});
  CHECK(copyThrough(part) == Floats{5, 6, 7, 8});

  CHECK(cudaFreeMipmappedArray(mipmap) == cudaSuccess);
  CHECK(cudaFreeArray(copy.dstArray) == cudaErrorInvalidResourceHandle);
}
