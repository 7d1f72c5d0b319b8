#include "vm/packing.h"

namespace vgpu::vm {
namespace {

template <class Part, class Whole> Whole join(Part low, Part high) {
  return static_cast<Whole>(Whole{high} << 8 * sizeof(Part) | low);
}
template <class Part, class Whole> Part lowPart(Whole whole) { return static_cast<Part>(whole); }
template <class Part, class Whole> Part highPart(Whole whole) {
  return static_cast<Part>(whole >> 8 * sizeof(Part));
}

struct Halves {
  const LaneKernel &join, &low, &high;
};

template <class Part, class Whole>
constexpr Halves kHalves{vectorised<join<Part, Whole>>, vectorised<lowPart<Part, Whole>>,
                         vectorised<highPart<Part, Whole>>};

const Halves& halvesOf(unsigned wholeBits) {
  return wholeBits == 16   ? kHalves<uint8_t, uint16_t>
         : wholeBits == 32 ? kHalves<uint16_t, uint32_t>
                           : kHalves<uint32_t, uint64_t>;
}

} // namespace

Values repack(Emitter& emitter, Values values, unsigned fromBits, unsigned toBits) {
  for (; fromBits < toBits; fromBits *= 2) {
    Values joined;
    for (size_t index = 0; index + 1 < values.size(); index += 2)
      joined.push_back(
          emitter.compute(halvesOf(2 * fromBits).join, {values[index], values[index + 1]}));
    values = std::move(joined);
  }
  for (; fromBits > toBits; fromBits /= 2) {
    Values parts;
    for (const Value value : values) {
      parts.push_back(
          emitter.compute(halvesOf(fromBits).low, {value},
                          {.algebra = fromBits == 64 ? Algebra::Truncate : Algebra::None}));
      parts.push_back(emitter.compute(halvesOf(fromBits).high, {value}));
    }
    values = std::move(parts);
  }
  return values;
}

} // namespace vgpu::vm
