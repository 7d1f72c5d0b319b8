// mov, and the instructions that convert and test addresses.
#include "vm/isa/operations.h"
#include "vm/packing.h"
#include "vm/windows.h"

#include <utility>

namespace vgpu::vm {
namespace {

using ptx::Instruction;
using ptx::Space;

unsigned partBits(const Instruction& instruction, const Values& parts) {
  return bitsOf(instruction.type()) * instruction.vectorLength() / parts.size();
}

void decodeMove(const Instruction& instruction, Emitter& emitter) {
  const Values results = emitter.values(instruction.operands[0]);
  Values sources = emitter.values(instruction.operands[1]);
  if (sources.size() != results.size()) {
    sources =
        repack(emitter, sources, partBits(instruction, sources), partBits(instruction, results));
  } else if (sources.size() > 1) {
    // The results may be the sources in another order.
    for (Value& source : sources) {
      const Value copy = emitter.temporary(emitter.widthOf(source));
      emitter.move(copy, std::exchange(source, copy));
    }
  }
  for (size_t index = 0; index < results.size(); ++index)
    emitter.move(results[index], sources[index]);
}

uint64_t subtract(uint64_t a, uint64_t b) { return a - b; }

void decodeConvertAddress(const Instruction& instruction, Emitter& emitter) {
  const Value result = emitter.value(instruction.operands[0]);
  const Value address = emitter.value(instruction.operands[1]);
  const Value window = emitter.windowOf(instruction.space());
  if (instruction.space() == Space::Global)
    emitter.move(result, address);
  else if (instruction.has("to"))
    emitter.lanes(vectorised<subtract>, result, {address, window}, {.algebra = Algebra::Subtract});
  else
    ops::Pipeline(emitter, {address, window}).then(ops::add(Width::Wide)).into(result);
}

std::string checkAddressSize(const Instruction& instruction) {
  return instruction.type() == ptx::Type::U32 ? "a generic address has 64 bits" : "";
}

struct Stretch {
  uint64_t begin, size;
};

bool isWithin(const Stretch& stretch, uint64_t address, uint64_t base) {
  return address - base - stretch.begin < stretch.size;
}

/// A kernel's parameters count as global, and constants do not.
bool isGlobal(const uint64_t& constantBytes, uint64_t address, uint64_t constants) {
  const uint64_t window = address & -kWindowSize;
  return window != kSharedWindow && window != kLocalWindow && address - constants >= constantBytes;
}

uint64_t ownSharedWindow(uint32_t rank) { return kSharedWindow + (rank << kSharedRankShift); }

void decodeSpaceTest(const Instruction& instruction, Emitter& emitter) {
  const Value result = emitter.value(instruction.operands[0]);
  const Value address = emitter.value(instruction.operands[1]);
  const Space space = instruction.space();
  if (space == Space::Global) {
    emitter.lanes(scalar<isGlobal>, result, {address, emitter.windowOf(Space::Const)},
                  {.mode = emitter.constantBytes()});
    return;
  }
  Value base = emitter.windowOf(space);
  Stretch stretch{0, space == Space::Const ? emitter.constantBytes() : kWindowSize};
  if (space == Space::Shared) {
    const ptx::Operand rank{.kind = ptx::Operand::Kind::Special,
                            .index = static_cast<uint32_t>(ptx::Special::ClusterCtarank)};
    base = emitter.compute(scalar<ownSharedWindow>, {emitter.value(rank)});
    stretch.size = kSharedOffsetMask + 1;
  }
  emitter.lanes(scalar<isWithin>, result, {address, base}, {.mode = stretch});
}

constexpr uint64_t kRankBits = uint64_t{0xFF} << kSharedRankShift;

uint64_t inBlock(uint64_t address, uint32_t rank) {
  return (address & ~kRankBits) | (uint64_t{rank} << kSharedRankShift & kRankBits);
}
uint32_t rankOf(uint32_t address) { return address >> kSharedRankShift; }

} // namespace

Family moves() {
  const std::string space =
      ".{const,global,local,shared,shared::cta,shared::cluster,param,param::entry}";
  const std::string types = ".{b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64}";
  return {"Moves and addresses",
          {{"mov.pred", "=T, !T", decodeMove},
           {"mov" + types, "=T, &T", decodeMove},
           {"mov.b128", "=T, T", decodeMove},
           {"mov.{b16,b32,b64,b128}", "=T, T/", decodeMove},
           {"mov.{b16,b32,b64,b128}", "=T_/, T", decodeMove},
           {"mov.v2" + types, "=T_*V, T*V", decodeMove},
           {"mov.v4.{b16,b32,u16,u32,s16,s32,f32}", "=T_*V, T*V", decodeMove},
           {"cvta" + space + ".{u32,u64}", "=T, &T", decodeConvertAddress, checkAddressSize},
           {"cvta.to" + space + ".{u32,u64}", "=T, T", decodeConvertAddress, checkAddressSize},
           {"isspacep" + space, "=pred, u64", decodeSpaceTest},
           {"mapa.shared::cluster?.{u32,u64}", "=T, &T, u32",
            [](const Instruction& instruction, Emitter& emitter) {
              emitter.lanes(scalar<inBlock>, instruction);
            }},
           {"getctarank.shared::cluster?.{u32,u64}", "=u32, &T",
            [](const Instruction& instruction, Emitter& emitter) {
              emitter.lanes(scalar<rankOf>, instruction);
            }}}};
}

} // namespace vgpu::vm
