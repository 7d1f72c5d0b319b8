// What each step of a program means to the checker, worked out when it first runs.
#pragma once

#include "vm/check/pointers.h"
#include "vm/program.h"

namespace vgpu::vm::check {

struct Area;

enum class Scope : uint8_t { Block, Cluster, Device };
constexpr std::array kScopes{Scope::Block, Scope::Cluster, Scope::Device};

enum class Role : uint8_t {
  Other,
  Fence,
  WarpBarrier,
  Shuffle,
  Ballot,
  Vote,         ///< Every lane's result depends on every lane's source.
  Tile,         ///< A warp moves a matrix to or from memory.
  GroupProduct, ///< `wgmma`
  Texture,
  HostCall,
  Sleep,
  GroupedCopy, ///< Its thread waits for it with `wait_group`.
  Commit,
  WaitForGroups,
  SignallingCopy, ///< Its end shows in an mbarrier.
  ArriveAfterCopies,
  MbarrierArrive,
  MbarrierWait,
  MbarrierSetUp,
};

/// How unwritten bits pass through a lane step.
enum class Passage : uint8_t {
  Moves,    ///< They are only moved or masked, as when a struct is copied with its padding.
  Partly,   ///< They are computed with, but may not reach all of the result.
  AsFloats, ///< The same, in packed floats or a conversion.
  Wholly,
};

struct Site {
  const Step* step = nullptr;
  Role role = Role::Other;
  Passage passage = Passage::Wholly;
  Scope scope = Scope::Device;
  bool strong = false, isVolatile = false;
  bool acquires = false, releases = false;
  bool observes = false; ///< A strong access whose thread looks at what was there.
  bool exchanges = false, compares = false;
  bool bulk = false;
  uint32_t number = 0; ///< Among the sites that reach memory. Stamps hold it.
  const Array* array = nullptr;
  std::shared_ptr<Area> lastBuffer;

  const ptx::Instruction* instruction() const { return step->origin; }
};

class Sites {
public:
  Sites(const Program& program, const Pointers& pointers);

  Site& operator[](const Step& step) {
    Site& site = sites_[&step - first_];
    if (!site.step) [[unlikely]]
      study(site, step);
    return site;
  }
  const Site& numbered(uint32_t number) const { return *numbered_[number]; }

  /// The program has fences, acquires or releases, so strong accesses may order others.
  bool communicates() const { return communicates_; }
  /// It has strong loads and strong stores that may be to global memory.
  bool hasFlags() const { return loadsFlags_ && storesFlags_; }
  /// The log2 of the narrowest store to the space, at most 2.
  unsigned cellShift(ptx::Space space) const;

private:
  void study(Site& site, const Step& step);

  const Step* first_;
  const Pointers& pointers_;
  std::vector<Site> sites_;
  std::vector<const Site*> numbered_;
  bool communicates_ = false, loadsFlags_ = false, storesFlags_ = false;
  unsigned narrowestGlobal_ = 4, narrowestShared_ = 4;
};

} // namespace vgpu::vm::check
