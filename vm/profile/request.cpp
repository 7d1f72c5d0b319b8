#include "vm/profile/request.h"

#include <algorithm>
#include <utility>

namespace vgpu::vm::profile {
namespace {

bool partnersAgree(const Request& request, unsigned distance) {
  for (const unsigned lane : Lanes{request.lanes}) {
    const unsigned partner = lane ^ distance;
    if ((request.lanes >> partner & 1) != 0 &&
        request.addresses[lane] != request.addresses[partner])
      return false;
  }
  return true;
}

} // namespace

Footprint::Footprint(const Request& request, LaneMask lanes, Sharing sharing) {
  const uint32_t element = (1U << (request.size + kWordBytes - 1) / kWordBytes) - 1;
  const uint32_t exclusive = sharing == Sharing::None ? UINT32_MAX : 0;
  // Scattered lanes mostly have lines of their own, which this filter finds without a search.
  std::array<bool, 256> seen{};
  size_t count = 0;
  for (const unsigned lane : Lanes{lanes}) {
    const uint64_t number = request.addresses[lane] / kLineBytes;
    const uint32_t words = element << request.addresses[lane] % kLineBytes / kWordBytes;
    bool& maybeListed = seen[static_cast<uint32_t>(number) * 0x9e37'79b1U >> 24];
    size_t index = std::exchange(maybeListed, true) ? 0 : count;
    if (exclusive == 0 && count > 0 && lines_[count - 1].number == number)
      index = count - 1;
    while (index < count &&
           (lines_[index].number != number || (lines_[index].words & words & exclusive) != 0))
      ++index;
    if (index == count)
      lines_[count++] = {number, words};
    else
      lines_[index].words |= words;
  }
  count_ = count;
}

unsigned Footprint::bankPasses() const {
  if (count_ == 1)
    return 1;
  std::array<uint8_t, kWarpSize> passes{};
  for (const Line& line : lines())
    for (const unsigned bank : Lanes{line.words})
      ++passes[bank];
  return std::ranges::max(passes);
}

Cost wavefrontsOf(const Request& request, Sharing sharing) {
  unsigned groupSize = kLineBytes / std::max(request.size, kWordBytes);
  if (sharing == Sharing::Paired && groupSize < kWarpSize &&
      (partnersAgree(request, 1) || partnersAgree(request, 2)))
    groupSize *= 2;
  Cost cost;
  for (unsigned first = 0; first < kWarpSize; first += groupSize) {
    const LaneMask group = request.lanes & kAllLanes >> (kWarpSize - groupSize) << first;
    if (group == 0)
      continue;
    cost.units += Footprint(request, group, sharing).bankPasses();
    ++cost.ideal;
  }
  return cost;
}

Cost sectorsOf(const Request& request, const Footprint& footprint) {
  unsigned sectors = 0, words = 0;
  for (const Line& line : footprint.lines()) {
    sectors += countSectors(line.sectors());
    words += countBits(line.words);
  }
  const unsigned bytes = std::min(words * kWordBytes, countBits(request.lanes) * request.size);
  return {sectors, (bytes + kSectorBytes - 1) / kSectorBytes};
}

unsigned distinctAddresses(const Request& request) {
  const Footprint footprint(request, request.lanes, Sharing::Words);
  unsigned words = 0;
  for (const Line& line : footprint.lines())
    words += countBits(line.words);
  return words / std::max(request.size / kWordBytes, 1U);
}

Request interleaved(Request request) {
  for (const unsigned lane : Lanes{request.lanes})
    request.addresses[lane] = request.addresses[lane] / kWordBytes * kLineBytes + lane * kWordBytes;
  request.size = kWordBytes;
  return request;
}

} // namespace vgpu::vm::profile
