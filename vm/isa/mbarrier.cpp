// The instructions on mbarrier objects.
#include "vm/async/copy_queue.h"
#include "vm/isa/family.h"
#include "vm/isa/operand_rules.h"

namespace vgpu::vm {
namespace {

using ptx::Instruction;

/// Calls `use(warp, lane, barrier)` for each thread. The barrier's address is the first source.
template <class Use>
void emitOnBarrier(const Instruction& instruction, Emitter& emitter, const Values& results,
                   const Values& sources, Use use) {
  emitter.warps(
      [use, space = instruction.space()](Warp& warp) {
        for (unsigned lane : warp.lanes())
          use(warp, lane, Mbarrier(warp, lane, space, warp.in<uint64_t>(0)[lane]));
      },
      results, sources);
}

uint32_t checkedCount(const Warp& warp, unsigned lane) {
  const uint32_t count = warp.in(1)[lane];
  if (count > Mbarrier::kMaxCount)
    warp.fault(lane, FaultKind::IllegalInstruction,
               "an mbarrier counts up to " + std::to_string(Mbarrier::kMaxCount) + ", not to " +
                   std::to_string(count));
  return count;
}

Values addressAndCount(const Instruction& instruction, Emitter& emitter) {
  return {emitter.value(instruction.operands[0]), emitter.value(instruction.operands[1])};
}

void decodeInit(const Instruction& instruction, Emitter& emitter) {
  emitOnBarrier(instruction, emitter, {}, addressAndCount(instruction, emitter),
                [](Warp& warp, unsigned lane, Mbarrier barrier) {
                  barrier.initialise(checkedCount(warp, lane));
                });
}

void decodeInvalidate(const Instruction& instruction, Emitter& emitter) {
  emitOnBarrier(instruction, emitter, {}, {emitter.value(instruction.operands[0])},
                [](Warp&, unsigned, Mbarrier barrier) { barrier.invalidate(); });
}

void decodeTransaction(const Instruction& instruction, Emitter& emitter) {
  const int64_t sign = instruction.has("expect_tx") ? 1 : -1;
  emitOnBarrier(instruction, emitter, {}, addressAndCount(instruction, emitter),
                [sign](Warp& warp, unsigned lane, Mbarrier barrier) {
                  barrier.addBytes(sign * checkedCount(warp, lane));
                });
}

struct Arrival {
  bool expectsBytes, drops;

  void operator()(Warp& warp, unsigned lane, Mbarrier barrier) const {
    const uint32_t operand = checkedCount(warp, lane), count = expectsBytes ? 1 : operand;
    const auto pending = [&] { return Mbarrier::pendingOf(barrier.state()); };
    // On a card, the copies that hold up the last phase may have landed by now.
    if (count > pending())
      CopyQueue::of(warp).signal();
    if (count > pending())
      warp.fault(lane, FaultKind::Trap,
                 "the mbarrier waits for " + std::to_string(pending()) + " more arrivals, but " +
                     std::to_string(count) + " came; was it initialised, with the right count?");
    if (expectsBytes)
      barrier.addBytes(operand);
    if (drops)
      barrier.drop(count);
    warp.out<uint64_t>(0)[lane] = barrier.state();
    barrier.addPending(-int64_t{count});
  }
};

void decodeArrive(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  const Value count =
      operands[2].present() ? emitter.value(operands[2]) : emitter.constant(Width::Narrow, 1);
  emitOnBarrier(instruction, emitter, {emitter.value(operands[0])},
                {emitter.value(operands[1]), count},
                Arrival{instruction.has("expect_tx"), instruction.has("arrive_drop")});
}

/// The lanes whose phase is over. They name it by its parity, or by a state from that phase.
LaneMask passedLanes(Warp& warp, ptx::Space space, bool byParity) {
  const auto addresses = warp.in<uint64_t>(0);
  LaneMask passed = 0;
  std::optional<uint64_t> lastAddress;
  bool current = false;
  for (unsigned lane : warp.lanes()) {
    if (lastAddress != addresses[lane])
      current = Mbarrier::parityOf(Mbarrier(warp, lane, space, addresses[lane]).state());
    lastAddress = addresses[lane];
    const bool awaited =
        byParity ? (warp.in(1)[lane] & 1) != 0 : Mbarrier::parityOf(warp.in<uint64_t>(1)[lane]);
    passed |= LaneMask{current != awaited} << lane;
  }
  return passed;
}

void decodeWait(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  emitter.warps(
      [space = instruction.space(), byParity = instruction.has("parity")](Warp& warp) {
        LaneMask passed = passedLanes(warp, space, byParity);
        if (passed != warp.mask() && CopyQueue::of(warp).signal())
          passed = passedLanes(warp, space, byParity);
        if (passed != warp.mask())
          warp.polled();
        warp.outPredicate(0) = passed;
      },
      {emitter.value(operands[0])}, {emitter.value(operands[1]), emitter.value(operands[2])});
}

void decodePendingCount(const Instruction& instruction, Emitter& emitter) {
  emitter.lanes(scalar<Mbarrier::pendingOf>, instruction);
}

std::string checkOrder(const Instruction& instruction) {
  const bool ordered = instruction.which({"relaxed", "release", "acquire"}).has_value();
  if (ordered == instruction.which({"cta", "cluster"}).has_value())
    return {};
  return "a memory order and a scope go together: give both or neither";
}

std::string checkArrive(const Instruction& instruction) {
  if (instruction.has("shared::cluster") &&
      instruction.operands[0].kind != ptx::Operand::Kind::Sink)
    return "an arrival in '.shared::cluster' returns no state: write '_' for its result";
  return firstProblem({checkOrder(instruction),
                       instruction.has("expect_tx")
                           ? ""
                           : literalWithin(instruction.operands[2], "the count", 1, INT32_MAX)});
}

std::string checkParityWait(const Instruction& instruction) {
  return firstProblem(
      {checkOrder(instruction), literalWithin(instruction.operands[2], "the parity", 0, 1)});
}

} // namespace

Family mbarriers() {
  const std::string own = ".{shared,shared::cta}?.b64";
  const std::string any = ".{cta,cluster}?.{shared,shared::cta,shared::cluster}?.b64";
  const std::string arrive = "mbarrier.{arrive,arrive_drop}";
  const std::string acquire = ".{acquire,relaxed}?.{cta,cluster}?" + own;
  return {
      "Barriers in shared memory",
      {{"mbarrier.init" + own, "[a], u32", decodeInit},
       {"mbarrier.inval" + own, "[a]", decodeInvalidate},
       {"mbarrier.{expect_tx,complete_tx}.relaxed?" + any, "[a], u32", decodeTransaction,
        checkOrder},
       {arrive + ".{release,relaxed}?" + any, "=u64_, [a], u32?", decodeArrive, checkArrive},
       {arrive + ".expect_tx.{release,relaxed}?" + any, "=u64_, [a], u32", decodeArrive,
        checkArrive},
       {arrive + ".noComplete.release?.cta?" + own, "=u64_, [a], u32", decodeArrive, checkArrive},
       {"mbarrier.test_wait" + acquire, "=pred, [a], u64", decodeWait, checkOrder},
       {"mbarrier.try_wait" + acquire, "=pred, [a], u64, u32?", decodeWait, checkOrder},
       {"mbarrier.test_wait.parity" + acquire, "=pred, [a], u32", decodeWait, checkParityWait},
       {"mbarrier.try_wait.parity" + acquire, "=pred, [a], u32, u32?", decodeWait, checkParityWait},
       {"mbarrier.pending_count.b64", "=u32, u64", decodePendingCount}}};
}

} // namespace vgpu::vm
