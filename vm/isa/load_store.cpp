// ld and st, the fences that order them, and the hints to caches that vgpu does not have.
#include "vm/isa/memory_rules.h"
#include "vm/isa/operand_rules.h"
#include "vm/isa/operations.h"
#include "vm/isa/warp_steps.h"
#include "vm/packing.h"

#include <algorithm>
#include <atomic>

namespace vgpu::vm {
namespace {

using ptx::Instruction;

unsigned elementBits(const Instruction& instruction) {
  return std::min(bitsOf(instruction.type()), 64U);
}

/// The engine moves short elements packed into words.
Transfer transferOf(const Instruction& instruction) {
  const unsigned total = bytesOf(instruction.type()) * instruction.vectorLength();
  const unsigned bytes = std::max(elementBits(instruction) / 8, std::min(total, 4U));
  const bool strong =
      instruction.which({"volatile", "relaxed", "acquire", "release", "cv"}).has_value();
  return {static_cast<uint8_t>(bytes), static_cast<uint8_t>(total / bytes),
          strong                  ? Strength::Strong
          : instruction.has("cg") ? Strength::Uncached
                                  : Strength::Weak};
}

int64_t extendWord(int32_t value) { return value; }

void decodeLoad(const Instruction& instruction, Emitter& emitter) {
  const Transfer transfer = transferOf(instruction);
  const Address from = emitter.address(instruction.operands[1], instruction.space());
  const Values results = emitter.values(instruction.operands[0]);
  const ptx::Type type = instruction.type();
  const unsigned bits = elementBits(instruction);
  const auto extendsSign = [&](Value result) {
    return isSigned(type) && bits < (emitter.widthOf(result) == Width::Wide ? 64 : 32);
  };
  if (results.size() == transfer.count && std::ranges::none_of(results, extendsSign)) {
    emitter.load(transfer, from, results);
    return;
  }

  Values words(transfer.count);
  for (Value& word : words)
    word = emitter.temporary(transfer.bytes == 8 ? Width::Wide : Width::Narrow);
  emitter.load(transfer, from, words);
  const Values elements = repack(emitter, words, transfer.bytes * 8, bits);
  // A 128-bit register takes a narrower value in its low half.
  const size_t parts = results.size() / elements.size();
  for (size_t index = 0; index < results.size(); ++index) {
    ops::Pipeline value(
        emitter, {index % parts == 0 ? elements[index / parts] : emitter.constant(Width::Wide, 0)});
    if (extendsSign(results[index]))
      value.then(bits < 32
                     ? ops::extend(type)
                     : ops::Operation(vectorised<extendWord>, {.algebra = Algebra::ExtendSigned}));
    value.into(results[index]);
  }
}

void decodeStore(const Instruction& instruction, Emitter& emitter) {
  const Transfer transfer = transferOf(instruction);
  Values sources = emitter.values(instruction.operands[1]);
  if (instruction.type() != ptx::Type::B128 && sources.size() > instruction.vectorLength())
    emitter.unsupported("storing a part of a 128-bit register");
  emitter.store(transfer, emitter.address(instruction.operands[0], instruction.space()),
                repack(emitter, std::move(sources), elementBits(instruction), transfer.bytes * 8));
}

void decodeFence(const Instruction& instruction, Emitter& emitter) {
  emitter.fence();
  // A cluster runs on one host thread, and a proxy's accesses are that thread's too.
  if (!instruction.which({"gl", "gpu", "sys"}))
    return;
  emitter.warps([](Warp&) { std::atomic_thread_fence(std::memory_order_seq_cst); }, {}, {});
}

void decodePolicy(const Instruction& instruction, Emitter& emitter) {
  emitter.move(emitter.value(instruction.operands[0]), emitter.constant(Width::Wide, 0));
}

std::string checkLineSize(const Instruction& instruction) {
  return literalWithin(instruction.operands[1], "the size", 128, 128);
}

} // namespace

Family loadsAndStores() {
  const std::string data =
      ".{v2,v4,v8}?.{b8,b16,b32,b64,b128,u8,u16,u32,u64,s8,s16,s32,s64,f32,f64}";
  const std::string visible = "global,shared,shared::cta,shared::cluster";
  const std::string writable = ".{" + visible + ",local,param,param::func}?";
  const std::string readable = ".{" + visible + ",local,param,param::func,param::entry,const}?";
  const std::string eviction = "L1::evict_normal,L1::evict_unchanged,L1::evict_first,"
                               "L1::evict_last,L1::no_allocate";
  const std::string hint = ".L2::cache_hint?";
  const std::string prefetch = ".{L2::64B,L2::128B,L2::256B}?";
  const std::string scoped = kScopes + (".{" + visible + "}?.{" + eviction + "}?") + hint;

  Family family{"Loads, stores and fences", {}};
  for (const std::string& load :
       {"ld.weak?" + readable + ".{ca,cg,cs,lu,cv," + eviction + "}?" + hint + prefetch,
        "ld.global.nc.{ca,cg,cs," + eviction + "}?" + hint + prefetch,
        "ld.volatile.{" + visible + "}?" + prefetch, "ld.{relaxed,acquire}" + scoped + prefetch,
        std::string("ld.mmio.relaxed.sys.global?"), std::string("ldu.global?")})
    family.definitions.push_back({load + data, "=T_+*V, [a], u64?", decodeLoad, checkAccess});
  for (const std::string& store :
       {"st.weak?" + writable + ".{wb,cg,cs,wt," + eviction + "}?" + hint,
        "st.volatile.{" + visible + "}?", "st.{relaxed,release}" + scoped,
        std::string("st.mmio.relaxed.sys.global?")})
    family.definitions.push_back({store + data, "[a], &T+*V, u64?", decodeStore, checkAccess});

  const std::string scope = kScopes;
  const std::string priority = ".{L2::evict_last,L2::evict_normal,L2::evict_first,"
                               "L2::evict_unchanged}.{L2::evict_first,L2::evict_unchanged}?.b64";
  const std::string_view opaque = "The policy's bits are 0.";
  family.definitions.insert(
      family.definitions.end(),
      {{"membar.{cta,gl,sys}", "", decodeFence},
       {"fence.{sc,acq_rel,acquire,release}?" + scope, "", decodeFence},
       {"fence.acquire.sync_restrict::shared::cluster.cluster", "", decodeFence},
       {"fence.release.sync_restrict::shared::cta.cluster", "", decodeFence},
       {"fence.mbarrier_init.release.cluster", "", decodeNothing},
       {"{membar,fence}.proxy.alias", "", decodeNothing},
       {"fence.proxy.async.{global,shared::cta,shared::cluster}?", "", decodeNothing},
       {"fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster", "",
        decodeNothing},
       {"fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster", "", decodeNothing},
       {"fence.proxy.tensormap::generic.release" + scope, "", decodeNothing},
       {"fence.proxy.tensormap::generic.acquire" + scope, "[a], #u32", decodeNothing,
        checkLineSize},
       {"prefetch.{global,local}?.{L1,L2}", "[a]", decodeNothing},
       {"prefetch.global?.{L2::evict_last,L2::evict_normal}", "[a]", decodeNothing},
       {"prefetch.{const,param}?.tensormap", "[a]", decodeNothing},
       {"prefetchu.L1", "[a]", decodeNothing},
       {"applypriority.global?.L2::evict_normal", "[a], #u32", decodeNothing, checkLineSize},
       {"discard.global?.L2", "[a], #u32", decodeNothing, checkLineSize,
        "The bytes keep their values."},
       {"createpolicy.fractional" + priority, "=u64, f32?", decodePolicy, nullptr, opaque},
       {"createpolicy.range.global?" + priority, "=u64, [a], u32, u32", decodePolicy, nullptr,
        opaque},
       {"createpolicy.cvt.L2.b64", "=u64, u64", decodePolicy, nullptr, opaque}});
  return family;
}

} // namespace vgpu::vm
