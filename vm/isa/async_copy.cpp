// `cp.async`, and the groups through which a thread waits for its copies, small or bulk.
#include "vm/async/copy_queue.h"
#include "vm/isa/family.h"
#include "vm/isa/operand_rules.h"

namespace vgpu::vm {
namespace {

using ptx::Instruction;
using ptx::Space;

void startCopies(Warp& warp, uint32_t size, LaneMask ignored) {
  const auto to = warp.in<uint64_t>(0), from = warp.in<uint64_t>(1);
  auto& queue = CopyQueue::small(warp);
  for (unsigned lane : warp.lanes()) {
    const uint32_t copied = (ignored >> lane & 1) ? 0 : warp.in(2)[lane];
    if (copied > size)
      warp.fault(lane, FaultKind::IllegalInstruction,
                 "the source size " + std::to_string(copied) + " exceeds the copy's " +
                     std::to_string(size) + " bytes");
    std::byte* destination = warp.access(lane, Space::Shared, to[lane], size, size, Access::Write);
    const std::byte* source =
        copied == 0 ? nullptr
                    : warp.access(lane, Space::Global, from[lane], copied, size, Access::Read);
    queue.add(lane, {destination, source, size, copied});
  }
}

/// Whether the copy has a source size or a predicate, which come before the cache policy.
bool limitsSource(const Instruction& instruction) {
  return instruction.operands.size() > (instruction.has("L2::cache_hint") ? 4U : 3U);
}

void decodeCopy(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  const auto size = static_cast<uint32_t>(operands[2].value);
  Value copied = emitter.value(operands[2]), ignored = emitter.constant(Width::Predicate, 0);
  if (limitsSource(instruction))
    (operands[3].type == ptx::Type::Pred ? ignored : copied) = emitter.value(operands[3]);
  emitter.warps([size](Warp& warp) { startCopies(warp, size, warp.inPredicate(3)); }, {},
                {emitter.value(operands[0]), emitter.value(operands[1]), copied, ignored});
}

std::string checkCopy(const Instruction& instruction) {
  const uint64_t size = instruction.operands[2].value;
  if (instruction.has("cg") && size != 16)
    return "'cp.async.cg' copies 16 bytes";
  if (size != 4 && size != 8 && size != 16)
    return "'cp.async' copies 4, 8 or 16 bytes";
  if (!limitsSource(instruction))
    return {};
  const ptx::Operand& limit = instruction.operands[3];
  if (limit.type == ptx::Type::Pred && limit.kind == ptx::Operand::Kind::Immediate)
    return "a literal here is the source size";
  return literalWithin(limit, "the source size", 0, size);
}

template <auto QueueOf> void decodeCommit(const Instruction&, Emitter& emitter) {
  emitter.warps([](Warp& warp) { QueueOf(warp).commit(warp.mask()); }, {}, {});
}

template <auto QueueOf> void emitWait(Emitter& emitter, uint32_t newest) {
  emitter.warps([newest](Warp& warp) { QueueOf(warp).wait(warp.mask(), newest); }, {}, {});
}

template <auto QueueOf> void decodeWait(const Instruction& instruction, Emitter& emitter) {
  emitWait<QueueOf>(emitter, instruction.operands[0].value);
}

void decodeWaitAll(const Instruction& instruction, Emitter& emitter) {
  decodeCommit<CopyQueue::small>(instruction, emitter);
  emitWait<CopyQueue::small>(emitter, 0);
}

void decodeArrive(const Instruction& instruction, Emitter& emitter) {
  emitter.warps(
      [space = instruction.space(), counted = instruction.has("noinc")](Warp& warp) {
        for (unsigned lane : warp.lanes()) {
          const Mbarrier barrier(warp, lane, space, warp.in<uint64_t>(0)[lane]);
          if (!counted)
            barrier.addPending(1);
          CopyQueue::of(warp).addSignalling([barrier] { barrier.addPending(-1); });
        }
      },
      {}, {emitter.value(instruction.operands[0])});
}

} // namespace

Family asyncCopies() {
  Family family{
      "Asynchronous copies",
      {{"cp.async.commit_group", "", decodeCommit<CopyQueue::small>},
       {"cp.async.wait_group", "#u32", decodeWait<CopyQueue::small>},
       {"cp.async.wait_all", "", decodeWaitAll},
       {"cp.async.bulk.commit_group", "", decodeCommit<CopyQueue::bulk>},
       {"cp.async.bulk.wait_group.read?", "#u32", decodeWait<CopyQueue::bulk>},
       {"cp.async.mbarrier.arrive.noinc?.{shared,shared::cta}?.b64", "[a]", decodeArrive}}};
  const std::string copy =
      "cp.async.{ca,cg}.{shared,shared::cta}.global.{L2::64B,L2::128B,L2::256B}?";
  for (const std::string limit : {"", ", u32", ", !pred"}) {
    const std::string operands = "[a:shared], [a:global], #u32" + limit;
    family.definitions.push_back({copy, operands, decodeCopy, checkCopy});
    family.definitions.push_back(
        {copy + ".L2::cache_hint", operands + ", u64", decodeCopy, checkCopy});
  }
  return family;
}

} // namespace vgpu::vm
