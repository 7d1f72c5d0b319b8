// Undefined bits in memory, and on their way into and out of it.
#include "vm/check/taints.h"

#include <algorithm>

namespace vgpu::vm::check {
namespace {

using ptx::Space;

constexpr const char* kLeavesBlock = "a result in global memory";

uint64_t allBitsOf(unsigned bytes) { return ~uint64_t{0} >> (64 - 8 * bytes); }

Taint computedFrom(Taint taint, unsigned bytes) {
  return {taint.bits != 0 ? allBitsOf(bytes) : 0,
          static_cast<uint8_t>(taint.cause | Taint::kComputed)};
}

bool holdsUndefined(const Area& area) {
  return area.space == Space::Local || (area.taints && area.taints->any()) ||
         (area.buffer && !area.buffer->allWritten());
}

} // namespace

void ByteTaints::grow(uint64_t size) {
  if (size <= bits_.size())
    return;
  tainted_ += size - bits_.size();
  bits_.resize(size, 0xff);
  causes_.resize(size, 0);
}

void ByteTaints::clear() {
  bits_.clear();
  causes_.clear();
  tainted_ = 0;
}

bool ByteTaints::touches(uint64_t offset, uint64_t size) const {
  if (size == sizeof(uint32_t))
    return *reinterpret_cast<const uint32_t*>(&bits_[offset]) != 0;
  return std::any_of(&bits_[offset], &bits_[offset] + size, std::identity());
}

Taint ByteTaints::get(uint64_t offset, unsigned size) const {
  Taint taint;
  for (unsigned byte = 0; byte < size; ++byte)
    taint.add({uint64_t{bits_[offset + byte]} << 8 * byte, causes_[offset + byte]});
  return taint;
}

void ByteTaints::set(uint64_t offset, unsigned size, Taint taint) {
  for (unsigned byte = 0; byte < size; ++byte) {
    const auto bits = static_cast<uint8_t>(taint.bits >> 8 * byte);
    tainted_ += (bits != 0) - (std::exchange(bits_[offset + byte], bits) != 0);
    causes_[offset + byte] = taint.cause;
  }
}

void ByteTaints::markWritten(uint64_t offset, uint64_t size) {
  const auto bytes = std::span(bits_).subspan(offset, size);
  tainted_ -= size - std::ranges::count(bytes, 0);
  std::ranges::fill(bytes, 0);
}

uint8_t Sources::causeFor(const Site& site, const std::function<Source()>& describe) {
  const size_t index = std::ranges::find(sites_, &site) - sites_.begin();
  if (index == Taint::kComputed - 1)
    return 0;
  if (index == sites_.size()) {
    sites_.push_back(&site);
    sources_.push_back(describe());
  }
  return index + 1;
}

/// Null for global memory.
ByteTaints* BlockTaints::memoryOf(const Touch& touch, unsigned lane) {
  if (touch.area.space != Space::Local)
    return touch.area.taints;
  local_.resize(size_t{warps_} * kWarpSize);
  ByteTaints& memory = local_[touch.thread(lane)];
  memory.grow(touch.offset(lane) + touch.size);
  return &memory;
}

Taint BlockTaints::read(const Touch& touch, unsigned lane, unsigned element, unsigned size) {
  const uint64_t offset = touch.offset(lane) + uint64_t{element} * size;
  Taint taint;
  if (const ByteTaints* memory = memoryOf(touch, lane))
    taint = memory->get(offset, size);
  else if (!touch.area.buffer->allWritten())
    for (unsigned byte = 0; byte < size; ++byte)
      taint.bits |= touch.area.buffer->isWritten(offset + byte) ? 0 : uint64_t{0xff} << 8 * byte;
  if (taint.bits == 0 || taint.cause != 0)
    return taint;
  taint.cause = sources_.causeFor(touch.site, [&] {
    Spot spot = scene_.spotOf(touch, lane);
    spot.offset += int64_t{element} * size;
    return Sources::Source{"uninitialized", Scene::witness(touch, lane), spot};
  });
  return taint.cause != 0 ? taint : Taint{};
}

void BlockTaints::load(const Touch& touch) {
  const Step& step = *touch.site.step;
  for (const unsigned lane : Lanes{touch.lanes}) {
    const ByteTaints* memory = touch.area.taints ? touch.area.taints : memoryOf(touch, lane);
    if (memory && !memory->touches(touch.offset(lane), touch.size))
      continue;
    // A widened load's last elements are no part of the touch.
    const unsigned bytes = std::min<unsigned>(step.transfer.bytes, touch.size);
    for (unsigned element = 0; (element + 1) * bytes <= touch.size; ++element)
      set(step.results[element], touch.warp, lane, read(touch, lane, element, bytes));
  }
}

void BlockTaints::markWritten(const Touch& touch) {
  const Area& area = touch.area;
  if (area.space == Space::Local) {
    for (const unsigned lane : Lanes{touch.lanes})
      memoryOf(touch, lane)->markWritten(touch.offset(lane), touch.size);
  } else if (holdsUndefined(area)) {
    touch.forEachRun([&](uint64_t offset, uint64_t size) {
      area.taints ? area.taints->markWritten(offset, size) : area.buffer->markWritten(offset, size);
    });
  }
}

void BlockTaints::store(const Touch& touch) {
  markWritten(touch);
  const Step& step = *touch.site.step;
  const unsigned bytes = step.transfer.bytes;
  for (unsigned element = 0; element < step.transfer.count; ++element) {
    const Value source = step.sources[element + 1];
    for (const unsigned lane : Lanes{tainted(source, touch.warp) & touch.lanes}) {
      const Taint taint = get(source, touch.warp, lane);
      if (ByteTaints* memory = memoryOf(touch, lane))
        memory->set(touch.offset(lane) + uint64_t{element} * bytes, bytes, taint);
      else if (taint.cause >= Taint::kComputed && (taint.bits & allBitsOf(bytes)) != 0)
        report(touch.dispatch, touch.seat, lane, taint, kLeavesBlock);
    }
  }
}

void BlockTaints::update(const Touch& touch) {
  const Step& step = *touch.site.step;
  const unsigned bytes = step.transfer.bytes;
  for (const unsigned lane : Lanes{touch.lanes}) {
    const Taint old = read(touch, lane, 0, bytes);
    if (!step.results.empty())
      set(step.results[0], touch.warp, lane, old);
    if (touch.site.exchanges) {
      store(touch.only(1U << lane));
      continue;
    }
    Taint taint = old;
    for (const Value source : std::span(step.sources).subspan(1))
      taint.add(get(source, touch.warp, lane));
    if ((taint.bits & allBitsOf(bytes)) == 0)
      continue;
    if (ByteTaints* memory = memoryOf(touch, lane)) {
      memory->set(touch.offset(lane), bytes, computedFrom(taint, bytes));
    } else {
      report(touch.dispatch, touch.seat, lane, taint, kLeavesBlock);
      markWritten(touch.only(1U << lane));
    }
  }
}

void BlockTaints::access(const Touch& touch) {
  if (touch.area.space == Space::Const || (!active() && !holdsUndefined(touch.area)))
    return;
  const StepKind kind = touch.site.step->kind;
  if (kind == StepKind::Load) {
    if (holdsUndefined(touch.area))
      load(touch);
  } else if (kind == StepKind::Store) {
    store(touch);
  } else if (kind == StepKind::Atomic) {
    update(touch);
  } else if (touch.access != Access::Read) {
    markWritten(touch);
  } else if (touch.site.role == Role::HostCall && touch.size <= sizeof(uint64_t)) {
    const unsigned lane = *Lanes{touch.lanes};
    if (const Taint taint = read(touch, lane, 0, touch.size); taint.bits != 0)
      report(touch.dispatch, touch.seat, lane, taint, "what is printed");
  }
}

} // namespace vgpu::vm::check
