// Bulk copies and reductions, and the stores and reductions that signal an mbarrier.
#include "vm/async/bulk.h"
#include "vm/async/reduction.h"
#include "vm/isa/operand_rules.h"
#include "vm/isa/warp_steps.h"

namespace vgpu::vm {
namespace {

using ptx::Instruction;
using ptx::Space;

// The operands of every instruction here, which are also the sources of its step.
constexpr unsigned kTo = 0, kFrom = 1, kSize = 2, kBarrier = 3, kMulticast = 4;

Values sourcesOf(const Instruction& instruction, Emitter& emitter) {
  Values sources;
  for (const ptx::Operand& operand : instruction.operands)
    sources.push_back(emitter.value(operand));
  return sources;
}

Reduction operationOf(const Instruction& instruction) {
  if (instruction.opcode() != "red" && !instruction.has("reduce"))
    return copyBytes;
  // Only `red.async` has `.add.s64`, which is the same sum.
  const bool signedSum = instruction.has("add") && instruction.has("s64");
  return reductionFor(reducerOf(instruction), signedSum ? ptx::Type::U64 : instruction.type());
}

uint32_t checkedSize(const Warp& warp, unsigned lane) {
  const uint32_t size = warp.in(kSize)[lane];
  if (size % kBulkUnit != 0)
    warp.fault(lane, FaultKind::IllegalInstruction,
               "a bulk copy moves a multiple of 16 bytes, not " + std::to_string(size));
  return size;
}

struct IntoShared {
  Space source;
  Reduction operation;
  bool multicast;

  void operator()(Warp& warp) const {
    for (unsigned lane : warp.lanes())
      if (const uint32_t size = checkedSize(warp, lane))
        start(warp, lane, size);
  }

  void start(Warp& warp, unsigned lane, uint32_t size) const {
    const std::byte* from =
        warp.access(lane, source, warp.in<uint64_t>(kFrom)[lane], size, kBulkUnit, Access::Read);
    forEachReceiver(warp, lane, multicast ? std::optional(warp.in(kMulticast)[lane]) : std::nullopt,
                    warp.in<uint64_t>(kTo)[lane], warp.in<uint64_t>(kBarrier)[lane],
                    [&](uint64_t address, Mbarrier barrier) {
                      std::byte* to =
                          warp.access(lane, Space::SharedCluster, address, size, kBulkUnit,
                                      operation == copyBytes ? Access::Write : Access::Update);
                      CopyQueue::of(warp).addSignalling([=, operation = operation] {
                        operation(to, from, size);
                        barrier.addBytes(-int64_t{size});
                      });
                    });
  }
};

void decodeIntoShared(const Instruction& instruction, Emitter& emitter) {
  emitter.warps(IntoShared{instruction.has("global") ? Space::Global : Space::Shared,
                           operationOf(instruction), instruction.has("multicast::cluster")},
                {}, sourcesOf(instruction, emitter));
}

void startIntoGlobal(Warp& warp, unsigned lane, uint32_t size, Reduction operation) {
  const bool reduces = operation != copyBytes;
  const std::byte* from = warp.access(lane, Space::Shared, warp.in<uint64_t>(kFrom)[lane], size,
                                      kBulkUnit, Access::Read);
  std::byte* to = warp.access(lane, Space::Global, warp.in<uint64_t>(kTo)[lane], size, kBulkUnit,
                              reduces ? Access::Update : Access::Write);
  // A reduction cannot wait: its turn among the blocks is now.
  if (reduces)
    operation(to, from, size);
  else
    CopyQueue::bulk(warp).add(lane, [=] { copyBytes(to, from, size); });
}

void decodeIntoGlobal(const Instruction& instruction, Emitter& emitter) {
  const bool ordered = instruction.which({"inc", "dec"}).has_value() ||
                       (instruction.has("add") && ptx::isFloat(instruction.type()));
  emitter.warps(
      [operation = operationOf(instruction)](Warp& warp) {
        for (unsigned lane : warp.lanes())
          if (const uint32_t size = checkedSize(warp, lane))
            startIntoGlobal(warp, lane, size, operation);
      },
      {}, sourcesOf(instruction, emitter), {.ordered = ordered});
}

/// `st.async` and `red.async`. The sources are the address, the barrier and the elements.
struct SignallingStore {
  Space space;
  Reduction operation;
  unsigned count, elementBytes;

  void operator()(Warp& warp) const {
    const unsigned size = count * elementBytes;
    for (unsigned lane : warp.lanes()) {
      const Mbarrier barrier(warp, lane, space, warp.in<uint64_t>(1)[lane]);
      const uint64_t address = sharedAddress(warp, lane, space, warp.in<uint64_t>(0)[lane]);
      std::byte* to = warp.access(lane, Space::SharedCluster, address, size, size,
                                  operation == copyBytes ? Access::Write : Access::Update);
      for (unsigned index = 0; index < count; ++index)
        operation(to + index * elementBytes,
                  std::as_bytes(warp.in(2 + index)).data() + lane * elementBytes, elementBytes);
      barrier.addBytes(-int64_t{size});
    }
  }
};

void decodeSignallingStore(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  Values sources = emitter.values(operands[1]);
  sources.insert(sources.begin(), {emitter.value(operands[0]), emitter.value(operands[2])});
  emitter.warps(SignallingStore{instruction.space(), operationOf(instruction),
                                instruction.vectorLength(), ptx::bytesOf(instruction.type())},
                {}, sources);
}

template <unsigned Position> std::string checkSize(const Instruction& instruction) {
  return literalWithin(instruction.operands[Position], "the size", 0,
                       UINT32_MAX / kBulkUnit * kBulkUnit, kBulkUnit);
}

} // namespace

Family bulkCopies() {
  const std::string signals = ".mbarrier::complete_tx::bytes";
  const std::string load = "[a:shared::cluster], [a:global], u32, [a:shared::cluster]";
  const std::string pass = "[a:shared::cluster], [a:shared], u32, [a:shared::cluster]";
  const std::string store = "[a:global], [a:shared], u32";
  const std::string copy = "cp.async.bulk", reduce = "cp.reduce.async.bulk";
  const std::string between = ".shared::cluster.shared::cta" + signals;
  const std::string outward = ".global.shared::cta.bulk_group";
  const auto check = checkSize<kSize>;

  Family family{"Bulk copies", {{copy + between, pass, decodeIntoShared, check}}};
  defineWithCacheHint(family, {copy + ".{shared::cta,shared::cluster}.global" + signals, load,
                               decodeIntoShared, check});
  defineWithCacheHint(family, {copy + ".shared::cluster.global" + signals + ".multicast::cluster",
                               load + ", u16", decodeIntoShared, check});
  defineWithCacheHint(family, {copy + outward, store, decodeIntoGlobal, check});
  defineWithCacheHint(family,
                      {copy + ".prefetch.L2.global", "[a], u32", decodeNothing, checkSize<1>});

  for (const char* operation :
       {".{and,or,xor}.{b32,b64}", ".add.{u32,s32,u64,f32,f64}", ".add.noftz.{f16,bf16}",
        ".{inc,dec}.u32", ".{min,max}.{u32,s32,u64,s64,f16,bf16}"})
    defineWithCacheHint(family, {reduce + outward + operation, store, decodeIntoGlobal, check});

  const std::string red = "red.async.relaxed.cluster.shared::cluster?" + signals;
  auto& definitions = family.definitions;
  for (const char* operation :
       {".{and,or,xor}.b32", ".add.{u32,s32,u64}", ".{inc,dec}.u32", ".{min,max}.{u32,s32}"}) {
    definitions.push_back({reduce + between + operation, pass, decodeIntoShared, check});
    definitions.push_back({red + operation, "[a], T, [a]", decodeSignallingStore});
  }
  definitions.push_back({red + ".add.s64", "[a], T, [a]", decodeSignallingStore});
  for (const char* types : {".{v2,v4}?.{b32,u32,s32,f32}", ".v2?.{b64,u64,s64,f64}"})
    definitions.push_back({"st.async.{weak,cluster}?.shared::cluster?" + signals + types,
                           "[a], T*V, [a]", decodeSignallingStore});
  return family;
}

} // namespace vgpu::vm
