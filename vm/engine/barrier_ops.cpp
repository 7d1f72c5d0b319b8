// A block's sixteen barriers, and the cluster's one.
#include "vm/engine/executor.h"
#include "vm/observer.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

bool reduces(BarrierKind kind) { return kind >= BarrierKind::Count && kind <= BarrierKind::Any; }

void releaseIfComplete(Executor& x, unsigned block, Barrier& barrier) {
  Team& team = *x.team;
  const unsigned expected =
      barrier.expected != 0 ? barrier.expected : team.blockWarps - team.blocks[block].exitedWarps;
  if (barrier.arrivals == 0 || barrier.arrivals < expected)
    return;
  if (!x.launch.observers.empty())
    x.observeOpening(block, barrier);
  const uint32_t result = barrier.kind == BarrierKind::All   ? barrier.votes == barrier.voters
                          : barrier.kind == BarrierKind::Any ? barrier.votes != 0
                                                             : barrier.votes;
  for (const unsigned member : Lanes{barrier.counted}) {
    const auto [bundle, warp] = team.seatOf(block, member);
    if (const LaneMask lanes = std::exchange(barrier.waiting[member], 0)) {
      bundle.barrierResults[warp] = result;
      bundle.unblock(warp, lanes);
    }
  }
  barrier.counted = barrier.arrivals = barrier.votes = barrier.voters = 0;
}

void countIfWhole(Executor& x, unsigned warp, Barrier& barrier) {
  const unsigned member = x.team->warpInBlock(*x.bundle, warp);
  LaneMask& arrived = barrier.arrived[member];
  if (arrived != 0 && (x.bundle->live[warp] & ~arrived) == 0) {
    arrived = 0;
    barrier.counted |= 1U << member;
    ++barrier.arrivals;
  }
  releaseIfComplete(x, x.team->blockNumber(*x.bundle, warp), barrier);
}

struct Arrival {
  uint32_t barrier, threads;
};

Arrival arrivalOf(const Op* op, Executor& x, unsigned warp) {
  const auto sources = std::span(op->step->sources).subspan(reduces(op->step->barrier) ? 1 : 0);
  const unsigned lane = *Lanes{x.path.lanes[warp]};
  const auto read = [&](size_t index) {
    return index < sources.size() ? static_cast<uint32_t>(x[sources[index]].at(warp, lane)) : 0;
  };
  const Arrival arrival{read(0), read(1)};
  if (arrival.barrier >= kBarriers)
    x.fault(op, warp, lane, FaultKind::IllegalInstruction,
            "there is no barrier " + std::to_string(arrival.barrier) + ": a block has 0 to 15");
  if (arrival.threads % kWarpSize != 0)
    x.fault(op, warp, lane, FaultKind::IllegalInstruction,
            "a barrier's thread count must be a multiple of 32, and " +
                std::to_string(arrival.threads) + " is not");
  return arrival;
}

const Op* arrive(const Op* op, Executor& x) {
  std::array<Arrival, kMaxWarps> arrivals; // NOLINT(*-member-init)
  for (const unsigned warp : Warps{x.path.warps})
    arrivals[warp] = arrivalOf(op, x, warp);

  const BarrierKind kind = op->step->barrier;
  Team& team = *x.team;
  team.synchronising = true;
  for (const unsigned warp : Warps{x.path.warps}) {
    Block& block = team.blockOf(*x.bundle, warp);
    if (!block.barriers)
      block.barriers = std::make_unique<std::array<Barrier, kBarriers>>();
    Barrier& barrier = (*block.barriers)[arrivals[warp].barrier];
    const unsigned member = team.warpInBlock(*x.bundle, warp);
    const LaneMask lanes = x.path.lanes[warp];
    block.usedBarriers |= 1U << arrivals[warp].barrier;
    barrier.expected = arrivals[warp].threads / kWarpSize;
    barrier.kind = kind;
    barrier.arrived[member] |= lanes;
    if (reduces(kind)) {
      barrier.votes += std::popcount(x[op->a].bits(warp) & lanes);
      barrier.voters += std::popcount(lanes);
    }
    if (kind != BarrierKind::Arrive) {
      barrier.waiting[member] |= lanes;
      x.bundle->blocked[warp] |= lanes;
    }
    countIfWhole(x, warp, barrier);
  }
  return kind == BarrierKind::Arrive ? op + 1 : x.wait(op + 1);
}

/// `__syncthreads`, which has nothing to do when all live threads issue together.
const Op* syncAll(const Op* op, Executor& x) {
  const Register& number = x[op->a];
  const bool together = x.bundle->paths.empty() && x.bundle->warps >= x.team->blockWarps;
  if (together && number.uniform() && number.base < kBarriers && !x.team->synchronising)
    return op + 1;
  if (together && number.uniform() && number.base < kBarriers &&
      std::ranges::none_of(
          x.team->blocks,
          [&](const Block& block) {
            return block.barriers && (*block.barriers)[number.base].arrivals != 0;
          }))
    return op + 1;
  return arrive(op, x);
}

const Op* readResult(const Op* op, Executor& x) {
  Register& result = x[op->result];
  Register& held = x.spare(result.width);
  for (const unsigned warp : Warps{x.path.warps}) {
    const uint32_t value = x.bundle->barrierResults[warp];
    if (held.width == Width::Predicate)
      held.ownBits(warp) = value != 0 ? kAllLanes : 0;
    else
      std::fill_n(held.ownLanes<uint32_t>(warp), kWarpSize, value);
  }
  held.setOwn();
  x.merge(result, held);
  return op + 1;
}

/// Outside a cluster each block is a cluster of its own, also in a gang.
void releaseClusterIfComplete(Executor& x, unsigned block) {
  Team& team = *x.team;
  const unsigned first = team.shape.gang > 1 ? block : 0;
  const unsigned warps = volumeOf(team.shape.cluster) * team.blockWarps;
  for (unsigned index = warps; index-- > 0;)
    if (const auto [bundle, warp] = team.seatOf(first, index);
        (bundle.live[warp] & ~bundle.inClusterBarrier[warp]) != 0)
      return;
  for (Observer* observer : x.launch.observers)
    observer->clusterBarrierOpened(team);
  for (unsigned index = 0; index < warps; ++index) {
    const auto [bundle, warp] = team.seatOf(first, index);
    bundle.inClusterBarrier[warp] = 0;
    bundle.unblock(warp, std::exchange(bundle.awaitingCluster[warp], 0));
  }
}

const Op* arriveInCluster(const Op* op, Executor& x) {
  x.team->synchronising = true;
  for (const unsigned warp : Warps{x.path.warps}) {
    x.bundle->inClusterBarrier[warp] |= x.path.lanes[warp];
    releaseClusterIfComplete(x, x.team->blockNumber(*x.bundle, warp));
  }
  return op + 1;
}

const Op* waitInCluster(const Op* op, Executor& x) {
  for (const unsigned warp : Warps{x.path.warps}) {
    const LaneMask early = x.path.lanes[warp] & x.bundle->inClusterBarrier[warp];
    x.bundle->awaitingCluster[warp] |= early;
    x.bundle->blocked[warp] |= early;
  }
  return x.wait(op + 1);
}

} // namespace

void recheckBarriers(Executor& x, unsigned warp) {
  Block& block = x.team->blockOf(*x.bundle, warp);
  for (const unsigned number : Lanes{block.usedBarriers})
    countIfWhole(x, warp, (*block.barriers)[number]);
  releaseClusterIfComplete(x, x.team->blockNumber(*x.bundle, warp));
}

Handler barrierHandler(const Step& step) {
  if (step.kind == StepKind::BarrierResult)
    return readResult;
  if (step.barrier == BarrierKind::ClusterArrive)
    return arriveInCluster;
  if (step.barrier == BarrierKind::ClusterWait)
    return waitInCluster;
  return step.barrier == BarrierKind::Sync && step.sources.size() == 1 ? syncAll : arrive;
}

} // namespace vgpu::vm
