#include "frontend/types.h"

#include <array>

namespace vgpu::ptx {
namespace {

struct TypeFacts {
  std::string_view name;
  unsigned bits;
};

// In the order of the enumeration.
constexpr auto kTypes = std::to_array<TypeFacts>(
    {{"pred", 1},    {"b1", 1},     {"b8", 8},     {"b16", 16}, {"b32", 32},   {"b64", 64},
     {"b128", 128},  {"u2", 2},     {"u4", 4},     {"u8", 8},   {"u16", 16},   {"u32", 32},
     {"u64", 64},    {"u16x2", 32}, {"s2", 2},     {"s4", 4},   {"s8", 8},     {"s16", 16},
     {"s32", 32},    {"s64", 64},   {"s16x2", 32}, {"f16", 16}, {"f16x2", 32}, {"bf16", 16},
     {"bf16x2", 32}, {"tf32", 32},  {"f32", 32},   {"f64", 64}, {"e4m3", 8},   {"e4m3x2", 16},
     {"e5m2", 8},    {"e5m2x2", 16}});

} // namespace

std::string_view nameOf(Type type) { return kTypes.at(static_cast<size_t>(type)).name; }
unsigned bitsOf(Type type) { return kTypes.at(static_cast<size_t>(type)).bits; }
bool isSigned(Type type) { return type >= Type::S2 && type <= Type::S16x2; }
bool isFloat(Type type) { return type >= Type::F16; }

std::optional<Type> typeNamed(std::string_view name) {
  for (size_t index = 0; index < kTypes.size(); ++index)
    if (kTypes[index].name == name)
      return static_cast<Type>(index);
  return std::nullopt;
}

std::string_view nameOf(Space space) {
  constexpr auto names = std::to_array<std::string_view>(
      {"generic", "global", "shared", "shared::cluster", "local", "const", "param"});
  return names.at(static_cast<size_t>(space));
}

std::optional<Space> spaceNamed(std::string_view name) {
  if (name == "shared::cta")
    return Space::Shared;
  if (name == "param::entry" || name == "param::func")
    return Space::Param;
  for (const Space space : {Space::Global, Space::Shared, Space::SharedCluster, Space::Local,
                            Space::Const, Space::Param})
    if (nameOf(space) == name)
      return space;
  return std::nullopt;
}

} // namespace vgpu::ptx
