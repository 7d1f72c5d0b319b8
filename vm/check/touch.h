// An access to memory as the parts of the checker see it, and the launch that it belongs to.
#pragma once

#include "vm/check/ordering.h"
#include "vm/check/problem.h"
#include "vm/observer.h"

namespace vgpu::vm::check {

class ByteTaints;

/// A buffer, a block's shared memory, the constants, or each thread's local memory.
struct Area {
  ptx::Space space = ptx::Space::Generic;
  uint64_t address = 0; ///< In its space. That of shared memory has no rank.
  uint64_t size = 0;
  const std::byte* host = nullptr;
  std::unique_ptr<Cells> cells; ///< Null where nothing can race.
  std::shared_ptr<Buffer> buffer;
  ByteTaints* taints = nullptr; ///< Of shared memory.
  unsigned rank = 0;            ///< The same.

  /// Tells bytes apart among all that a cluster can reach.
  uint64_t keyOf(uint64_t offset) const { return address + offset + (uint64_t{rank} << 24); }
};

/// Some lanes of one warp touch `size` bytes each, all inside one area.
struct Touch {
  const Dispatch& dispatch;
  const Site& site;
  Area& area;
  Access access;
  uint64_t size;
  unsigned seat; ///< The warp's number in its bundle, as the dispatch counts.
  unsigned warp; ///< In its block.
  LaneMask lanes;
  uint64_t start;
  const uint32_t* spread; ///< For each lane.
  bool oneAddress = false;

  uint64_t offset(unsigned lane) const { return start + spread[lane]; }
  unsigned thread(unsigned lane) const { return warp * kWarpSize + lane; }
  Touch only(LaneMask part) const {
    Touch touch = *this;
    touch.lanes = part;
    return touch;
  }

  /// Calls `use(offset, size)` for each stretch that neighbouring lanes cover without a gap.
  template <class Use> void forEachRun(Use use) const {
    uint64_t begin = offset(*Lanes{lanes}), end = begin;
    for (const unsigned lane : Lanes{lanes}) {
      if (offset(lane) < begin || offset(lane) > end) {
        use(begin, end - begin);
        begin = end = offset(lane);
      }
      end = std::max(end, offset(lane) + size);
    }
    use(begin, end - begin);
  }
};

/// Such as "4-byte shared store", or else the instruction's name.
std::string describeAccess(const Site& site, ptx::Space space, Access access);

/// What all parts of the checker share during one launch.
class Scene {
public:
  Scene(const Launch& launch, DeviceState& device, ProblemSink sink);

  uint64_t numberOf(const ptx::Extent& block) const;
  ThreadName nameOf(uint64_t block, unsigned thread) const;
  bool inOneCluster(uint64_t a, uint64_t b) const;
  bool hasClusters() const;

  static Witness witness(const Touch& touch, unsigned lane);
  static Witness witness(const Dispatch& dispatch, unsigned seat, unsigned lane,
                         std::string description);
  Spot spotOf(const Site& site, const Area& area, uint64_t offset) const;
  Spot spotOf(const Touch& touch, unsigned lane) const {
    return spotOf(touch.site, touch.area, touch.offset(lane));
  }

  /// Whether a problem of the kind between these instructions is news. Once one has been reported,
  /// others that share an instruction with it are most likely the same bug.
  bool isNews(std::string_view kind, const ptx::Instruction* a,
              const ptx::Instruction* b = nullptr);
  void report(const Problem& problem);

  const Launch& launch;
  DeviceState& device;
  const Pointers pointers;
  Sites sites;
  Timeline timeline;

private:
  ProblemSink sink_;
  std::set<std::tuple<std::string_view, const void*, const void*>> asked_;
  std::set<std::pair<std::string_view, const void*>> reported_;
};

} // namespace vgpu::vm::check
