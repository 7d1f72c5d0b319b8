// Special registers, and the other values that depend on where a thread runs.
#include "vm/engine/executor.h"

#include <chrono>

namespace vgpu::vm {
namespace {

using enum ptx::Special;

constexpr uint32_t kWarpsPerMultiprocessor = 64;

uint64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

LaneMask laneMask(ptx::Special special, unsigned lane) {
  const LaneMask own = LaneMask{1} << lane;
  const LaneMask lower = own - 1;
  // clang-format off
  switch (special) {
  case LanemaskEq: return own;
  case LanemaskLe: return lower | own;
  case LanemaskLt: return lower;
  case LanemaskGe: return ~lower;
  default:         return ~(lower | own);
  }
  // clang-format on
}

/// Those that are the same for a whole block.
uint64_t blockValue(ptx::Special special, unsigned axis, const Executor& x, const Block& block) {
  const Launch& launch = x.launch;
  const ptx::Extent index = x.team->indexOf(block);
  if (special <= ClusterNctaid && axis > 2)
    return 0;
  // clang-format off
  switch (special) {
  case Ntid:              return launch.block[axis];
  case Ctaid:             return index[axis];
  case Nctaid:            return launch.grid[axis];
  case Clusterid:         return index[axis] / launch.cluster[axis];
  case Nclusterid:        return launch.grid[axis] / launch.cluster[axis];
  case ClusterCtaid:      return index[axis] % launch.cluster[axis];
  case ClusterNctaid:     return launch.cluster[axis];
  case ClusterCtarank:    return block.rank;
  case ClusterNctarank:   return volumeOf(launch.cluster);
  case IsExplicitCluster: return launch.explicitCluster;
  case Envreg:            return axis == 1 ? launch.gridBarrier >> 32 : axis == 2 ? launch.gridBarrier : 0;
  case Nwarpid:           return kWarpsPerMultiprocessor;
  case Nsmid:             return x.machine.options().multiprocessors;
  case Smid:              return (index[0] + uint64_t{launch.grid[0]} * (index[1] + uint64_t{launch.grid[1]} * index[2])) %
                                 x.machine.options().multiprocessors;
  case Gridid:            return launch.id;
  case Clock:
  case Clock64:           return x.team->clock;
  case ClockHi:           return x.team->clock >> 32;
  case Globaltimer:
  case GlobaltimerLo:     return nanoseconds();
  case GlobaltimerHi:     return nanoseconds() >> 32;
  case DynamicSmemSize:   return launch.dynamicSharedBytes;
  case TotalSmemSize:     return (x.team->shape.sharedBytes + 127) / 128 * 128;
  case AggrSmemSize:      return (x.team->shape.sharedBytes + 127) / 128 * 128 + kSharedBase;
  case ReservedSmemOffsetEnd:
  case ReservedSmemOffsetCap: return kSharedBase;
  default:                return 0; // Performance counters are off, and no graph runs on the device.
  }
  // clang-format on
}

template <class LaneValue> void writeEachLane(const Op* op, Executor& x, LaneValue valueOf) {
  Register& held = x.spare(Width::Narrow);
  for (const unsigned warp : Warps{x.path.warps})
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      held.ownLanes<uint32_t>(warp)[lane] = valueOf(warp, lane);
  held.setOwn();
  x.merge(x[op->result], held);
}

const Op* readBlockIndex(const Op* op, Executor& x) {
  const Block& block = x.team->blockOf(*x.bundle, 0);
  x.write(op, {op->offset == 0 ? x.bundle->blockIndex.pattern : &kUniform,
               x.team->origin[op->offset] + block.offset[op->offset]});
  return op + 1;
}

const Op* readSpecial(const Op* op, Executor& x) {
  const ptx::Special special = op->step->special;
  const auto axis = static_cast<unsigned>(op->offset);
  const Bundle& bundle = *x.bundle;
  if (special == Tid && axis < 3) {
    x.write(op, bundle.threadIndex[axis]);
  } else if (special == Laneid || special == Warpid) {
    x.write(op, special == Laneid ? bundle.laneIndex : bundle.warpIndex);
  } else if (special >= LanemaskEq && special <= LanemaskGt) {
    writeEachLane(op, x, [&](unsigned, unsigned lane) { return laneMask(special, lane); });
  } else if (x.team->shape.gang > 1 && (special == Smid || special == Clusterid)) {
    writeEachLane(op, x, [&](unsigned warp, unsigned) {
      return blockValue(special, axis, x, x.team->blockOf(bundle, warp));
    });
  } else {
    x.write(op, {&kUniform, blockValue(special, axis, x, x.team->blockOf(bundle, 0))});
    // A loop that reads a clock waits for time to pass, and other threads should use that time.
    if (special >= Clock && special <= GlobaltimerHi)
      x.polled();
  }
  return op + 1;
}

const Op* readSharedOrigin(const Op* op, Executor& x) {
  const uint32_t start = op->offset != 0 ? x.team->shape.program->staticSharedBytes : 0;
  const uint32_t rank = x.team->blockOf(*x.bundle, 0).rank;
  x.write(op, {&kUniform, (rank << kSharedRankShift) + kSharedBase + start});
  return op + 1;
}

const Op* recognise(const Op* op, Executor& x) {
  Register& held = x[op->result];
  if (held.pattern)
    return op + 1;
  std::array<int64_t, size_t{kMaxWarps} * kWarpSize> values; // NOLINT(*-member-init)
  const uint64_t first = held.at(0, 0);
  const unsigned count = x.bundle->warps * kWarpSize;
  for (unsigned lane = 0; lane < count; ++lane) {
    const uint64_t distance = held.at(lane / kWarpSize, lane % kWarpSize) - first;
    values[lane] =
        held.width == Width::Wide ? static_cast<int64_t>(distance) : static_cast<int32_t>(distance);
  }
  if (const Patterned found = x.bundle->patterns.intern({values.data(), count}); found.pattern)
    held.set({found.pattern, found.base + first});
  return op + 1;
}

} // namespace

Handler specialHandler(const Step& step) {
  if (step.kind == StepKind::Recognise)
    return recognise;
  if (step.kind == StepKind::SharedOrigin)
    return readSharedOrigin;
  return step.special == Ctaid && step.offset < 3 ? readBlockIndex : readSpecial;
}

} // namespace vgpu::vm
