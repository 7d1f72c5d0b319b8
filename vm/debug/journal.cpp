#include "vm/debug/journal.h"

#include "vm/windows.h"

#include <algorithm>
#include <utility>

namespace vgpu::vm {

UndoLog::Page* UndoLog::pageAt(const AddressMap& memory, uint64_t address) {
  if (latest_ && latest_->holds(address))
    return latest_;
  if (const auto found = pages_.upper_bound(address);
      found != pages_.end() && found->second.holds(address))
    return latest_ = &found->second;
  const std::optional<Region> region = memory.find(address);
  if (!region || !region->writable)
    return nullptr;
  const uint64_t aligned = address & -kPageBytes;
  const uint64_t begin = std::max(aligned, region->address);
  const uint64_t end = std::min(aligned + kPageBytes, region->address + region->size);
  const std::byte* bytes = region->host + (begin - region->address);
  return latest_ = &(pages_[end] = {begin, {bytes, bytes + (end - begin)}});
}

void UndoLog::note(const AddressMap& memory, uint64_t address, uint64_t size) {
  while (size > 0) {
    Page* page = pageAt(memory, address);
    if (!page)
      return;
    const uint64_t offset = address - page->address;
    const uint64_t count = std::min({size, 64 - offset % 64, page->before.size() - offset});
    page->written[offset / 64] |= ~uint64_t{0} >> (64 - count) << offset % 64;
    address += count;
    size -= count;
  }
}

void UndoLog::extend(UndoLog later) {
  pages_.merge(later.pages_);
  for (const auto& [end, page] : later.pages_)
    std::ranges::transform(pages_[end].written, page.written, pages_[end].written.begin(),
                           std::bit_or());
}

void UndoLog::undo(const AddressMap& memory) const {
  for (const auto& [end, page] : pages_) {
    const std::optional<Region> region = memory.find(page.address);
    if (!region || end > region->address + region->size)
      continue;
    std::byte* bytes = region->host + (page.address - region->address);
    for (size_t first = 0; first < page.before.size(); first += 64) {
      const uint64_t written = page.written[first / 64];
      if (written == ~uint64_t{0} && first + 64 <= page.before.size()) {
        std::memcpy(bytes + first, &page.before[first], 64);
        continue;
      }
      for (const unsigned byte : SetBits<uint64_t>{written})
        if (first + byte < page.before.size())
          bytes[first + byte] = page.before[first + byte];
    }
  }
}

UndoLog Journal::turnPage(Promises promises) {
  UndoLog finished = std::exchange(log_, {});
  promises_ = std::move(promises);
  for (const auto [address, size] : promises_)
    log_.note(memory_, address, size);
  return finished;
}

void Journal::beforeStep(const Dispatch& dispatch) {
  const Step& step = dispatch.step();
  if (!step.accessesMemory() || step.kind == StepKind::Load ||
      (step.space != ptx::Space::Global && step.space != ptx::Space::Generic))
    return;
  const Register& base = dispatch.value(step.sources[0]);
  for (const unsigned warp : Warps{dispatch.warps()}) {
    // Neighbouring lanes mostly write neighbouring bytes, which are then noted as one range.
    Range run{0, 0};
    for (const unsigned lane : Lanes{dispatch.lanes(warp)}) {
      const uint64_t address = base.at(warp, lane) + static_cast<uint64_t>(step.offset);
      if (address >= kSharedWindow)
        continue;
      if (address != run.address + run.size) {
        log_.note(memory_, run.address, run.size);
        run = {address, 0};
      }
      run.size += step.transfer.size();
    }
    log_.note(memory_, run.address, run.size);
  }
}

void Journal::range(const RangeEvent& event) {
  if (event.access == Access::Read || event.place.space != ptx::Space::Global)
    return;
  log_.note(memory_, event.place.address, event.size);
  if (event.dispatch.instruction()->opcode() == "cp")
    promises_.insert({event.place.address, event.size});
}

} // namespace vgpu::vm
