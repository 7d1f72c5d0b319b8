// What the profiler counts in a launch. All but the examples can be added up over launches.
#pragma once

#include "vm/profile/listing.h"
#include "vm/profile/request.h"

namespace vgpu::vm::profile {

// clang-format off
enum class Kind : uint8_t {
  SharedLoad, SharedStore, SharedAtomic, MatrixLoad, MatrixStore, AsyncStore, ///< In wavefronts.
  GlobalLoad, GlobalStore, GlobalAtomic, GlobalReduction, LocalLoad, LocalStore, ///< In sectors.
  ConstantLoad,                                                                ///< In addresses.
  kCount,
};
// clang-format on

constexpr bool isShared(Kind kind) { return kind <= Kind::AsyncStore; }
constexpr bool isGlobal(Kind kind) { return kind >= Kind::GlobalLoad && kind < Kind::LocalLoad; }

struct Traffic {
  uint64_t requests = 0, units = 0, ideal = 0;

  Traffic& operator+=(const Traffic& other) {
    requests += other.requests;
    units += other.units;
    ideal += other.ideal;
    return *this;
  }
};

/// The costliest request of an instruction.
struct Example {
  Kind kind = Kind::SharedLoad;
  Request request{};
  Cost cost;
  ptx::Extent block{};
  unsigned warp = 0;
  /// What holds the first lane's address, if that has a name, and where it starts.
  std::string variable;
  uint64_t variableStart = 0;
};

/// Of an instruction that touches memory.
struct AccessCounts {
  Table<Kind, Traffic> traffic{};
  /// Those of L1, Constant and L2 are an SM's, Atomics are one slice's, and Latency is what warps
  /// waited beyond a hit in L1. Dram is in sectors.
  Load cycles{};
  /// One for shared memory and one for the rest, since `cp.async` and generic addresses use both.
  std::array<Example, 2> examples;
};

struct StretchCounts {
  uint64_t warps = 0, threads = 0;
};

/// Of an instruction with a guard.
struct GuardCounts {
  uint64_t threadsOff = 0; ///< A branch turns none off.
  uint64_t splitWarps = 0; ///< Its lanes did not all agree.
};

/// Sums over the instructions of a launch.
struct Totals {
  Table<Kind, Traffic> traffic{};
  Table<Category, uint64_t> instructions{};
  uint64_t warpInstructions = 0, threadInstructions = 0, threadInstructionsOn = 0;
  uint64_t branches = 0, divergentBranches = 0;
  Table<Category, double> flops{};
  Load cycles{};
};

/// The lanes with which one warp ran each stretch, from its start.
struct MaskHistory {
  ptx::Extent block{};
  unsigned warp = 0;
  std::vector<std::pair<uint32_t, LaneMask>> steps;
  unsigned changes = 0;
};

struct Counts {
  explicit Counts(const Listing& listing)
      : stretches(listing.stretches.size()), guards(listing.sites.size()),
        accesses(listing.accesses) {}

  void add(const Counts& other);
  /// What the instruction asked of each resource, in the units of AccessCounts::cycles.
  Load cyclesOf(const Listing& listing, uint32_t site) const;
  Totals totals(const Listing& listing) const;

  std::vector<StretchCounts> stretches;
  std::vector<GuardCounts> guards; ///< By site.
  std::vector<AccessCounts> accesses;
  MaskHistory masks;

  uint64_t blocks = 0; ///< Those that were watched.
  uint64_t l2Sectors = 0, l1MissedSectors = 0, dramSectors = 0;
  uint64_t footprintBytes = 0; ///< Of global memory, in whole pages of the L2.
  /// From a block's start to its end, if it had the SM to itself and nothing took time to issue.
  double blockLatencies = 0, longestBlock = 0;
  double busiestBlock = 0;   ///< The cycles of the block with the most arithmetic.
  double hottestAtomics = 0; ///< The cycles of the addresses that most atomics go to.
};

} // namespace vgpu::vm::profile
