// Finds the memory that an address leads to, or says why there is none.
#include "vm/engine/executor.h"
#include "vm/observer.h"

#include <algorithm>
#include <charconv>

namespace vgpu::vm {
namespace {

using ptx::Space;

constexpr size_t kRememberedRegions = 16;
/// An address further than this from a buffer probably did not come from it.
constexpr uint64_t kNeighbourhood = uint64_t{1} << 32;

std::string hex(uint64_t value) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
}

/// Where an address lies with respect to `size` bytes that have a name.
std::string relation(int64_t offset, uint64_t size, const std::string& name) {
  const auto end = static_cast<int64_t>(size);
  const std::string where = offset < 0      ? "before the start of"
                            : offset == end ? "just past the end of"
                            : offset > end  ? "past the end of"
                                            : "in";
  return "offset " + std::to_string(offset) + " is " + where + " " + name + " (" +
         std::to_string(size) + " bytes)";
}

std::string describeGlobal(const AddressMap& memory, uint64_t address) {
  const std::optional<Region> region = memory.nearest(address);
  if (!region || address - region->address + kNeighbourhood > region->size + 2 * kNeighbourhood)
    return "address " + hex(address) +
           (address < 4096 ? " comes from a null pointer" : " is not in any device allocation");
  return relation(static_cast<int64_t>(address - region->address), region->size,
                  region->name.empty() ? "the allocation at " + hex(region->address)
                                       : region->name);
}

std::string describeShared(const Program& program, uint32_t sharedBytes, int64_t offset) {
  const auto& arrays = program.sharedArrays;
  if (sharedBytes > program.staticSharedBytes && offset >= program.staticSharedBytes)
    return relation(offset - program.staticSharedBytes, sharedBytes - program.staticSharedBytes,
                    "the dynamic shared memory");
  if (arrays.empty())
    return relation(offset, sharedBytes, "the block's shared memory");
  auto nearest = std::ranges::upper_bound(arrays, offset, {}, &SharedArray::offset);
  nearest -= nearest == arrays.begin() ? 0 : 1;
  return relation(offset - nearest->offset, nearest->size,
                  "shared variable '" + nearest->name + "'");
}

} // namespace

Place placeOf(Space space, uint64_t address) {
  if (space == Space::Generic) {
    const uint64_t window = address & -kWindowSize;
    space = window == kSharedWindow  ? Space::SharedCluster
            : window == kLocalWindow ? Space::Local
            : window == kParamWindow ? Space::Param
                                     : Space::Global;
  }
  if (space == Space::Global)
    return {space, address};
  address = static_cast<uint32_t>(address);
  return {space == Space::Param && address < kKernelParamBase ? Space::Local : space, address};
}

const Region* Executor::regionAt(uint64_t address) {
  if (const uint64_t generation = machine.memory().generation();
      std::exchange(regionGeneration_, generation) != generation)
    regions_.clear();
  for (const Region& region : regions_)
    if (address - region.address < region.size)
      return &region;
  std::optional<Region> found = machine.memory().find(address);
  if (!found)
    return nullptr;
  if (regions_.size() == kRememberedRegions)
    regions_.clear();
  return &regions_.emplace_back(std::move(*found));
}

Window Executor::windowAt(const Op* op, unsigned warp, unsigned lane, Space named, uint64_t address,
                          uint64_t size, uint64_t alignment, Access access) {
  const auto [space, inner] = placeOf(named, address);
  const Image& image = *launch.kernel->image;
  Window window;
  bool writable = true;
  const auto offset = [&] { return static_cast<int32_t>(inner - window.begin); };
  switch (space) {
  case Space::Shared:
  case Space::SharedCluster: {
    const unsigned own = team->blockOf(*bundle, warp).rank;
    const auto rank = static_cast<unsigned>(inner >> kSharedRankShift);
    const unsigned owner = space == Space::Shared && rank == 0 ? own : rank;
    const bool reachable = space == Space::Shared ? owner == own : rank < volumeOf(launch.cluster);
    window = {(reachable ? rank << kSharedRankShift : 0) + kSharedBase, team->shape.sharedBytes,
              team->blocks[reachable ? owner : 0].shared + kSharedBase,
              team->shape.gang > 1 ? bundle->sharedBias.data() : kSameForAll.data(),
              Window::Kind::Shared};
    break;
  }
  case Space::Local:
    window = {.begin = kLocalBase,
              .size = std::max<uint64_t>(bundle->localBytes, kLocalBase) - kLocalBase,
              .kind = Window::Kind::Local};
    break;
  case Space::Const:
    window = {0, image.constantBytes(), image.constants().host};
    writable = false;
    break;
  case Space::Param:
    window = {kKernelParamBase, launch.parameters.size(),
              const_cast<std::byte*>(launch.parameters.data())};
    writable = false;
    break;
  default:
    if (const Region* region = regionAt(inner)) {
      window = {region->address, region->size, region->host};
      writable = region->writable;
    }
  }

  const bool inside = window.holds(inner, size);
  const bool aligned = (inner & (alignment - 1)) == 0;
  if (inside && aligned && (writable || access == Access::Read)) {
    if (space == Space::Local)
      window.begin = window.size = 0;
    window.begin += address - inner;
    return window;
  }

  const bool shared = window.kind == Window::Kind::Shared;
  const std::string note =
      space == Space::Global ? describeGlobal(machine.memory(), inner)
      : shared ? describeShared(*team->shape.program, team->shape.sharedBytes, offset())
               : relation(offset(), window.size,
                          space == Space::Local   ? "the thread's local memory"
                          : space == Space::Const ? "the module's constant memory"
                                                  : "the kernel's parameters");
  const Space reported = shared ? Space::Shared : space;
  const std::string what = std::to_string(size) + "-byte " + std::string(nameOf(reported)) +
                           (access == Access::Read    ? " load"
                            : access == Access::Write ? " store"
                                                      : " atomic");
  if (!aligned)
    fault(op, warp, lane, FaultKind::Misaligned,
          what + " is not aligned to " + std::to_string(alignment) + " bytes", {note}, reported);
  fault(op, warp, lane, FaultKind::OutOfBounds,
        what + (inside ? " is to read-only memory" : " is out of bounds"), {note}, reported);
}

} // namespace vgpu::vm
