// Texture fetches and queries. A texture is named by its object's handle, in a register.
#include "vm/isa/family.h"
#include "vm/isa/texture_operands.h"
#include "vm/numerics/formats.h"
#include "vm/textures/sampler.h"

namespace vgpu::vm {
namespace {

/// Where each operand is among a step's sources. The handle is at 0, which also means "none".
struct Places {
  using Vector = std::array<uint8_t, 3>;

  uint8_t layer = 0, level = 0;
  Vector coordinates{}, offsets{};
  std::array<Vector, 2> gradients{};
};

void fetch(Warp& warp, const FetchKind& kind, const Places& places) {
  const auto one = [&](uint8_t place) { return place != 0 ? warp.in(place).data() : nullptr; };
  const auto each = [&](const Places::Vector& vector) {
    return Fetch::Vector{one(vector[0]), one(vector[1]), one(vector[2])};
  };
  const Fetch operands{kind,
                       one(places.layer),
                       each(places.coordinates),
                       each(places.offsets),
                       one(places.level),
                       {each(places.gradients[0]), each(places.gradients[1])}};
  forEachObject(warp, false, [&](const Binding& binding, LaneMask lanes) {
    Colours colours;
    sample(warp, lanes, binding, operands, colours);
    for (unsigned channel = 0; channel < kMaxChannels; ++channel) {
      const auto out = warp.out(channel);
      if (lanes == warp.mask()) {
        std::memcpy(out.data(), colours[channel].data(), out.size_bytes());
        continue;
      }
      for (const unsigned lane : Lanes{lanes})
        out[lane] = colours[channel][lane];
    }
  });
}

Half toHalf(float value) { return fromFloat<Half>(value); }
uint32_t toHalves(float low, float high) { return pairOf(toHalf(low), toHalf(high)); }

FetchKind kindOf(const ptx::Instruction& instruction) {
  return {.geometry = geometryOf(instruction),
          .integerCoordinates = instruction.type(1) == ptx::Type::S32,
          .detail = Detail(instruction.which({"base", "level", "grad"}).value_or(0)),
          .gathered = instruction.which({"r", "g", "b", "a"})};
}

/// The last operand, a depth to compare with, is unused: CUDA cannot turn comparison on.
void decodeFetch(const ptx::Instruction& instruction, Emitter& emit) {
  if (instruction.has("2dms") || instruction.has("a2dms"))
    emit.unsupported("multisample textures");
  if (instruction.operands[2].elements[1].present())
    emit.unsupported("a sampler that is separate from its texture");
  const FetchKind kind = kindOf(instruction);
  auto operand = instruction.operands.begin() + 2;
  const TexelAddress address = texelAddressOf(*operand++, kind.geometry, emit);

  Values sources{address.handle};
  const auto place = [&](const Values& values) {
    Places::Vector vector{};
    for (size_t axis = 0; axis < std::min<size_t>(values.size(), dimensionsOf(kind.geometry));
         ++axis) {
      vector[axis] = sources.size();
      sources.push_back(values[axis]);
    }
    return vector;
  };
  Places places{.coordinates = place(address.coordinates)};
  if (address.layer)
    places.layer = place({address.layer})[0];
  if (kind.detail == Detail::Level)
    places.level = place({emit.value(*operand++)})[0];
  if (kind.detail == Detail::Gradients) {
    for (Places::Vector& gradient : places.gradients)
      gradient = place(emit.values(*operand++));
  }
  if (operand->present())
    places.offsets = place(emit.values(*operand));

  const ptx::Type type = instruction.type();
  const bool halves = type == ptx::Type::F16 || type == ptx::Type::F16x2;
  const Values results = emit.values(instruction.operands[0]);
  Values colours;
  for (unsigned channel = 0; channel < kMaxChannels; ++channel)
    colours.push_back(halves ? emit.temporary(Width::Narrow) : results[channel]);
  emit.warps([kind, places](Warp& warp) { fetch(warp, kind, places); }, colours, sources);
  for (size_t index = 0; halves && index < results.size(); ++index) {
    if (type == ptx::Type::F16)
      emit.lanes(scalar<toHalf>, results[index], {colours[index]});
    else
      emit.lanes(scalar<toHalves>, results[index], {colours[2 * index], colours[2 * index + 1]});
  }
  // With no sparse arrays, every texel is resident.
  if (const ptx::Operand& resident = instruction.operands[1]; resident.present())
    emit.move(emit.value(resident), emit.constant(Width::Predicate, 1));
}

std::string checkFetch(const ptx::Instruction& instruction) {
  const Geometry geometry = geometryOf(instruction);
  const auto& operands = instruction.operands;
  if (isCube(geometry) && operands[operands.size() - 2].present())
    return "a cube map takes no offset";
  if (operands.back().present() &&
      (geometry == Geometry::Volume || instruction.type(1) == ptx::Type::S32))
    return "a depth cannot be compared in a 3D texture, or at integer coordinates";
  return checkTexelAddress(instruction, operands[2]);
}

/// A handle is a plain number, which the card does not take for any of the opaque types.
void decodeIsType(const ptx::Instruction& instruction, Emitter& emit) {
  emit.move(emit.value(instruction.operands[0]), emit.constant(Width::Predicate, 0));
}

/// `geometries` take vectors of `length` as offsets and gradients.
void addFetches(Family& family, const std::string& geometries, const std::string& coordinateTypes,
                const std::string& length) {
  const std::string gradient = ", f32*" + length;
  for (const auto& [detail, more] : {std::pair<std::string, std::string>{"base?", ""},
                                     {"level", ", T1"},
                                     {"grad", gradient + gradient}}) {
    for (const std::string results : {"v4.{u32,s32,f16,f32}", "v2.f16x2"}) {
      family.definitions.push_back(
          {"tex." + detail + "." + geometries + "." + results + "." + coordinateTypes,
           "=T_*V|pred, [u64, u64?, b32*]" + more + ", s32*" + length + "?, f32?", decodeFetch,
           checkFetch,
           detail == "grad"
               ? "The level may be off by 2/256, and by more on a cube. Filtering is isotropic."
               : ""});
    }
  }
}

} // namespace

Family textures() {
  Family family{
      "Textures",
      {
          {"tld4.{r,g,b,a}.{2d,a2d,cube,acube}.v4.{u32,s32,f32}.f32",
           "=T_*V|pred, [u64, u64?, b32*], s32*2?, f32?", decodeFetch, checkFetch},
          {"txq.{width,height,depth,channel_data_type,channel_order,normalized_coords,array_size,"
           "num_mipmap_levels,num_samples,force_unnormalized_coords,filter_mode,addr_mode_0,"
           "addr_mode_1,addr_mode_2}.b32",
           "=T, [u64]", decodeQuery},
          {"txq.level.{width,height,depth}.b32", "=T, [u64], s32", decodeQuery},
          {"istypep.{texref,samplerref,surfref}", "=pred, u64", decodeIsType},
      }};
  addFetches(family, "{1d,a1d}", "{s32,f32}", "1");
  addFetches(family, "{2d,a2d,2dms,a2dms}", "{s32,f32}", "2");
  addFetches(family, "3d", "{s32,f32}", "4");
  addFetches(family, "{cube,acube}", "f32", "4");
  return family;
}

} // namespace vgpu::vm
