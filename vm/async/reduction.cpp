#include "vm/async/reduction.h"

#include <atomic>

namespace vgpu::vm {
namespace {

using ptx::Type;

template <class T, T (*Combine)(T, T)>
void reduce(std::byte* to, const std::byte* from, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += sizeof(T)) {
    T operand{};
    std::memcpy(&operand, from + offset, sizeof(T));
    const std::atomic_ref cell(*reinterpret_cast<BitsOf<T>*>(to + offset));
    BitsOf<T> old = cell.load();
    while (!cell.compare_exchange_weak(
        old, std::bit_cast<BitsOf<T>>(Combine(std::bit_cast<T>(old), operand)))) {
    }
  }
}

template <class T, Reducer... Operations> Reduction among(Reducer reducer) {
  Reduction found = nullptr;
  ((found = reducer == Operations ? reduce<T, combine<Operations, T>> : found), ...);
  return found;
}

} // namespace

void copyBytes(std::byte* to, const std::byte* from, size_t bytes) {
  std::memmove(to, from, bytes);
}

Reduction reductionFor(Reducer reducer, Type type, bool flushes) {
  using enum Reducer;
  switch (type) {
  case Type::B32:
  case Type::U32:
    return among<uint32_t, Add, Min, Max, Inc, Dec, And, Or, Xor>(reducer);
  case Type::S32:
    return among<int32_t, Add, Min, Max, And, Or, Xor>(reducer);
  case Type::B64:
  case Type::U64:
    return among<uint64_t, Add, Min, Max, And, Or, Xor>(reducer);
  case Type::S64:
    return among<int64_t, Min, Max>(reducer);
  case Type::F16:
    return among<Half, Add, Min, Max>(reducer);
  case Type::BF16:
    return among<BFloat16, Add, Min, Max>(reducer);
  case Type::F32:
    return flushes && reducer == Add ? reduce<float, addFlushing> : among<float, Add>(reducer);
  case Type::F64:
    return reducer == Add ? reduce<double, addKeepingNans> : nullptr;
  default:
    return nullptr;
  }
}

} // namespace vgpu::vm
