#include "vm/engine/bundle.h"

#include "vm/engine/chain.h"
#include "vm/engine/team.h"

#include <algorithm>

namespace vgpu::vm {

Bundle::Bundle(const TeamShape& shape, const Code& code, unsigned first, unsigned warps)
    : first(first), warps(warps), windows(code.windows), derivations(code.derivations),
      chains(code.chains.size()), patterns(warps), rendezvous(warps) {
  for (const Slot& slot : shape.program->slots)
    registers.push_back({.width = slot.width});
  for (const Width width : {Width::Predicate, Width::Narrow, Width::Wide})
    registers.push_back({.width = width});

  const unsigned wholeTiles = (warps + kMostTileWarps - 1) / kMostTileWarps * kMostTileWarps;
  const auto linesOf = [&](const Register& held) {
    return ((wholeTiles + 1) * warpBytes(held.width) + sizeof(Line) - 1) / sizeof(Line);
  };
  size_t lines = 0;
  for (const Register& held : registers)
    lines += linesOf(held);
  // Most of the room is never touched: a register with a pattern needs none.
  room_ = std::make_unique_for_overwrite<Line[]>(lines);
  Line* next = room_.get();
  for (Register& held : registers) {
    held.common = next->bytes;
    held.own = held.common + warpBytes(held.width);
    held.ownOffsets = kEndToEnd[static_cast<size_t>(held.width)].data();
    next += linesOf(held);
  }

  for (unsigned warp = 0; warp < warps; ++warp) {
    const unsigned before = (first + warp) % shape.blockWarps() * kWarpSize;
    threads[warp] = kAllLanes >> (kWarpSize - std::min(kWarpSize, shape.blockThreads() - before));
    sharedBias[warp] = static_cast<int32_t>(warp / shape.blockWarps() * shape.sharedStride());
  }
  findIndexPatterns(shape);
}

Bundle::~Bundle() = default;

void Bundle::findIndexPatterns(const TeamShape& shape) {
  std::vector<int64_t> values(size_t{warps} * kWarpSize);
  const auto patternOf = [&](auto valueOf) {
    for (unsigned lane = 0; lane < values.size(); ++lane)
      values[lane] = valueOf(shape.ownerOf(first + lane / kWarpSize, lane % kWarpSize));
    return patterns.intern(values);
  };
  using Owner = TeamShape::Owner;
  for (unsigned axis = 0; axis < 3; ++axis)
    threadIndex[axis] =
        shape.block[axis] == 1
            ? Patterned{&kUniform, 0}
            : patternOf([&](Owner owner) { return shape.indexOf(owner.thread)[axis]; });
  laneIndex = patternOf([](Owner owner) { return owner.thread % kWarpSize; });
  warpIndex = patternOf([](Owner owner) { return owner.thread / kWarpSize; });
  const auto placeInGang = [&](Owner owner) { return shape.gang > 1 ? owner.block : 0; };
  blockIndex = patternOf(placeInGang);
  sharedOffset = patternOf([&](Owner owner) { return placeInGang(owner) * shape.sharedStride(); });
}

void Bundle::reset(const TeamShape& shape) {
  const std::vector<Slot>& slots = shape.program->slots;
  for (size_t index = 0; index < slots.size(); ++index)
    registers[index].setUniform(slots[index].initial);
  std::ranges::fill(windows, Window{});
  if (patterns.full()) {
    patterns = PatternTable(warps);
    std::ranges::fill(derivations, Derivation{});
    findIndexPatterns(shape);
  }
}

void Bundle::start(const Op* op) {
  LaneMask* lanes = newLanes();
  live = threads;
  std::memcpy(lanes, threads.data(), sizeof(threads));
  paths.emplace_back(op, ~WarpMask{0} >> (kMaxWarps - warps), lanes);
}

LaneMask* Bundle::newLanes() {
  if (spareLanes_.empty())
    return allLanes_.emplace_back(std::make_unique<WarpLanes>())->data();
  LaneMask* lanes = spareLanes_.back();
  spareLanes_.pop_back();
  return lanes;
}

void Bundle::growLocal(uint64_t bytes) {
  localBytes = bytes;
  local.resize((bytes + 3) / 4 * warps * kWarpSize);
}

} // namespace vgpu::vm
