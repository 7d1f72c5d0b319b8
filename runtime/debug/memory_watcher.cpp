#include "runtime/debug/memory_watcher.h"

#include "runtime/status.h"

#include <algorithm>

namespace vgpu::debug {
namespace {

using ptx::Space;
using rt::text;
using Trigger = WatchedMemory::Trigger;

bool counts(Trigger trigger, vm::Access access) {
  return trigger == Trigger::Access ||
         access != (trigger == Trigger::Read ? vm::Access::Write : vm::Access::Read);
}

} // namespace

void MemoryWatcher::reset(const Symbols& symbols, Breakpoints& breakpoints) {
  symbols_ = &symbols;
  watches_.clear();
  for (auto& [number, each] : breakpoints.all)
    if (each.memory && each.enabled) {
      Watch& watch = watches_.emplace_back(&each, cellOf(each.memory->place, each.memory->owner));
      watch.bytes = contents(watch);
    }
  copying_ = true;
}

MemoryWatcher::Cell MemoryWatcher::cellOf(vm::Place place, const Thread& thread) const {
  if (place.space == Space::Local)
    return {place.space, place.address, thread};
  if (place.space != Space::Shared && place.space != Space::SharedCluster)
    return {place.space, place.address};
  ptx::Extent block = thread.warp.block;
  uint64_t rank = place.address >> vm::kSharedRankShift;
  for (unsigned axis = 0; place.space == Space::SharedCluster && axis < 3; ++axis) {
    const uint32_t size = symbols_->launch().cluster[axis];
    block[axis] = block[axis] / size * size + std::exchange(rank, rank / size) % size;
  }
  return {Space::Shared, place.address & vm::kSharedOffsetMask, {{block}}};
}

std::vector<std::byte> MemoryWatcher::contents(const Watch& watch) const {
  const Scope scope(*symbols_, watch.cell.owner);
  const vm::Place place{watch.cell.space, watch.cell.address};
  if (std::byte first{}; !scope.memory().read(place, {&first, 1}))
    return {};
  std::vector<std::byte> bytes(watch.watchpoint->memory->type->size);
  return scope.memory().read(place, bytes) ? bytes : std::vector<std::byte>();
}

void MemoryWatcher::note(const vm::Dispatch& dispatch, unsigned warp, unsigned lane,
                         vm::Place place, uint64_t size, vm::Access access) {
  const Thread thread{{dispatch.blockIndex(), dispatch.warpInBlock(warp)}, lane};
  const Cell cell = cellOf(place, thread);
  for (Watch& watch : watches_) {
    const WatchedMemory& watched = *watch.watchpoint->memory;
    const uint64_t begin = watch.cell.address;
    if (!watch.touch && cell.address < begin + watched.type->size && begin < cell.address + size &&
        cell.space == watch.cell.space && cell.owner == watch.cell.owner &&
        counts(watched.trigger, access) && dispatch.instruction())
      watch.touch = {thread, dispatch.instruction(), access, std::max(cell.address, begin) - begin};
  }
}

void MemoryWatcher::memory(const vm::MemoryEvent& event) {
  if (idle())
    return;
  for (const unsigned warp : vm::Warps{event.dispatch.warps()})
    for (const unsigned lane : vm::Lanes{event.dispatch.lanes(warp)})
      note(event.dispatch, warp, lane, event.place(warp, lane), event.size, event.access);
}

void MemoryWatcher::range(const vm::RangeEvent& event) {
  if (!idle())
    note(event.dispatch, event.warp, event.lane, event.place, event.size, event.access);
}

std::vector<MemoryWatcher::Hit> MemoryWatcher::takeHits() {
  // Queued copies land with no event, at the latest when their block ends.
  const bool mayHaveCopied = std::exchange(copying_, symbols_->stepper().hasQueuedCopies());
  std::vector<Hit> hits;
  for (Watch& watch : watches_) {
    if (!watch.touch && !mayHaveCopied && !copying_ && !watch.bytes.empty())
      continue;
    const std::vector<std::byte> before = std::exchange(watch.bytes, contents(watch));
    const bool changed = !before.empty() && !watch.bytes.empty() && before != watch.bytes;
    if (watch.watchpoint->memory->trigger == Trigger::Change ? changed
                                                             : watch.touch && !watch.bytes.empty())
      hits.push_back({watch.watchpoint,
                      watch.touch ? std::optional(watch.touch->thread) : std::nullopt,
                      describe(watch, changed ? before : watch.bytes)});
    watch.touch.reset();
  }
  return hits;
}

std::string MemoryWatcher::describe(const Watch& watch, std::span<const std::byte> before) const {
  const WatchedMemory& watched = *watch.watchpoint->memory;
  const auto differing = std::ranges::mismatch(before, watch.bytes).in1;
  const bool changed = differing != before.end();
  const uint64_t offset = changed ? differing - before.begin() : watch.touch->offset;

  // Of an array, only the element in question is shown.
  std::string name = watched.expression.find('@') != std::string::npos
                         ? text("(", watched.expression, ")")
                         : watched.expression;
  TypePtr type = watched.type;
  uint64_t start = 0;
  while (type->kind == Type::Kind::Array) {
    type = type->target();
    const uint64_t index = (offset - start) / type->size;
    name += text("[", index, "]");
    start += index * type->size;
  }
  const auto shown = [&](std::span<const std::byte> bytes) {
    return textOf(*type, bytes.subspan(start), {});
  };
  std::string message =
      changed ? text(name, " changes from ", shown(before), " to ", shown(watch.bytes))
              : text(name, " is ", shown(before));
  if (!watch.touch)
    return message + "\nwritten by an asynchronous copy";
  const Touch& touch = *watch.touch;
  const Location location = symbols_->locate(*touch.instruction);
  return text(message, touch.access == vm::Access::Read ? "\nread" : "\nwritten", " by block ",
              textOf(touch.thread.warp.block), ", thread ",
              textOf(symbols_->stepper().shape().indexOf(touch.thread.number())), " at ",
              fileAndLine(location), ": ", location.text);
}

} // namespace vgpu::debug
