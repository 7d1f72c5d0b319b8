#include "runtime/launch_file/buffer_spec.h"

#include "runtime/launch_file/input.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace vgpu::launch {
namespace {

/// The output at `index` of SplitMix64 started at `seed`.
uint64_t splitMix64(uint64_t seed, uint64_t index) {
  uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

/// Writes each kind of contents. It checks their numbers even if there is no memory to write.
struct Writer {
  ElementType type;
  std::span<std::byte> memory;

  void generate(llvm::function_ref<uint64_t(uint64_t)> bitsAt) const {
    for (uint64_t index = 0; index < memory.size() / type.size; ++index) {
      const uint64_t bits = bitsAt(index);
      std::memcpy(&memory[index * type.size], &bits, type.size);
    }
  }

  void operator()(const Bytes& bytes) const {
    std::copy_n(bytes.begin(), memory.size(), memory.begin());
  }

  void operator()(const Fill& fill) const {
    // Pages of zeros that are never touched cost nothing.
    if (const uint64_t bits = encode(type, fill.value))
      generate([&](uint64_t) { return bits; });
  }

  void operator()(const Iota& iota) const {
    if (!type.isFloat())
      return generate([first = encode(type, iota.first)](uint64_t index) { return first + index; });
    generate([&](uint64_t index) {
      return encode(type,
                    std::visit([&](auto first) { return Number(first + index); }, iota.first));
    });
  }

  void operator()(const Random& random) const {
    const double min = toDouble(random.min), width = toDouble(random.max) - min;
    if (!std::isfinite(width))
      throw badInput("min and max must be finite");
    if (width < 0)
      throw badInput("min is greater than max");
    if (!type.isFloat())
      return drawIntegers(random);
    generate([&](uint64_t index) {
      const double fraction = static_cast<double>(splitMix64(random.seed, index) >> 11) * 0x1p-53;
      return roundTo(type, min + width * fraction);
    });
  }

  void drawIntegers(const Random& random) const {
    const uint64_t min = encode(type, random.min);
    const uint64_t choices = encode(type, random.max) - min + 1; // 0 stands for 2^64.
    generate([&](uint64_t index) {
      const uint64_t bits = splitMix64(random.seed, index);
      return min + (choices ? bits % choices : bits);
    });
  }
};

} // namespace

BufferSpec BufferSpec::holding(std::string name, Array array) {
  const uint64_t count = array.view().size();
  return {std::move(name), array.type, count, std::move(array.bytes)};
}

void BufferSpec::check() const { initialise({}); }

void BufferSpec::initialise(std::span<std::byte> memory) const {
  std::visit(Writer{type, memory}, contents);
}

} // namespace vgpu::launch
