#include "vm/profile/caches.h"

#include <algorithm>

namespace vgpu::vm::profile {

void L1Caches::startLaunch(uint64_t sharedBytesPerSm) {
  const uint64_t taken = std::min(sharedBytesPerSm / kLineBytes, kMostLines - kMostLines / 8);
  // The nearest power of two.
  mask_ = std::bit_floor((kMostLines - taken) * 4 / 3) - 1;
  launch_ += uint64_t{1} << 42; // Above every line's number.
}

L2Cache::L2Cache(uint64_t bytes)
    : pages_(bytes / kPageBytes), buckets_(std::bit_ceil(2 * pages_.size()), UINT32_MAX) {}

void L2Cache::startLaunch() {
  ++launch_;
  last_ = &nowhere_;
  traffic = {};
  touched_.clear();
  compactAt_ = 0;
}

unsigned L2Cache::miss(Page& page, uint64_t line, unsigned sectors) {
  // DRAM delivers 64 bytes at a time.
  const unsigned halves = sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1;
  const unsigned fetched = countSectors(halves & ~(page.present >> line % kPageLines * 4) & 0xf);
  page.present |= bitsOf(line, halves);
  if (inserted_ <= pages_.size()) {
    traffic.presumed += fetched;
    return 0;
  }
  traffic.read += fetched;
  return fetched;
}

unsigned L2Cache::store(uint64_t line, unsigned sectors, bool whole) {
  Page& page = pageOf(line);
  const unsigned fetched = whole ? 0 : fetch(page, line, sectors);
  const unsigned dirtied = countSectors(sectors & ~(page.dirty >> line % kPageLines * 4) & 0xf);
  page.present |= bitsOf(line, sectors);
  page.dirty |= bitsOf(line, sectors);
  return fetched + (inserted_ > pages_.size() ? dirtied : 0);
}

uint32_t& L2Cache::bucketOf(uint64_t number) {
  return buckets_[(number + (number >> 14) * 0x9e37) & (buckets_.size() - 1)];
}

L2Cache::Page& L2Cache::find(uint64_t number) {
  uint32_t index = bucketOf(number);
  while (index != UINT32_MAX && pages_[index].number != number)
    index = pages_[index].next;
  Page& page = pages_[index == UINT32_MAX ? insert(number) : index];
  if (page.launch != launch_) {
    page.launch = launch_;
    noteTouched(number);
  }
  return page;
}

uint32_t L2Cache::insert(uint64_t number) {
  const auto index = static_cast<uint32_t>(inserted_++ % pages_.size());
  Page& page = pages_[index];
  if (inserted_ > pages_.size()) {
    traffic.written += std::popcount(page.dirty);
    uint32_t* link = &bucketOf(page.number);
    while (*link != index)
      link = &pages_[*link].next;
    *link = page.next;
  }
  page = {.number = number, .next = bucketOf(number)};
  bucketOf(number) = index;
  return index;
}

void L2Cache::noteTouched(uint64_t number) {
  const uint64_t start = number * kPageBytes;
  if (!touched_.empty() && touched_.back().second == start)
    touched_.back().second += kPageBytes;
  else
    touched_.emplace_back(start, start + kPageBytes);
  if (touched_.size() < compactAt_)
    return;
  compact(touched_);
  compactAt_ = 2 * touched_.size() + 1024;
}

void compact(std::vector<std::pair<uint64_t, uint64_t>>& runs) {
  std::ranges::sort(runs);
  size_t kept = 0;
  for (const auto& run : runs) {
    if (kept > 0 && run.first <= runs[kept - 1].second)
      runs[kept - 1].second = std::max(runs[kept - 1].second, run.second);
    else
      runs[kept++] = run;
  }
  runs.resize(kept);
}

} // namespace vgpu::vm::profile
