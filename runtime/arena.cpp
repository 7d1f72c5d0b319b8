#include "runtime/arena.h"

#include "runtime/model.h"
#include "runtime/status.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace vgpu::rt {
namespace {

/// Asking for the same place each time gives a program the same pointers on every run.
constexpr uint64_t kPreferredDeviceBase = 0x2000'0000'0000;
constexpr uint64_t kSmallestGap = 64 * kKB, kLargestGap = 64 * kMB;
constexpr uint64_t kSmallestMapping = 64 * kMB;
constexpr uint64_t kWorthASystemCall = 256 * kKB;
constexpr size_t kRestingSpans = 1024;

void* pointerTo(uint64_t address) { return reinterpret_cast<void*>(address); }

std::optional<Span> map(uint64_t hint, uint64_t size, int protection) {
  void* start =
      mmap(pointerTo(hint), size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    return std::nullopt;
  return Span{reinterpret_cast<uint64_t>(start), size};
}

Span reserveUpTo(uint64_t size) {
  // Under `ulimit -v`, leave as much again for the bytes behind the addresses, and for the host.
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0)
    size = std::min<uint64_t>(size, std::max(limit.rlim_cur / 3, kSmallestMapping));
  for (; size >= kSmallestMapping; size /= 4) {
    if (const auto span = map(kPreferredDeviceBase, roundUp(size, kSmallestMapping), PROT_NONE))
      return *span;
  }
  throw Failure(Status::OutOfMemory, "the process has no address space left for a device");
}

} // namespace

bool pin(Span span, bool forWriting) {
  // Linux 5.14 added these. An older kernel refuses them even for no bytes at all.
  constexpr int kPopulateRead = 22, kPopulateWrite = 23;
  const uint64_t first = span.start / getpagesize() * getpagesize();
  const int populate = forWriting ? kPopulateWrite : kPopulateRead;
  const int advice = madvise(pointerTo(first), 0, populate) == 0 ? populate : MADV_NORMAL;
  return madvise(pointerTo(first), span.end() - first, advice) == 0;
}

void FreeList::insert(Span span) {
  if (span.size == 0)
    return;
  sizeByStart_.emplace(span.start, span.size);
  bySize_.emplace(span.size, span.start);
}

void FreeList::erase(Span span) {
  sizeByStart_.erase(span.start);
  bySize_.erase({span.size, span.start});
}

void FreeList::add(Span span) {
  if (const auto next = sizeByStart_.find(span.end()); next != sizeByStart_.end()) {
    span.size += next->second;
    erase({next->first, next->second});
  }
  if (const auto next = sizeByStart_.lower_bound(span.start); next != sizeByStart_.begin()) {
    const Span before{std::prev(next)->first, std::prev(next)->second};
    if (before.end() == span.start) {
      erase(before);
      span = {before.start, before.size + span.size};
    }
  }
  insert(span);
}

std::optional<Span> FreeList::take(uint64_t size, uint64_t alignment) {
  size = roundUp(size, kGranule);
  alignment = std::max(alignment, kGranule);
  const auto best = bySize_.lower_bound({size + alignment - kGranule, 0});
  if (best == bySize_.end())
    return std::nullopt;
  const Span found{best->second, best->first};
  const Span taken{roundUp(found.start, alignment), size};
  erase(found);
  insert({found.start, taken.start - found.start});
  insert({taken.end(), found.end() - taken.end()});
  return taken;
}

AddressSpace::AddressSpace(uint64_t size) : whole_(reserveUpTo(size)) {
  free_.add({whole_.start + kSmallestGap, whole_.size - kSmallestGap});
}

AddressSpace::~AddressSpace() { munmap(pointerTo(whole_.start), whole_.size); }

Span AddressSpace::take(uint64_t size, uint64_t alignment) {
  if (size < whole_.size && alignment < whole_.size) {
    const uint64_t withGap = size + std::clamp(size, kSmallestGap, kLargestGap);
    if (const auto span = free_.take(withGap, alignment))
      return *span;
    for (; !resting_.empty(); resting_.pop_front())
      free_.add(resting_.front());
    if (const auto span = free_.take(withGap, alignment))
      return *span;
  }
  throw Failure(Status::OutOfMemory, text("the device has no addresses for ", size, " bytes"));
}

void AddressSpace::giveBack(Span span) {
  resting_.push_back(span);
  if (resting_.size() <= kRestingSpans)
    return;
  free_.add(resting_.front());
  resting_.pop_front();
}

Arena::~Arena() {
  for (const Span& mapping : mappings_)
    munmap(pointerTo(mapping.start), mapping.size);
}

void Arena::grow(uint64_t atLeast) {
  const uint64_t doubled = kSmallestMapping << std::min<size_t>(mappings_.size(), 6);
  const auto mapping =
      map(0, roundUp(std::max(atLeast, doubled), kSmallestMapping), PROT_READ | PROT_WRITE);
  if (!mapping)
    throw Failure(Status::OutOfMemory, text("the host cannot supply ", atLeast, " bytes"));
  if (hugePages_)
    madvise(pointerTo(mapping->start), mapping->size, MADV_HUGEPAGE);
  mappings_.push_back(*mapping);
  free_.add(*mapping);
}

Span Arena::take(uint64_t size, uint64_t alignment) {
  if (const auto span = free_.take(size, alignment))
    return *span;
  grow(size + alignment + FreeList::kGranule);
  return *free_.take(size, alignment);
}

void Arena::giveBack(Span span) {
  if (span.size >= kWorthASystemCall)
    clear(span);
  free_.add(span);
}

void Arena::clear(Span span) {
  const uint64_t page = getpagesize();
  const uint64_t first = roundUp(span.start, page), last = span.end() / page * page;
  if (span.size < kWorthASystemCall || madvise(pointerTo(first), last - first, MADV_DONTNEED)) {
    std::memset(pointerTo(span.start), 0, span.size);
    return;
  }
  std::memset(pointerTo(span.start), 0, first - span.start);
  std::memset(pointerTo(last), 0, span.end() - last);
}

} // namespace vgpu::rt
