// PTX's types and state spaces.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace vgpu::ptx {

// clang-format off
enum class Type : uint8_t {
  Pred, B1, B8, B16, B32, B64, B128,
  U2, U4, U8, U16, U32, U64, U16x2,
  S2, S4, S8, S16, S32, S64, S16x2,
  F16, F16x2, BF16, BF16x2, TF32, F32, F64, E4M3, E4M3x2, E5M2, E5M2x2,
};
// clang-format on

/// The name without its dot, such as "f16x2".
std::string_view nameOf(Type type);
std::optional<Type> typeNamed(std::string_view name);
unsigned bitsOf(Type type);
bool isSigned(Type type);
bool isFloat(Type type);
inline bool isBits(Type type) { return type >= Type::B1 && type <= Type::B128; }
inline unsigned bytesOf(Type type) { return (bitsOf(type) + 7) / 8; }

enum class Space : uint8_t { Generic, Global, Shared, SharedCluster, Local, Const, Param };

std::string_view nameOf(Space space);
/// Also knows "shared::cta", "param::entry" and "param::func". No modifier names Generic.
std::optional<Space> spaceNamed(std::string_view name);

} // namespace vgpu::ptx
