// Advice and prefetches for managed memory. The host and the devices share its one copy, so they
// move nothing: they are checked, and remembered for cuMemRangeGetAttribute and the profiler.
#include "runtime/driver/allocations.h"
#include "runtime/driver/streams.h"
#include "runtime/profile/profiler.h"

namespace vgpu::driver {
namespace {

/// A number for each address, held as runs.
class Runs {
public:
  void assign(rt::Span span, int value) {
    const int behind = at(span.end());
    starts_.erase(starts_.lower_bound(span.start), starts_.upper_bound(span.end()));
    starts_[span.start] = value;
    starts_[span.end()] = behind;
  }

  /// CU_DEVICE_INVALID unless the whole span has one value.
  int throughout(rt::Span span) const {
    const int value = at(span.start);
    const bool same = std::all_of(starts_.upper_bound(span.start), starts_.lower_bound(span.end()),
                                  [value](const auto& run) { return run.second == value; });
    return same ? value : CU_DEVICE_INVALID;
  }

private:
  int at(uint64_t address) const { return std::prev(starts_.upper_bound(address))->second; }

  std::map<uint64_t, int> starts_{{0, CU_DEVICE_INVALID}};
};

} // namespace

/// The values are devices or CU_DEVICE_CPU; for a yes or no, anything but CU_DEVICE_INVALID is yes.
struct Advice {
  Runs readMostly, preferred, lastPrefetch;
  std::map<int, Runs> accessedBy;
};

namespace {

Advice& adviceFor(CUdeviceptr address, size_t bytes) {
  const rt::Allocation allocation = allocationAt(address);
  require(allocation.kind == rt::MemoryKind::Managed && bytes != 0 &&
          bytes <= allocation.end() - address);
  // Managed variables have no block to keep their advice in.
  static Advice& ofVariables = *new Advice;
  Block* block = blockAt(allocation.address);
  if (!block)
    return ofVariables;
  if (!block->advice)
    block->advice = std::make_shared<Advice>();
  return *block->advice;
}

int processorAt(const CUmemLocation& location) {
  const bool onHost = location.type >= CU_MEM_LOCATION_TYPE_HOST &&
                      location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT;
  return onHost ? CU_DEVICE_CPU : static_cast<int>(deviceAt(location));
}

CUmemLocation locationOf(int processor) {
  if (processor == CU_DEVICE_INVALID)
    return {CU_MEM_LOCATION_TYPE_INVALID, processor};
  return {processor == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE,
          processor};
}

int singleAttribute(const Advice& advice, CUmem_range_attribute which, rt::Span span) {
  switch (which) {
  case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY:
    return advice.readMostly.throughout(span) != CU_DEVICE_INVALID;
  case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION:
  case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID:
    return advice.preferred.throughout(span);
  case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE:
    return locationOf(advice.preferred.throughout(span)).type;
  case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION:
  case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID:
    return advice.lastPrefetch.throughout(span);
  case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE:
    return locationOf(advice.lastPrefetch.throughout(span)).type;
  default:
    fail(CUDA_ERROR_INVALID_VALUE);
  }
}

} // namespace

void cuMemAdvise_v2(CUdeviceptr address, size_t bytes, CUmem_advise what, CUmemLocation location) {
  Advice& advice = adviceFor(address, bytes);
  const rt::Span span{address, bytes};
  switch (what) {
  case CU_MEM_ADVISE_SET_READ_MOSTLY:
    return advice.readMostly.assign(span, 1);
  case CU_MEM_ADVISE_UNSET_READ_MOSTLY:
    return advice.readMostly.assign(span, CU_DEVICE_INVALID);
  case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
    return advice.preferred.assign(span, processorAt(location));
  case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION:
    return advice.preferred.assign(span, CU_DEVICE_INVALID);
  case CU_MEM_ADVISE_SET_ACCESSED_BY:
    return advice.accessedBy[processorAt(location)].assign(span, 1);
  case CU_MEM_ADVISE_UNSET_ACCESSED_BY:
    return advice.accessedBy[processorAt(location)].assign(span, CU_DEVICE_INVALID);
  default:
    fail(CUDA_ERROR_INVALID_VALUE);
  }
}

void cuMemAdvise(CUdeviceptr address, size_t bytes, CUmem_advise what, CUdevice device) {
  driver::cuMemAdvise_v2(address, bytes, what, locationOf(device));
}

void cuMemPrefetchAsync_v2(CUdeviceptr address, size_t bytes, CUmemLocation location,
                           unsigned flags, CUstream handle) {
  Stream& stream = streamOf(handle);
  require(flags == 0);
  const int processor = processorAt(location);
  adviceFor(address, bytes).lastPrefetch.assign({address, bytes}, processor);
  static_assert(rt::Residency::kHost == CU_DEVICE_CPU);
  if (auto* profiler = instruments().find<rt::Profiler>(); profiler && !stream.capture)
    stream.enqueue({.run = [=] { profiler->prefetch(address, bytes, processor); }});
}

void cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream) {
  driver::cuMemPrefetchAsync_v2(address, bytes, locationOf(device), 0, stream);
}

void cuMemPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count,
                             CUmemLocation* locations, size_t* firstUses, size_t locationCount,
                             unsigned long long flags, CUstream stream) {
  require(addresses && sizes && locations && locationCount != 0 && given(firstUses) == 0);
  for (size_t index = 0, location = 0; index < count; ++index) {
    if (location + 1 < locationCount && firstUses[location + 1] == index)
      ++location;
    driver::cuMemPrefetchAsync_v2(addresses[index], sizes[index], locations[location], flags,
                                  stream);
  }
}

// Discarded memory may hold anything afterwards, so it may as well hold what it did.
void cuMemDiscardBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count,
                            unsigned long long flags, CUstream stream) {
  streamOf(stream);
  require(addresses && sizes && flags == 0);
  for (size_t index = 0; index < count; ++index)
    adviceFor(addresses[index], sizes[index]);
}

void cuMemDiscardAndPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count,
                                       CUmemLocation* locations, size_t* firstUses,
                                       size_t locationCount, unsigned long long flags,
                                       CUstream stream) {
  driver::cuMemPrefetchBatchAsync(addresses, sizes, count, locations, firstUses, locationCount,
                                  flags, stream);
}

void cuStreamAttachMemAsync(CUstream handle, CUdeviceptr address, size_t bytes, unsigned flags) {
  const Stream& stream = streamOf(handle);
  const rt::Allocation allocation = allocationAt(address);
  require(allocation.kind == rt::MemoryKind::Managed && allocation.address == address &&
          (bytes == 0 || bytes == allocation.size));
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
          (flags == CU_MEM_ATTACH_SINGLE && !stream.isLegacy()));
}

void cuMemRangeGetAttribute(void* result, size_t resultBytes, CUmem_range_attribute which,
                            CUdeviceptr address, size_t bytes) {
  const Advice& advice = adviceFor(address, bytes);
  require(result != nullptr && resultBytes != 0 && resultBytes % sizeof(int) == 0);
  const std::span values(static_cast<int*>(result), resultBytes / sizeof(int));
  if (which != CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
    require(values.size() == 1);
    values[0] = singleAttribute(advice, which, {address, bytes});
    return;
  }
  std::ranges::fill(values, CU_DEVICE_INVALID);
  auto next = values.begin();
  for (const auto& [processor, runs] : advice.accessedBy) {
    if (next != values.end() && runs.throughout({address, bytes}) != CU_DEVICE_INVALID)
      *next++ = processor;
  }
}

void cuMemRangeGetAttributes(void** results, size_t* resultBytes, CUmem_range_attribute* which,
                             size_t count, CUdeviceptr address, size_t bytes) {
  require(results && resultBytes && which);
  for (size_t index = 0; index < count; ++index)
    driver::cuMemRangeGetAttribute(results[index], resultBytes[index], which[index], address,
                                   bytes);
}

} // namespace vgpu::driver
