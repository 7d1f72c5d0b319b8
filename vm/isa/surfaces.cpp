// Loads, stores and reductions on surfaces. Each is an access to the global memory of an array.
#include "vm/isa/family.h"
#include "vm/isa/operand_rules.h"
#include "vm/isa/texture_operands.h"
#include "vm/textures/binding.h"

#include <atomic>

namespace vgpu::vm {
namespace {

enum class Boundary : uint8_t { Trap, Clamp, Zero };
enum class Reduction : uint8_t { Add, Minimum, Maximum, And, Or };

/// A step's sources are the handle, x, y, the slice or layer, and then any data.
constexpr unsigned kFirstDatum = 4;

struct SurfaceAccess {
  explicit SurfaceAccess(const ptx::Instruction& instruction)
      : geometry(geometryOf(instruction)),
        boundary(Boundary(*instruction.which({"trap", "clamp", "zero"}))),
        formatted(instruction.has("p")), elementBytes(ptx::bytesOf(instruction.type())),
        count(instruction.vectorLength()) {}

  /// Of an element. Its register may be wider.
  Width width() const { return elementBytes == 8 ? Width::Wide : Width::Narrow; }

  /// An instruction for planes takes whatever is made of them, a cube's faces too.
  bool suits(Geometry actual) const {
    if (geometry == Geometry::Volume)
      return actual == Geometry::Volume;
    return (dimensionsOf(geometry) == 1) == (dimensionsOf(actual) == 1);
  }

  /// Null for a lane that is outside and is to do nothing.
  std::byte* locate(Warp& warp, unsigned lane, const Texture& surface, Access access) const {
    const Level& level = surface.levels[0];
    const int64_t bytes = formatted ? surface.format.bytes() : elementBytes * count;
    const auto coordinate = [&](unsigned axis) -> int64_t {
      return warp.in<int32_t>(1 + axis)[lane];
    };
    const int64_t x = coordinate(0) * (formatted ? bytes : 1);
    if ((x & (bytes - 1)) != 0)
      refuse(warp, lane, FaultKind::Misaligned, "x is not a multiple of " + std::to_string(bytes));

    const int64_t y = coordinate(1),
                  z = isLayered(geometry) ? warp.in<uint32_t>(3)[lane] : coordinate(2);
    const auto clamped = [](int64_t at, int64_t last) {
      return std::min(std::max<int64_t>(at, 0), last);
    };
    const int64_t column =
        clamped(x, (int64_t{level.size[0]} * surface.format.bytes() - bytes) & -bytes);
    const int64_t row = clamped(y, level.size[1] - 1), slice = clamped(z, level.size[2] - 1);
    const bool inside = column == x && row == y && slice == z;
    if (column < 0 || !suits(surface.geometry) || (!inside && boundary != Boundary::Clamp)) {
      if (boundary == Boundary::Trap)
        refuseOutside(warp, lane, surface);
      return nullptr;
    }
    return warp.access(lane, ptx::Space::Global, level.addressOf(column, row, slice), bytes, bytes,
                       access);
  }

  [[noreturn]] void refuseOutside(const Warp& warp, unsigned lane, const Texture& surface) const {
    const auto [width, height, depth] = surface.levels[0].size;
    refuse(warp, lane, FaultKind::OutOfBounds,
           suits(surface.geometry)
               ? "the surface has " + std::to_string(width) + " x " + std::to_string(height) +
                     " x " + std::to_string(depth) + " texels of " +
                     std::to_string(surface.format.bytes()) + " bytes"
               : "the surface has another geometry than the instruction");
  }

  [[noreturn]] void refuse(const Warp& warp, unsigned lane, FaultKind kind,
                           const std::string& reason) const {
    const auto text = [&](unsigned axis) {
      return std::to_string(warp.in<int32_t>(1 + axis)[lane]);
    };
    warp.fault(lane, kind,
               "bad surface access at (" + text(0) + (formatted ? ", " : " bytes, ") + text(1) +
                   ", " + text(2) + "): " + reason);
  }

  uint64_t datum(const Warp& warp, unsigned lane, unsigned index) const {
    return elementBytes == 8 ? warp.in<uint64_t>(kFirstDatum + index)[lane]
                             : warp.in(kFirstDatum + index)[lane];
  }

  Geometry geometry;
  Boundary boundary;
  bool formatted; ///< x counts texels, not bytes, and data is converted.
  unsigned elementBytes, count;
};

/// Emits a step that calls `use(warp, lane, surface, bytes)` for each lane.
template <class Use>
void emitAccess(const SurfaceAccess& how, Access access, const ptx::Operand& where,
                const Values& results, const Values& data, Emitter& emit, Use use) {
  const TexelAddress address = texelAddressOf(where, how.geometry, emit);
  Values sources(kFirstDatum, emit.constant(Width::Narrow, 0));
  sources[0] = address.handle;
  std::ranges::copy(address.coordinates, sources.begin() + 1);
  if (address.layer)
    sources[3] = address.layer;
  for (const Value datum : data) {
    sources.push_back(emit.widthOf(datum) == how.width() ? datum : emit.temporary(how.width()));
    if (sources.back() != datum)
      emit.move(sources.back(), datum);
  }
  emit.warps(
      [how, access, use](Warp& warp) {
        forEachObject(warp, true, [&](const Binding& binding, LaneMask lanes) {
          const Texture& surface = *binding.texture;
          for (const unsigned lane : Lanes{lanes})
            use(warp, lane, surface, how.locate(warp, lane, surface, access));
        });
      },
      results, sources);
}

/// Copies an element. A constant size spares a call.
void copyElement(void* to, const void* from, unsigned bytes) {
  switch (bytes) {
    // clang-format off
  case 1: std::memcpy(to, from, 1); break;
  case 2: std::memcpy(to, from, 2); break;
  case 4: std::memcpy(to, from, 4); break;
  default: std::memcpy(to, from, 8);
    // clang-format on
  }
}

void decodeLoad(const ptx::Instruction& instruction, Emitter& emit) {
  const SurfaceAccess how(instruction);
  const Values results = emit.values(instruction.operands[0]);
  Values loaded;
  for (const Value result : results)
    loaded.push_back(emit.widthOf(result) == how.width() ? result : emit.temporary(how.width()));
  emitAccess(how, Access::Read, instruction.operands[1], loaded, {}, emit,
             [how](Warp& warp, unsigned lane, const Texture&, const std::byte* bytes) {
               for (unsigned index = 0; index < how.count; ++index) {
                 uint64_t value = 0;
                 if (bytes)
                   copyElement(&value, bytes + index * how.elementBytes, how.elementBytes);
                 if (how.elementBytes == 8)
                   warp.out<uint64_t>(index)[lane] = value;
                 else
                   warp.out(index)[lane] = value;
               }
             });
  for (size_t index = 0; index < results.size(); ++index) {
    if (loaded[index] != results[index])
      emit.move(results[index], loaded[index]);
  }
}

void decodeStore(const ptx::Instruction& instruction, Emitter& emit) {
  const SurfaceAccess how(instruction);
  emitAccess(how, Access::Write, instruction.operands[0], {}, emit.values(instruction.operands[1]),
             emit, [how](Warp& warp, unsigned lane, const Texture& surface, std::byte* bytes) {
               if (!bytes)
                 return;
               std::array<uint32_t, kMaxChannels> channels{};
               for (unsigned index = 0; index < how.count; ++index) {
                 const uint64_t value = how.datum(warp, lane, index);
                 if (how.formatted)
                   channels[index] = value;
                 else
                   copyElement(bytes + index * how.elementBytes, &value, how.elementBytes);
               }
               if (how.formatted)
                 std::memcpy(bytes, encode(surface, channels).data(), surface.format.bytes());
             });
}

template <class T> void reduce(Reduction reduction, bool isSigned, std::byte* bytes, T value) {
  const auto reduced = [&](T old) -> T {
    using Signed = std::make_signed_t<T>;
    const bool less = isSigned ? Signed(value) < Signed(old) : value < old;
    switch (reduction) {
    case Reduction::Add:
      return old + value;
    case Reduction::And:
      return old & value;
    case Reduction::Or:
      return old | value;
    case Reduction::Minimum:
    case Reduction::Maximum:
      break;
    }
    return less == (reduction == Reduction::Minimum) ? value : old;
  };
  const std::atomic_ref word(*reinterpret_cast<T*>(bytes));
  for (T old = word.load(); !word.compare_exchange_weak(old, reduced(old));) {
  }
}

void decodeReduction(const ptx::Instruction& instruction, Emitter& emit) {
  const SurfaceAccess how(instruction);
  const auto reduction = Reduction(*instruction.which({"add", "min", "max", "and", "or"}));
  emitAccess(how, Access::Update, instruction.operands[0], {},
             {emit.value(instruction.operands[1])}, emit,
             [how, reduction, signedType = ptx::isSigned(instruction.type())](
                 Warp& warp, unsigned lane, const Texture& surface, std::byte* bytes) {
               if (how.formatted && surface.format.bytes() != how.elementBytes)
                 how.refuse(warp, lane, FaultKind::IllegalInstruction, "a texel has another size");
               if (!bytes)
                 return;
               const bool isSigned =
                   how.formatted ? surface.format.kind == ChannelKind::Signed : signedType;
               if (how.elementBytes == 8)
                 reduce<uint64_t>(reduction, isSigned, bytes, how.datum(warp, lane, 0));
               else
                 reduce<uint32_t>(reduction, isSigned, bytes, how.datum(warp, lane, 0));
             });
}

template <unsigned Where> std::string checkTransfer(const ptx::Instruction& instruction) {
  const bool tooLong = instruction.vectorLength() * ptx::bytesOf(instruction.type()) > 16;
  return firstProblem(
      {checkTexelAddress(instruction, instruction.operands[Where]),
       listOfLength(instruction.operands[1 - Where], "the data", instruction.vectorLength()),
       tooLong ? "a surface access moves at most 16 bytes" : ""});
}

std::string checkReduction(const ptx::Instruction& instruction) {
  return checkTexelAddress(instruction, instruction.operands[0]);
}

Definition reduction(const std::string& kind, const std::string& types) {
  return {"sured." + kind + ".{1d,2d,3d}." + types + ".{trap,clamp,zero}", "[u64, s32*], T",
          decodeReduction, checkReduction};
}

} // namespace

Family surfaces() {
  return {
      "Surfaces",
      {
          {"suld.b.{1d,2d,3d,a1d,a2d}.{ca,cg,cs,cv}?.{v2,v4}?.{b8,b16,b32,b64}.{trap,clamp,zero}",
           "=T+*, [u64, s32*]", decodeLoad, checkTransfer<1>},
          {"sust.b.{1d,2d,3d,a1d,a2d}.{wb,cg,cs,wt}?.{v2,v4}?.{b8,b16,b32,b64}.{trap,clamp,zero}",
           "[u64, s32*], T+*", decodeStore, checkTransfer<0>},
          {"sust.p.{1d,2d,3d,a1d,a2d}.{wb,cg,cs,wt}?.{v2,v4}?.b32.{trap,clamp,zero}",
           "[u64, s32*], T*", decodeStore, checkTransfer<0>},
          reduction("b.add", "{u32,s32,u64}"),
          reduction("b.{min,max}", "{u32,s32,u64,s64}"),
          reduction("b.{and,or}", "b32"),
          reduction("p.{add,min,max,and,or}", "b32"),
          reduction("p.{min,max}", "b64"),
          {"suq.{width,height,depth,channel_data_type,channel_order,array_size,memory_layout}.b32",
           "=T, [u64]", decodeQuery},
      }};
}

} // namespace vgpu::vm
