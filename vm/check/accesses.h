// Turns a step's addresses into Touches, and finds those that leave their array.
#pragma once

#include "vm/check/touch.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace vgpu::vm::check {

class Accesses {
public:
  using Use = llvm::function_ref<void(const Touch&)>;

  explicit Accesses(Scene& scene);
  Accesses(const Accesses&) = delete;
  ~Accesses();

  /// The shared memory of each block of the running cluster, by rank.
  void enter(std::span<Area> shared) { shared_ = shared; }

  /// For a load, store or atomic that is about to run. It stops at an access that will fault.
  void forEachTouch(const Dispatch& dispatch, Site& site, Use use);
  void forEachTouch(const RangeEvent& event, Site& site, Use use);

  /// Adds what it knows to the problem of a fault that the engine raised for a bad access.
  void explain(Problem& problem) const;

private:
  /// The area that may hold the place, or null. `offset` gets the place's offset in it.
  Area* locate(const Dispatch& dispatch, Site& site, Place place, uint64_t& offset);
  Area* bufferAt(const Dispatch& dispatch, Site& site, uint64_t address);
  bool visitWarp(const Dispatch& dispatch, Site& site, unsigned seat, Use use);
  void checkArray(const Touch& touch, uint64_t lowest, uint64_t highest);

  Scene& scene_;
  std::span<Area> shared_;
  Area local_, constants_;
  std::map<uint64_t, std::shared_ptr<Area>> buffers_;
  size_t sweepAt_ = 0;

  struct BadAccess {
    const Site* site;
    Place place;
  };
  std::optional<BadAccess> bad_;
};

} // namespace vgpu::vm::check
