// Copies and fills, pitched allocations, and pointer attributes.
#include "runtime/cudart/entry.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace vgpu::cudart {
namespace {

/// Nothing for a call that is not asynchronous.
using Async = std::optional<cudaStream_t>;

struct Direction {
  CUmemorytype to, from;
};

/// By cudaMemcpyKind.
constexpr Direction kDirections[] = {{CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST},
                                     {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST},
                                     {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE},
                                     {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE},
                                     {CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED}};

Direction directionOf(cudaMemcpyKind kind) {
  require(static_cast<unsigned>(kind) < std::size(kDirections), cudaErrorInvalidMemcpyDirection);
  return kDirections[kind];
}

void requireDevice(CUmemorytype side) {
  require(side != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
}

/// One side of a copy. Unlike a cudaMemcpy3DParms, it counts `x` in bytes in an array too.
struct Side {
  cudaPitchedPtr linear{};
  cudaArray_const_t array = nullptr;
  cudaPos position{};
};

Side rows(const void* pointer, size_t pitch) { return {{const_cast<void*>(pointer), pitch}}; }

Side texels(cudaArray_const_t array, size_t x, size_t y) {
  require(array != nullptr, cudaErrorInvalidResourceHandle);
  return {{}, array, {x, y}};
}

CUDA_MEMCPY3D describe(const Side& to, const Side& from, cudaExtent extent, cudaMemcpyKind kind) {
  const auto typeOf = [&](const Side& side, CUmemorytype type) {
    if (side.array) {
      requireDevice(type);
      return CU_MEMORYTYPE_ARRAY;
    }
    require(extent.height <= 1 || extent.width <= side.linear.pitch, cudaErrorInvalidPitchValue);
    return type;
  };
  return {.srcXInBytes = from.position.x,
          .srcY = from.position.y,
          .srcZ = from.position.z,
          .srcMemoryType = typeOf(from, directionOf(kind).from),
          .srcHost = from.linear.ptr,
          .srcDevice = addressOf(from.linear.ptr),
          .srcArray = same<CUarray>(from.array),
          .srcPitch = from.linear.pitch,
          .srcHeight = from.linear.ysize,
          .dstXInBytes = to.position.x,
          .dstY = to.position.y,
          .dstZ = to.position.z,
          .dstMemoryType = typeOf(to, directionOf(kind).to),
          .dstHost = to.linear.ptr,
          .dstDevice = addressOf(to.linear.ptr),
          .dstArray = same<CUarray>(to.array),
          .dstPitch = to.linear.pitch,
          .dstHeight = to.linear.ysize,
          .WidthInBytes = extent.width,
          .Height = extent.height,
          .Depth = extent.depth};
}

size_t elementBytes(cudaArray_const_t array) {
  return array ? driver::rowsOf(same<CUarray>(array)).elementBytes : 1;
}

void transfer(const CUDA_MEMCPY3D& copy, Async stream = {}) {
  if (stream)
    driver::cuMemcpy3DAsync_v2(&copy, *stream);
  else
    driver::cuMemcpy3D_v2(&copy);
}

void transferRows(const Side& to, const Side& from, size_t width, size_t height,
                  cudaMemcpyKind kind, Async stream = {}) {
  transfer(describe(to, from, {width, height, 1}, kind), stream);
}

/// The old calls on arrays take a number of bytes, which may run on into the next rows.
void transferRun(Side to, Side from, size_t bytes, cudaMemcpyKind kind, Async stream = {}) {
  const auto leftInRow = [](const Side& side) {
    if (!side.array)
      return SIZE_MAX;
    const size_t rowBytes = driver::rowsOf(same<CUarray>(side.array)).rowBytes;
    require(side.position.x < rowBytes);
    return rowBytes - side.position.x;
  };
  while (bytes > 0) {
    const size_t piece = std::min({bytes, leftInRow(to), leftInRow(from)});
    transferRows(to, from, piece, 1, kind, stream);
    for (Side* side : {&to, &from}) {
      cudaPos& position = side->position;
      position = piece == leftInRow(*side) ? cudaPos{0, position.y + 1}
                                           : cudaPos{position.x + piece, position.y};
    }
    bytes -= piece;
  }
}

CUDA_MEMCPY3D describePeerCopy(const cudaMemcpy3DPeerParms* parameters) {
  const auto& [fromArray, fromPosition, from, fromDevice, toArray, toPosition, to, toDevice,
               extent] = given(parameters);
  driver::runtimeContext(fromDevice);
  driver::runtimeContext(toDevice);
  const cudaMemcpy3DParms copy{fromArray,  fromPosition, from,   toArray,
                               toPosition, to,           extent, cudaMemcpyDeviceToDevice};
  return describeCopy(&copy);
}

void fill(cudaPitchedPtr to, int value, cudaExtent extent, Async stream = {}) {
  driver::fillSlices(
      {addressOf(to.ptr), to.pitch, static_cast<uint8_t>(value), 1, extent.width, extent.height},
      to.pitch * to.ysize, extent.depth, stream.value_or(nullptr), !stream);
}

} // namespace

CUDA_MEMCPY3D describeCopy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return describe(rows(to, bytes), rows(from, bytes), {bytes, 1, 1},
                  bytes ? kind : cudaMemcpyDefault);
}

CUDA_MEMCPY3D describeCopy(const cudaMemcpy3DParms* parameters) {
  auto [fromArray, fromPosition, from, toArray, toPosition, to, extent, kind] = given(parameters);
  require(!(fromArray && from.ptr) && !(toArray && to.ptr));
  fromPosition.x *= elementBytes(fromArray);
  toPosition.x *= elementBytes(toArray);
  extent.width *= elementBytes(fromArray ? fromArray : toArray);
  return describe({to, toArray, toPosition}, {from, fromArray, fromPosition}, extent, kind);
}

CUDA_MEMCPY3D describeCopyToSymbol(const void* symbol, const void* from, size_t bytes,
                                   size_t offset, cudaMemcpyKind kind) {
  void* to = symbolBytes(symbol, offset, bytes);
  requireDevice(directionOf(kind).to);
  return describeCopy(to, from, bytes, kind);
}

CUDA_MEMCPY3D describeCopyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                     cudaMemcpyKind kind) {
  const void* from = symbolBytes(symbol, offset, bytes);
  requireDevice(directionOf(kind).from);
  return describeCopy(to, from, bytes, kind);
}

cudaMemcpy3DParms inRuntimeTerms(const CUDA_MEMCPY3D& copy) {
  const auto arrayOf = [](CUmemorytype type, CUarray array) {
    return type == CU_MEMORYTYPE_ARRAY ? same<cudaArray_t>(array) : nullptr;
  };
  const auto pointerOf = [](CUmemorytype type, const void* onHost, CUdeviceptr onDevice) {
    return type == CU_MEMORYTYPE_HOST ? const_cast<void*>(onHost) : pointerTo(onDevice);
  };
  cudaArray_t from = arrayOf(copy.srcMemoryType, copy.srcArray);
  cudaArray_t to = arrayOf(copy.dstMemoryType, copy.dstArray);
  const Direction* direction = std::ranges::find_if(kDirections, [&](const Direction& known) {
    return known.to == copy.dstMemoryType && known.from == copy.srcMemoryType;
  });
  return {from,
          {copy.srcXInBytes / elementBytes(from), copy.srcY, copy.srcZ},
          {pointerOf(copy.srcMemoryType, copy.srcHost, copy.srcDevice), copy.srcPitch,
           copy.srcPitch, copy.srcHeight},
          to,
          {copy.dstXInBytes / elementBytes(to), copy.dstY, copy.dstZ},
          {pointerOf(copy.dstMemoryType, copy.dstHost, copy.dstDevice), copy.dstPitch,
           copy.dstPitch, copy.dstHeight},
          {copy.WidthInBytes / elementBytes(from ? from : to), copy.Height, copy.Depth},
          std::min(cudaMemcpyKind(direction - kDirections), cudaMemcpyDefault)};
}

void cudaMallocPitch(void** result, size_t* pitch, size_t width, size_t height) {
  forward(driver::cuMemAllocPitch_v2, result, pitch, width, height, 4U);
}

void cudaMalloc3D(cudaPitchedPtr* result, cudaExtent extent) {
  size_t rowCount = 0;
  require(!__builtin_mul_overflow(extent.height, extent.depth, &rowCount),
          cudaErrorMemoryAllocation);
  given(result) = {nullptr, 0, extent.width, extent.height};
  cudart::cudaMallocPitch(&result->ptr, &result->pitch, extent.width, rowCount);
}

void cudaPointerGetAttributes(cudaPointerAttributes* result, const void* pointer) {
  given(result) = {};
  unsigned managed = 0;
  CUpointer_attribute which[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
      CU_POINTER_ATTRIBUTE_IS_MANAGED};
  void* fields[] = {&result->type, &result->device, static_cast<void*>(&result->devicePointer),
                    static_cast<void*>(&result->hostPointer), &managed};
  driver::cuPointerGetAttributes(std::size(which), which, fields, addressOf(pointer));
  if (managed)
    result->type = cudaMemoryTypeManaged;
}

void cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  transfer(describeCopy(to, from, bytes, kind));
}

void cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                     cudaStream_t stream) {
  transfer(describeCopy(to, from, bytes, kind), stream);
}

void cudaMemcpyPeer(void* to, int toDevice, const void* from, int fromDevice, size_t bytes) {
  driver::cuMemcpyPeer(addressOf(to), driver::runtimeContext(toDevice), addressOf(from),
                       driver::runtimeContext(fromDevice), bytes);
}

void cudaMemcpyPeerAsync(void* to, int toDevice, const void* from, int fromDevice, size_t bytes,
                         cudaStream_t stream) {
  driver::cuMemcpyPeerAsync(addressOf(to), driver::runtimeContext(toDevice), addressOf(from),
                            driver::runtimeContext(fromDevice), bytes, stream);
}

void cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                        cudaMemcpyKind kind) {
  transfer(describeCopyToSymbol(symbol, from, bytes, offset, kind));
}

void cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                             cudaMemcpyKind kind, cudaStream_t stream) {
  transfer(describeCopyToSymbol(symbol, from, bytes, offset, kind), stream);
}

void cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                          cudaMemcpyKind kind) {
  transfer(describeCopyFromSymbol(to, symbol, bytes, offset, kind));
}

void cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                               cudaMemcpyKind kind, cudaStream_t stream) {
  transfer(describeCopyFromSymbol(to, symbol, bytes, offset, kind), stream);
}

void cudaMemcpy2D(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                  size_t height, cudaMemcpyKind kind) {
  transferRows(rows(to, toPitch), rows(from, fromPitch), width, height, kind);
}

void cudaMemcpy2DAsync(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                       size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  transferRows(rows(to, toPitch), rows(from, fromPitch), width, height, kind, stream);
}

void cudaMemcpy3D(const cudaMemcpy3DParms* copy) { transfer(describeCopy(copy)); }

void cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  transfer(describeCopy(copy), stream);
}

void cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* parameters) {
  const CUDA_MEMCPY3D copy = describePeerCopy(parameters);
  // The structure for peers has the contexts where this one has reserved fields.
  auto peer = std::bit_cast<CUDA_MEMCPY3D_PEER>(copy);
  peer.srcContext = driver::runtimeContext(parameters->srcDevice);
  peer.dstContext = driver::runtimeContext(parameters->dstDevice);
  driver::cuMemcpy3DPeer(&peer);
}

void cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* copy, cudaStream_t stream) {
  transfer(describePeerCopy(copy), stream);
}

void cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  transferRows(texels(to, x, y), rows(from, pitch), width, height, kind);
}

void cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  transferRows(texels(to, x, y), rows(from, pitch), width, height, kind, stream);
}

void cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
                           size_t width, size_t height, cudaMemcpyKind kind) {
  transferRows(rows(to, pitch), texels(from, x, y), width, height, kind);
}

void cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
                                size_t width, size_t height, cudaMemcpyKind kind,
                                cudaStream_t stream) {
  transferRows(rows(to, pitch), texels(from, x, y), width, height, kind, stream);
}

void cudaMemcpy2DArrayToArray(cudaArray_t to, size_t toX, size_t toY, cudaArray_const_t from,
                              size_t fromX, size_t fromY, size_t width, size_t height,
                              cudaMemcpyKind kind) {
  transferRows(texels(to, toX, toY), texels(from, fromX, fromY), width, height, kind);
}

void cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes,
                       cudaMemcpyKind kind) {
  transferRun(texels(to, x, y), rows(from, 0), bytes, kind);
}

void cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  transferRun(texels(to, x, y), rows(from, 0), bytes, kind, stream);
}

void cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes,
                         cudaMemcpyKind kind) {
  transferRun(rows(to, 0), texels(from, x, y), bytes, kind);
}

void cudaMemcpyFromArrayAsync(void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  transferRun(rows(to, 0), texels(from, x, y), bytes, kind, stream);
}

void cudaMemcpyArrayToArray(cudaArray_t to, size_t toX, size_t toY, cudaArray_const_t from,
                            size_t fromX, size_t fromY, size_t bytes, cudaMemcpyKind kind) {
  transferRun(texels(to, toX, toY), texels(from, fromX, fromY), bytes, kind);
}

void cudaMemset(void* to, int value, size_t bytes) { fill({to}, value, {bytes, 1, 1}); }

void cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  fill({to}, value, {bytes, 1, 1}, stream);
}

void cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  fill({to, pitch}, value, {width, height, 1});
}

void cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                       cudaStream_t stream) {
  fill({to, pitch}, value, {width, height, 1}, stream);
}

void cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) { fill(to, value, extent); }

void cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  fill(to, value, extent, stream);
}

} // namespace vgpu::cudart
