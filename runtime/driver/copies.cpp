// Copies and fills. Every kind is first described as a CUDA_MEMCPY3D or a CUDA_MEMSET_NODE_PARAMS.
#include "runtime/driver/allocations.h"
#include "runtime/driver/array.h"
#include "runtime/driver/capture.h"

namespace vgpu::driver {
namespace {

/// About how much pageable data may wait in a stream before a further copy waits for its turn.
constexpr uint64_t kStagingBytes = 4 * rt::kMB;

/// One side of a copy, as the caller describes it.
struct Side {
  CUmemorytype type = CU_MEMORYTYPE_UNIFIED;
  CUdeviceptr address = 0;
  CUarray array = nullptr;
  size_t x = 0, y = 0, z = 0;
  size_t pitch = 0, height = 0;
};

enum class Residence : uint8_t { Pageable, PageLocked, Managed, Device };

struct Place {
  rt::Rows rows;
  Residence residence = Residence::Device;
  std::shared_ptr<const void> kept;
};

/// A call that is not asynchronous has the default stream, and may wait.
struct Order {
  CUstream stream = nullptr;
  bool blocking = true;
};

Order async(CUstream stream) { return {stream, false}; }

Side unified(CUdeviceptr address) { return {CU_MEMORYTYPE_UNIFIED, address}; }
Side host(const void* pointer) { return {CU_MEMORYTYPE_HOST, addressOf(pointer)}; }
Side device(CUdeviceptr address) { return {CU_MEMORYTYPE_DEVICE, address}; }
Side array(CUarray handle, size_t offset) { return {CU_MEMORYTYPE_ARRAY, 0, handle, offset}; }

/// For any of the API's structures with these fields. The flat ones have no slices.
template <class Description> std::pair<Side, Side> targetAndSource(const Description& copy) {
  const auto address = [](CUmemorytype type, const void* onHost, CUdeviceptr onDevice) {
    return type == CU_MEMORYTYPE_HOST ? addressOf(onHost) : onDevice;
  };
  Side to{copy.dstMemoryType, address(copy.dstMemoryType, copy.dstHost, copy.dstDevice),
          copy.dstArray,      copy.dstXInBytes,
          copy.dstY,          0,
          copy.dstPitch};
  Side from{copy.srcMemoryType, address(copy.srcMemoryType, copy.srcHost, copy.srcDevice),
            copy.srcArray,      copy.srcXInBytes,
            copy.srcY,          0,
            copy.srcPitch};
  if constexpr (requires { copy.Depth; }) {
    to.z = copy.dstZ;
    to.height = copy.dstHeight;
    from.z = copy.srcZ;
    from.height = copy.srcHeight;
  }
  return {to, from};
}

CUDA_MEMCPY3D describe(const Side& to, const Side& from, const rt::Box& box) {
  return {from.x,
          from.y,
          from.z,
          0,
          from.type,
          pointerTo(from.address),
          from.address,
          from.array,
          nullptr,
          from.pitch,
          from.height,
          to.x,
          to.y,
          to.z,
          0,
          to.type,
          pointerTo(to.address),
          to.address,
          to.array,
          nullptr,
          to.pitch,
          to.height,
          box.width,
          box.height,
          box.depth};
}

/// The offset of a byte, which must not overflow.
uint64_t offsetOf(const rt::Rows& rows, uint64_t x, uint64_t y, uint64_t z) {
  using Wide = unsigned __int128;
  const Wide inSlice = Wide{y} * rows.pitch + x, ofSlice = Wide{z} * rows.slicePitch;
  require(inSlice < INT64_MAX / 2 && ofSlice < INT64_MAX / 2);
  return inSlice + ofSlice;
}

bool fits(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

Place locateInArray(const Side& side, const rt::Box& box) {
  Array& array = find<Array>(side.array);
  require(fits(side.x, box.width, array.extent.width) &&
          fits(side.y, box.height, array.extent.height) &&
          fits(side.z, box.depth, array.extent.depth));
  Place place{array.rows, Residence::Device, share(array)};
  place.rows.first += offsetOf(array.rows, side.x, side.y, side.z);
  return place;
}

Residence residenceOf(const rt::Allocation& allocation) {
  if (allocation.kind == rt::MemoryKind::Mapped &&
      memory().permission(allocation.address, allocation.device) == rt::Permission::None &&
      memory().permission(allocation.address, selectedDevice()) == rt::Permission::None)
    fail(CUDA_ERROR_INVALID_VALUE, "a copy or fill names mapped memory that needs cuMemSetAccess");
  if (allocation.kind == rt::MemoryKind::Managed)
    return Residence::Managed;
  return allocation.onDevice() ? Residence::Device : Residence::PageLocked;
}

/// Memory that is said to be the host's may be anything. That of the device must be known.
Place locate(const Side& side, const rt::Box& box) {
  require(side.type >= CU_MEMORYTYPE_HOST && side.type <= CU_MEMORYTYPE_UNIFIED);
  if (side.type == CU_MEMORYTYPE_ARRAY)
    return locateInArray(side, box);
  require(box.width <= side.pitch || (box.height == 1 && side.pitch == 0));
  require(box.depth == 1 || fits(side.y, box.height, side.height));
  rt::Rows rows{.pitch = side.pitch};
  rows.slicePitch = offsetOf(rows, 0, side.height, 0);
  const CUdeviceptr start = side.address + offsetOf(rows, side.x, side.y, side.z);
  const uint64_t bytes = offsetOf(rows, box.width, box.height - 1, box.depth - 1);

  if (const std::optional<rt::Allocation> allocation = memory().find(start)) {
    rows.first = memory().hostBytes(start, bytes);
    if (!rows.first) {
      fail(CUDA_ERROR_INVALID_VALUE,
           text("a copy or fill of ", bytes, " bytes at offset ", start - allocation->address,
                " overruns an allocation of ", allocation->size, " bytes"));
    }
    return {rows, residenceOf(*allocation)};
  }
  require(side.address != 0);
  if (memory().deviceAddresses().contains(start))
    fail(CUDA_ERROR_INVALID_VALUE, "a copy or fill names device memory that is not allocated");
  if (side.type == CU_MEMORYTYPE_DEVICE)
    fail(CUDA_ERROR_INVALID_VALUE, "a copy or fill has host memory where it needs device memory");
  rows.first = static_cast<std::byte*>(pointerTo(start));
  return {rows, Residence::Pageable};
}

struct LocatedCopy {
  Copy copy;
  Residence to = Residence::Device, from = Residence::Device;
};

LocatedCopy locate(const Side& to, const Side& from, const rt::Box& box) {
  if (box.empty())
    return {{describe(to, from, box), {}, {}, box}};
  const Place target = locate(to, box), source = locate(from, box);
  return {{describe(to, from, box), target.rows, source.rows, box, target.kept, source.kept},
          target.residence,
          source.residence};
}

/// Takes the source's bytes now, so that the caller may reuse its memory.
void stage(Copy& copy) {
  const rt::Box& box = copy.box;
  const std::shared_ptr<std::byte[]> bytes(new std::byte[box.width * box.height * box.depth]);
  const rt::Rows staged{bytes.get(), box.width, box.width * box.height};
  rt::copy(staged, copy.from, box);
  copy.from = staged;
  copy.keptSource = bytes;
}

/// Whether even an asynchronous copy is done before the call returns.
bool mustWait(const LocatedCopy& located, const Stream& stream) {
  const auto& [copy, to, from] = located;
  if (to == Residence::Pageable || (to == Residence::PageLocked && from <= Residence::PageLocked))
    return true;
  const uint64_t bytes = copy.box.width * copy.box.height * copy.box.depth;
  return from == Residence::Pageable && bytes * (stream.backlog() + 1) > kStagingBytes;
}

void transfer(const Side& to, const Side& from, const rt::Box& box, Order order = {}) {
  Stream& stream = streamOf(order.stream);
  if (box.empty())
    return;
  LocatedCopy located = locate(to, from, box);
  const bool withinDevice = located.to == Residence::Device && located.from == Residence::Device;
  const bool waits = stream.capture   ? order.blocking
                     : order.blocking ? !withinDevice
                                      : mustWait(located, stream);
  if (waits) {
    stream.complete([&] { instruments().copy(located.copy.to, located.copy.from, box); });
    return;
  }
  if (located.from == Residence::Pageable && !stream.capture)
    stage(located.copy);
  submit(stream, {std::move(located.copy)});
}

/// A copy between devices follows all the work of both, and all their later work follows it.
void betweenPeers(CUcontext to, CUcontext from, const std::function<void()>& copy) {
  const auto stream = share(streamOf(nullptr));
  const std::array peers{share(contextOf(to)), share(contextOf(from))};
  refuseWhileCapturing(*stream);
  for (const auto& peer : peers)
    stream->enqueue({.after = peer->outstanding()});
  copy();
  for (const auto& peer : peers)
    peer->addGate(stream->tail());
}

template <class Description> void transferBox(const Description* description, Order order = {}) {
  const auto [to, from] = targetAndSource(given(description));
  rt::Box box{description->WidthInBytes, description->Height};
  if constexpr (requires { description->Depth; })
    box.depth = description->Depth;
  transfer(to, from, box, order);
}

Side sideOf(const CUmemcpy3DOperand& operand, const CUextent3D& extent, size_t elementBytes) {
  if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
    const auto& [handle, offset] = operand.op.array;
    return {CU_MEMORYTYPE_ARRAY, 0, handle, offset.x * elementBytes, offset.y, offset.z};
  }
  require(operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER);
  const auto& pointer = operand.op.ptr;
  return {.address = pointer.ptr,
          .pitch = (pointer.rowLength ? pointer.rowLength : extent.width) * elementBytes,
          .height = pointer.layerHeight ? pointer.layerHeight : extent.height};
}

void fillRows(CUdeviceptr address, size_t pitch, unsigned value, unsigned valueBytes, size_t width,
              size_t height, Order order = {}) {
  fillSlices({address, pitch, value, valueBytes, width, height}, 0, 1, order.stream,
             order.blocking);
}

} // namespace

Copy makeCopy(const CUDA_MEMCPY3D& description) {
  const auto [to, from] = targetAndSource(description);
  return locate(to, from, {description.WidthInBytes, description.Height, description.Depth}).copy;
}

Fill makeFill(const CUDA_MEMSET_NODE_PARAMS& description, size_t slicePitch, size_t depth) {
  const auto& [address, pitch, value, valueBytes, width, height] = description;
  require(valueBytes == 1 || valueBytes == 2 || valueBytes == 4);
  require(address % valueBytes == 0 && (height == 1 || pitch % valueBytes == 0));
  const rt::Box box{offsetOf({.pitch = valueBytes}, 0, width, 0), height, depth};
  if (box.empty())
    return {description, {}, box};
  const Side side{.type = CU_MEMORYTYPE_DEVICE,
                  .address = address,
                  .pitch = height == 1 && depth == 1 ? 0 : pitch,
                  .height = pitch ? slicePitch / pitch : 0};
  return {description, locate(side, box).rows, box};
}

void fillSlices(const CUDA_MEMSET_NODE_PARAMS& slice, size_t slicePitch, size_t depth,
                CUstream handle, bool blocking) {
  Stream& stream = streamOf(handle);
  const Fill fill = makeFill(slice, slicePitch, depth);
  if (fill.box.empty())
    return;
  if (blocking && (stream.capture || !allocationAt(slice.dst).onDevice()))
    stream.complete([&] { instruments().fill(fill.to, fill.box, slice.value, slice.elementSize); });
  else
    submit(stream, {fill});
}

ArrayRows rowsOf(CUarray handle) {
  const Array& array = find<Array>(handle);
  return {array.elementBytes, array.extent.width};
}

void cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  transfer(unified(to), unified(from), {bytes});
}

void cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  transfer(unified(to), unified(from), {bytes}, async(stream));
}

void cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  transfer(device(to), host(from), {bytes});
}

void cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  transfer(device(to), host(from), {bytes}, async(stream));
}

void cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  transfer(host(to), device(from), {bytes});
}

void cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  transfer(host(to), device(from), {bytes}, async(stream));
}

void cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  transfer(device(to), device(from), {bytes});
}

void cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  transfer(device(to), device(from), {bytes}, async(stream));
}

void cuMemcpyPeer(CUdeviceptr to, CUcontext toContext, CUdeviceptr from, CUcontext fromContext,
                  size_t bytes) {
  betweenPeers(toContext, fromContext, [&] { transfer(device(to), device(from), {bytes}); });
}

void cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes,
                       CUstream stream) {
  transfer(device(to), device(from), {bytes}, async(stream));
}

void cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t bytes) {
  transfer(array(to, offset), device(from), {bytes});
}

void cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t bytes) {
  transfer(device(to), array(from, offset), {bytes});
}

void cuMemcpyHtoA_v2(CUarray to, size_t offset, const void* from, size_t bytes) {
  transfer(array(to, offset), host(from), {bytes});
}

void cuMemcpyHtoAAsync_v2(CUarray to, size_t offset, const void* from, size_t bytes,
                          CUstream stream) {
  transfer(array(to, offset), host(from), {bytes}, async(stream));
}

void cuMemcpyAtoH_v2(void* to, CUarray from, size_t offset, size_t bytes) {
  transfer(host(to), array(from, offset), {bytes});
}

void cuMemcpyAtoHAsync_v2(void* to, CUarray from, size_t offset, size_t bytes, CUstream stream) {
  transfer(host(to), array(from, offset), {bytes}, async(stream));
}

void cuMemcpyAtoA_v2(CUarray to, size_t toOffset, CUarray from, size_t fromOffset, size_t bytes) {
  transfer(array(to, toOffset), array(from, fromOffset), {bytes});
}

void cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) { transferBox(copy); }

void cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* copy) { transferBox(copy); }

void cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) {
  transferBox(copy, async(stream));
}

void cuMemcpy3D_v2(const CUDA_MEMCPY3D* copy) { transferBox(copy); }

void cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* copy, CUstream stream) {
  transferBox(copy, async(stream));
}

void cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* copy) {
  require(copy != nullptr);
  betweenPeers(copy->dstContext, copy->srcContext, [&] { transferBox(copy); });
}

void cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* copy, CUstream stream) {
  transferBox(copy, async(stream));
}

void cuMemcpyBatchAsync_v2(CUdeviceptr* targets, CUdeviceptr* sources, size_t* sizes, size_t count,
                           CUmemcpyAttributes* attributes, size_t*, size_t attributeCount,
                           CUstream stream) {
  require(targets && sources && sizes && attributes && attributeCount != 0);
  for (size_t index = 0; index < count; ++index)
    driver::cuMemcpyAsync(targets[index], sources[index], sizes[index], stream);
  const auto readsAtOnce = [](const CUmemcpyAttributes& attribute) {
    return attribute.srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
  };
  if (std::any_of(attributes, attributes + attributeCount, readsAtOnce))
    streamOf(stream).synchronize();
}

void cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP* copies, unsigned long long flags,
                             CUstream stream) {
  require(copies != nullptr && flags == 0);
  for (const CUDA_MEMCPY3D_BATCH_OP& copy : std::span(copies, count)) {
    size_t elementBytes = 1;
    for (const CUmemcpy3DOperand& operand : {copy.src, copy.dst}) {
      if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
        elementBytes = rowsOf(operand.op.array.array).elementBytes;
    }
    const auto& [width, height, depth] = copy.extent;
    transfer(sideOf(copy.dst, copy.extent, elementBytes),
             sideOf(copy.src, copy.extent, elementBytes), {width * elementBytes, height, depth},
             {stream, copy.srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL});
  }
}

void cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
  fillRows(to, 0, value, 1, count, 1);
}

void cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count) {
  fillRows(to, 0, value, 2, count, 1);
}

void cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
  fillRows(to, 0, value, 4, count, 1);
}

void cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  fillRows(to, 0, value, 1, count, 1, async(stream));
}

void cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  fillRows(to, 0, value, 2, count, 1, async(stream));
}

void cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  fillRows(to, 0, value, 4, count, 1, async(stream));
}

void cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                     size_t height) {
  fillRows(to, pitch, value, 1, width, height);
}

void cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                      size_t height) {
  fillRows(to, pitch, value, 2, width, height);
}

void cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height) {
  fillRows(to, pitch, value, 4, width, height);
}

void cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                       size_t height, CUstream stream) {
  fillRows(to, pitch, value, 1, width, height, async(stream));
}

void cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                        size_t height, CUstream stream) {
  fillRows(to, pitch, value, 2, width, height, async(stream));
}

void cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height,
                        CUstream stream) {
  fillRows(to, pitch, value, 4, width, height, async(stream));
}

} // namespace vgpu::driver
