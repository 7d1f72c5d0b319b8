// atom and red.
#include "vm/isa/memory_rules.h"
#include "vm/isa/operations.h"
#include "vm/isa/warp_steps.h"
#include "vm/numerics/reducers.h"

#include <mutex>

namespace vgpu::vm {
namespace {

using ptx::Instruction;
using ptx::Type;

template <Reducer Operation, class T> uint64_t update(uint64_t old, uint64_t b, uint64_t) {
  return std::bit_cast<BitsOf<T>>(combine<Operation>(fromLane<T>(old), fromLane<T>(b)));
}

template <Reducer Operation, class T> uint64_t updatePair(uint64_t old, uint64_t b, uint64_t) {
  return update<Operation, T>(old, b, 0) | update<Operation, T>(old >> 16, b >> 16, 0) << 16;
}

// Global memory has its own adders.
uint64_t addGlobalF32(uint64_t old, uint64_t b, uint64_t) {
  return toLane(addFlushing(fromLane<float>(old), fromLane<float>(b)));
}
uint64_t addGlobalF64(uint64_t old, uint64_t b, uint64_t) {
  return toLane(addKeepingNans(fromLane<double>(old), fromLane<double>(b)));
}
uint64_t addSharedF64(uint64_t old, uint64_t b, uint64_t) {
  return update<Reducer::Add, double>(b, old, 0);
}

uint64_t exchange(uint64_t, uint64_t b, uint64_t) { return b; }
template <class T> uint64_t compareAndSwap(uint64_t old, uint64_t b, uint64_t c) {
  return old == static_cast<T>(b) ? c : old;
}

template <AtomicOperation::Update Update, bool Commutes = false, bool IntegerAdd = false>
constexpr AtomicOperation kEverywhere{Update, Update, Commutes, IntegerAdd};
constexpr AtomicOperation kAddF32{addGlobalF32, update<Reducer::Add, float>};
constexpr AtomicOperation kAddF64{addGlobalF64, addSharedF64};

template <Reducer Operation> const AtomicOperation& onHalves(Type type) {
  return type == Type::F16     ? kEverywhere<update<Operation, Half>>
         : type == Type::BF16  ? kEverywhere<update<Operation, BFloat16>>
         : type == Type::F16x2 ? kEverywhere<updatePair<Operation, Half>>
                               : kEverywhere<updatePair<Operation, BFloat16>>;
}

template <Reducer Operation> const AtomicOperation& onWords(Type type) {
  constexpr bool adds = Operation == Reducer::Add;
  return bitsOf(type) == 64 ? kEverywhere<update<Operation, uint64_t>, true, adds>
                            : kEverywhere<update<Operation, uint32_t>, true, adds>;
}

template <Reducer Operation> const AtomicOperation& extreme(Type type) {
  return isFloat(type)       ? onHalves<Operation>(type)
         : type == Type::S32 ? kEverywhere<update<Operation, int32_t>, true>
         : type == Type::S64 ? kEverywhere<update<Operation, int64_t>, true>
                             : onWords<Operation>(type);
}

const AtomicOperation& operationOf(const Instruction& instruction) {
  using enum Reducer;
  const Type type = instruction.type();
  if (instruction.has("exch"))
    return kEverywhere<exchange>;
  if (instruction.has("cas"))
    return type == Type::B16 ? kEverywhere<compareAndSwap<uint16_t>>
                             : kEverywhere<compareAndSwap<uint64_t>>;
  // clang-format off
  switch (reducerOf(instruction)) {
  case Min: return extreme<Min>(type);
  case Max: return extreme<Max>(type);
  case Inc: return kEverywhere<update<Inc, uint32_t>>;
  case Dec: return kEverywhere<update<Dec, uint32_t>>;
  case And: return onWords<And>(type);
  case Or:  return onWords<Or>(type);
  case Xor: return onWords<Xor>(type);
  default:  return type == Type::F32 ? kAddF32 : type == Type::F64 ? kAddF64
                   : isFloat(type)   ? onHalves<Add>(type) : onWords<Add>(type);
  }
  // clang-format on
}

/// A vector is atomic element by element.
void decodeAtomic(const Instruction& instruction, Emitter& emitter) {
  const bool returns = instruction.opcode() == "atom";
  const auto operands = std::span(instruction.operands).subspan(returns ? 1 : 0);
  const unsigned bytes = bytesOf(instruction.type());
  const Values sources = emitter.values(operands[1]);
  Address at = emitter.address(operands[0], instruction.space());
  if (sources.size() > 1) {
    const uint64_t size = bytes * sources.size();
    emitter.warps(
        [space = at.space, size](Warp& warp) {
          for (const unsigned lane : warp.lanes())
            warp.access(lane, space, warp.in<uint64_t>(0)[lane], size, size, Access::Update);
        },
        {}, {emitter.value(operands[0])});
  }

  Values olds(sources.size());
  for (size_t index = 0; index < sources.size(); ++index, at.offset += bytes) {
    Values own{sources[index]};
    if (instruction.has("cas"))
      own.push_back(emitter.value(operands[2]));
    if (returns)
      olds[index] = emitter.temporary(ops::widthOf(instruction.type()));
    emitter.atomic(operationOf(instruction), bytes, at, olds[index], own);
  }
  if (returns)
    for (size_t index = 0; const Value result : emitter.values(instruction.operands[0]))
      emitter.move(result, olds[index++]);
}

/// Not every host has 128-bit atomics, so these exclude each other with a lock.
void swapWide(Warp& warp, ptx::Space space, bool compares) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const unsigned fresh = compares ? 3 : 1;
  for (const unsigned lane : warp.lanes()) {
    const auto source = [&](unsigned index) { return warp.in<uint64_t>(index)[lane]; };
    auto* words =
        reinterpret_cast<uint64_t*>(warp.access(lane, space, source(0), 16, 16, Access::Update));
    warp.out<uint64_t>(0)[lane] = words[0];
    warp.out<uint64_t>(1)[lane] = words[1];
    if (!compares || (words[0] == source(1) && words[1] == source(2))) {
      words[0] = source(fresh);
      words[1] = source(fresh + 1);
    }
  }
  warp.polled();
}

void decodeWideSwap(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  const bool compares = instruction.has("cas");
  Values sources{emitter.value(operands[1])};
  append(sources, emitter.values(operands[2]));
  if (compares)
    append(sources, emitter.values(operands[3]));
  emitter.warps(
      [space = instruction.space(), compares](Warp& warp) { swapWide(warp, space, compares); },
      emitter.values(operands[0]), sources, {.ordered = true});
}

} // namespace

Family atomics() {
  const std::string atom = "atom.{relaxed,acquire,release,acq_rel}?" + std::string(kScopes) + "?";
  const std::string red = "red.{relaxed,release}?" + std::string(kScopes) + "?";
  const std::string anywhere = ".{global,shared,shared::cta,shared::cluster}?";
  const std::string hint = ".L2::cache_hint?";
  const std::string_view order = "Threads take effect in one fixed order, which a card does not.";

  Family family{"Atomics",
                {{atom + anywhere + ".cas.{b16,b32,b64}", "=T_, [a], T, T", decodeAtomic},
                 {atom + anywhere + ".cas.b128", "=T_, [a], T, T", decodeWideSwap},
                 {atom + anywhere + ".exch" + hint + ".{b32,b64}", "=T_, [a], T, u64?",
                  decodeAtomic, checkAccess},
                 {atom + anywhere + ".exch" + hint + ".b128", "=T_, [a], T, u64?", decodeWideSwap,
                  checkAccess}}};
  for (const std::string& operation :
       {anywhere + ".{and,or,xor}" + hint + ".{b32,b64}",
        anywhere + ".add" + hint + ".{u32,s32,u64,f32,f64}",
        anywhere + ".{inc,dec}" + hint + ".u32",
        anywhere + ".{min,max}" + hint + ".{u32,s32,u64,s64}",
        anywhere + ".add.noftz" + hint + ".{f16,f16x2,bf16,bf16x2}",
        ".global?.add" + hint + ".{v2,v4}.f32",
        ".global?.{add,min,max}.noftz" + hint + ".{v2,v4,v8}.{f16,f16x2,bf16,bf16x2}"}) {
    family.definitions.push_back(
        {atom + operation, "=T_*V, [a], T*V, u64?", decodeAtomic, checkAccess, order});
    family.definitions.push_back(
        {red + operation, "[a], T*V, u64?", decodeAtomic, checkAccess, order});
  }
  return family;
}

} // namespace vgpu::vm
