// A change is worth the difference between the estimate and one without the work that it removes.
#include "runtime/profile/advice.h"

#include <llvm/Support/FormatVariadic.h>

#include <cmath>

namespace vgpu::rt {
namespace {

using llvm::formatv;
using prof::Example;
using prof::Kind;
using prof::Load;
using prof::Traffic;
using enum prof::Resource;

/// A smaller part of the kernel's time is not worth a change.
constexpr double kLeastGain = 0.02;

double perRequest(const Traffic& traffic) { return 1.0 * traffic.units / traffic.requests; }
double excess(const Traffic& traffic) { return 1 - 1.0 * traffic.ideal / traffic.units; }

/// The bytes from the first active lane to the second.
uint64_t strideOf(const Example& example) {
  const vm::LaneMask lanes = example.request.lanes, others = lanes & (lanes - 1);
  if (others == 0)
    return 0;
  const auto& addresses = example.request.addresses;
  return std::abs(static_cast<int64_t>(addresses[std::countr_zero(others)] -
                                       addresses[std::countr_zero(lanes)]));
}

std::string on(const char* preposition, const Example& example) {
  const std::string variable = variableOf(example);
  return variable.empty() ? "" : formatv(" {0} {1}", preposition, variable).str();
}

/// The accesses of one kind on one line of source, or of PTX if there is no source.
struct LineAccess {
  uint32_t site = 0; ///< The worst.
  const Example* example = nullptr;
  Traffic traffic;
  Load seconds{};
};

class Advisor {
public:
  explicit Advisor(const KernelProfile& kernel)
      : kernel_(kernel), sites_(kernel.listing.sites), counts_(kernel.sum.counts),
        totals_(counts_.totals(kernel.listing)), seconds_(kernel.sum.seconds) {}

  std::vector<Advice> run() {
    for (const auto& [key, access] : accessesByLine())
      adviseOn(std::get<Kind>(key), access);
    adviseOnDivergence();
    adviseOnReuse();
    adviseOnDoubles();
    adviseOnShape();
    return std::move(advice_);
  }

private:
  using Part = std::initializer_list<prof::Resource>;

  /// What goes if `fraction` of these resources' part of `spent` does.
  double saving(const Load& spent, Part resources, double fraction) const {
    Load after = seconds_;
    for (const prof::Resource resource : resources)
      after[resource] = std::max(after[resource] - spent[resource] * fraction, 0.0);
    return prof::combine(seconds_) - prof::combine(after);
  }

  /// `always` keeps a fault of style that costs little at this size.
  void add(const char* kind, uint32_t site, double saved, std::string message,
           bool always = false) {
    if (!always && saved < kLeastGain * kernel_.sum.estimate)
      return;
    Advice advice{kind, std::move(message), saved, kernel_.name};
    if (site != prof::kNone) {
      advice.ptxLine = sites_[site].ptxLine;
      if (sites_[site].file != prof::kNone) {
        advice.file = kernel_.listing.files[sites_[site].file];
        advice.line = sites_[site].line;
      }
    }
    advice_.push_back(std::move(advice));
  }

  std::map<std::tuple<uint32_t, uint32_t, Kind>, LineAccess> accessesByLine() const {
    std::map<std::tuple<uint32_t, uint32_t, Kind>, LineAccess> lines;
    for (uint32_t index = 0; index < sites_.size(); ++index) {
      const prof::Site& site = sites_[index];
      if (site.access == prof::kNone)
        continue;
      const prof::AccessCounts& access = counts_.accesses[site.access];
      for (const Example& example : access.examples) {
        const Traffic& traffic = access.traffic[example.kind];
        // The other accesses of the line must not hide a bad one.
        const bool atomic =
            example.kind == Kind::GlobalAtomic || example.kind == Kind::GlobalReduction;
        const bool local = example.kind == Kind::LocalLoad || example.kind == Kind::LocalStore;
        if (example.cost.units == 0 || (traffic.units == traffic.ideal && !atomic && !local))
          continue;
        LineAccess& line =
            lines[{site.file, site.file == prof::kNone ? site.ptxLine : site.line, example.kind}];
        if (!line.example || example.cost.units > line.example->cost.units) {
          line.site = index;
          line.example = &example;
        }
        line.traffic += traffic;
        line.seconds += kernel_.secondsOf(index, totals_);
      }
    }
    return lines;
  }

  void adviseOn(Kind kind, const LineAccess& access) {
    const Example& example = *access.example;
    switch (kind) {
    case Kind::GlobalLoad:
    case Kind::GlobalStore:
      return adviseOnCoalescing(access);
    case Kind::GlobalAtomic:
    case Kind::GlobalReduction:
      return add("atomic-contention", access.site, saving(access.seconds, {Atomics}, 0.9),
                 formatv("atomics{0} queue up on a few addresses; combine each block's values in "
                         "shared memory first",
                         on("on", example)));
    case Kind::SharedAtomic:
      return add("atomic-contention", access.site,
                 saving(access.seconds, {L1}, excess(access.traffic)),
                 formatv("a warp's atomics{0} take {1:F1} turns; combine its values with shuffles "
                         "first, or spread them over more words",
                         on("on", example), perRequest(access.traffic)));
    case Kind::LocalLoad:
    case Kind::LocalStore:
      return add("local-memory", access.site, saving(access.seconds, {L1, Latency}, 0.9),
                 "an array lies in local memory; index it with constants, as in unrolled loops, so "
                 "that it fits in registers");
    case Kind::ConstantLoad:
      return add("constant-divergence", access.site,
                 saving(access.seconds, {Constant}, excess(access.traffic)),
                 formatv("a warp reads {0:F0} addresses of constant memory, one after another; put "
                         "this table in shared or global memory",
                         perRequest(access.traffic)));
    default:
      return adviseOnBanks(access);
    }
  }

  void adviseOnBanks(const LineAccess& access) {
    const Example& example = *access.example;
    const double ways = 1.0 * access.traffic.units / access.traffic.ideal;
    const uint64_t stride = strideOf(example), row = stride / example.request.size;
    // Lanes walk down a column if they are far apart, and always by the same amount.
    const bool column = stride >= prof::kSectorBytes && stride % example.request.size == 0 &&
                        ways * example.cost.ideal > 0.9 * example.cost.units;
    const bool plain = example.kind == Kind::SharedLoad || example.kind == Kind::SharedStore;
    const uint64_t padding = std::max(prof::kWordBytes / example.request.size, 1U);
    const std::string fix = !column ? "let neighbouring threads use neighbouring words"
                            : plain ? formatv("pad its rows to {0}", row + padding).str()
                                    : formatv("pad its rows to {0} bytes", stride + 16).str();
    add("bank-conflict", access.site, saving(access.seconds, {L1}, excess(access.traffic)),
        formatv("{0:F0}-way bank conflict{1}; {2}", std::max(ways, 2.0), on("on", example), fix),
        ways >= 2);
  }

  void adviseOnCoalescing(const LineAccess& access) {
    const Example& example = *access.example;
    const Traffic& traffic = access.traffic;
    // No order of threads would improve on a few shared elements, or on a fragment's rows.
    if (perRequest(traffic) <= 4 || sites_[access.site].style == prof::Style::Rows)
      return;
    const uint64_t stride = strideOf(example);
    const std::string fix =
        stride == example.request.size ? "start each warp at a multiple of 32 bytes"
        : stride != 0 && stride < prof::kLineBytes && example.cost.units < 1.1 * perRequest(traffic)
            ? formatv("threads are {0} bytes apart; if these are structs, give each field its own "
                      "array",
                      stride)
                  .str()
            : "let neighbouring threads use neighbouring elements";
    add("uncoalesced", access.site, saving(access.seconds, {L1, L2, Dram}, excess(traffic)),
        formatv("uncoalesced {0}{1} takes {2:F1} sectors a request where {3:F1} would do; {4}",
                example.kind == Kind::GlobalLoad ? "load" : "store",
                on(example.kind == Kind::GlobalLoad ? "from" : "to", example), perRequest(traffic),
                1.0 * traffic.ideal / traffic.requests, fix),
        excess(traffic) >= 0.5);
  }

  /// The site for which `weight` is greatest, or kNone if it is 0 for all.
  template <class Weight> uint32_t heaviest(Weight weight) const {
    uint32_t found = prof::kNone;
    double most = 0;
    for (uint32_t index = 0; index < sites_.size(); ++index)
      if (const double value = weight(index); value > most) {
        most = value;
        found = index;
      }
    return found;
  }

  void adviseOnDivergence() {
    const uint32_t site = heaviest([&](uint32_t index) {
      return sites_[index].branches ? counts_.guards[index].splitWarps : 0;
    });
    if (site == prof::kNone)
      return;
    const double lanes = 1.0 * totals_.threadInstructions / totals_.warpInstructions;
    const double idle = 1 - lanes / std::min<double>(vm::kWarpSize, kernel_.block.count());
    add("divergence", site, saving(seconds_, {Issue, Fp32, Integer, Fp64, Special}, idle),
        formatv("this branch splits {0:P0} of its warps, and {1:F1} of 32 lanes are active on "
                "average; give the threads of a warp the same way to go",
                1.0 * counts_.guards[site].splitWarps /
                    counts_.stretches[sites_[site].stretch].warps,
                lanes));
  }

  void adviseOnReuse() {
    const double loaded = 1.0 * prof::kSectorBytes * totals_.traffic[Kind::GlobalLoad].ideal;
    const double reuse = loaded / std::max<double>(counts_.footprintBytes, 1);
    if (reuse < 16 || totals_.traffic[Kind::SharedLoad].requests != 0)
      return;
    const uint32_t site = heaviest([&](uint32_t index) -> uint64_t {
      const uint32_t access = sites_[index].access;
      return access == prof::kNone ? 0 : counts_.accesses[access].traffic[Kind::GlobalLoad].units;
    });
    add("reuse", site, saving(seconds_, {L1, L2, Latency}, 0.4),
        formatv("each byte of global memory is loaded about {0:F0} times; load a tile into shared "
                "memory once, and work from that",
                reuse));
  }

  void adviseOnDoubles() {
    if (totals_.flops[prof::Category::Fp32] == 0 || totals_.flops[prof::Category::Fp64] == 0)
      return;
    const uint32_t site =
        heaviest([&](uint32_t index) { return counts_.cyclesOf(kernel_.listing, index)[Fp64]; });
    add("double-precision", site, saving(seconds_, {Fp64, Special}, 0.8),
        "this computes in double among floats; if that is not meant, write 0.5f for 0.5");
  }

  void adviseOnShape() {
    const Occupancy& occupancy = kernel_.sum.occupancy;
    const uint64_t blocks = occupancy.grid.count();
    const uint32_t threads = occupancy.footprint.threads;
    const Part ofSm = {Issue, Fp32, Integer, Fp64, Special, Tensor, L1, Constant, Texture, Latency};
    if (blocks < occupancy.sms) {
      add("small-grid", prof::kNone,
          saving(seconds_, ofSm, 1 - occupancy.waves * occupancy.residentBlocks),
          formatv("the grid keeps {0} of {1} SMs busy; divide the work among more blocks", blocks,
                  occupancy.sms));
    } else if (threads < 128) {
      add("small-blocks", prof::kNone, saving(seconds_, {Blocks, Latency}, 1 - threads / 256.0),
          formatv("blocks of {0} threads leave each SM short of warps; use 128 to 512", threads));
    } else if (occupancy.theoretical < 0.5 && occupancy.waves > 1) {
      add("occupancy", prof::kNone, saving(seconds_, {Latency}, 1 - occupancy.theoretical),
          formatv("occupancy is {0:P0}, too few warps to hide latency; each block needs too much "
                  "of the SM's {1}",
                  occupancy.theoretical, occupancy.limiter()));
    } else if (occupancy.waves > 1 && occupancy.waves < 4) {
      add("tail", prof::kNone,
          saving(seconds_, {Latency}, 1 - occupancy.waves / std::ceil(occupancy.waves)),
          formatv("the grid is {0:F2} waves, so the last runs part empty; launch a multiple of {1} "
                  "blocks, and let each loop over the data",
                  occupancy.waves, occupancy.sms * occupancy.residentBlocks));
    } else if (prof::slowest(seconds_) == Blocks) {
      add("short-blocks", prof::kNone, saving(seconds_, {Blocks, Latency}, 0.75),
          "blocks end sooner than an SM can start them; give each thread several elements");
    }
    if (kernel_.launches >= 8 && prof::slowest(seconds_) == Launch)
      add("short-launches", prof::kNone, saving(seconds_, {Launch}, 0.9),
          formatv("{0} launches each take longer to start than to run; do their work in fewer",
                  kernel_.launches));
  }

  const KernelProfile& kernel_;
  const std::vector<prof::Site>& sites_;
  const prof::Counts& counts_;
  const prof::Totals totals_;
  const Load& seconds_;
  std::vector<Advice> advice_;
};

} // namespace

std::vector<Advice> adviceFor(const KernelProfile& kernel) {
  return kernel.sum.counts.blocks == 0 ? std::vector<Advice>() : Advisor(kernel).run();
}

std::vector<Advice> adviceFor(const Timeline& timeline) {
  const auto seconds = [&](Activity activity) { return timeline.sum(activity).seconds; };
  const auto savedAs = [&](Activity slow, Activity fast) {
    const Timeline::Sum& sum = timeline.sum(slow);
    return sum.count == 0 ? 0
                          : sum.seconds - sum.count * secondsFor(fast, sum.bytes / sum.count, 1);
  };
  const double kernels = seconds(Activity::Kernel);
  std::vector<Advice> advice;
  const auto add = [&](const char* kind, double saved, std::string message) {
    // A program that moves so little has nothing to gain.
    if (kernels > 0 && saved > std::max(20e-6, 0.1 * kernels))
      advice.push_back({kind, std::move(message), saved});
  };
  add("pageable-memory",
      savedAs(Activity::PageableToDevice, Activity::ToDevice) +
          savedAs(Activity::PageableToHost, Activity::ToHost),
      "copies of pageable memory run at a fifth of PCIe's rate; allocate it with cudaMallocHost");
  add("page-faults", savedAs(Activity::FaultsToDevice, Activity::Prefetch),
      "kernels fetch managed memory fault by fault; call cudaMemPrefetchAsync before them");
  // Beside a short kernel, one copy in and one out only set up a measurement and check it.
  const uint64_t trips =
      std::min(timeline.sum(Activity::ToDevice).count, timeline.sum(Activity::ToHost).count);
  const bool pipeline = trips >= 2 || kernels > timeline.missedOverlap();
  add("no-overlap", pipeline ? timeline.missedOverlap() : 0,
      "copies and kernels take turns; cut the data into pieces, and give each its own stream");

  double copying = 0;
  uint64_t copies = 0;
  for (const Activity activity : {Activity::ToDevice, Activity::ToHost, Activity::PageableToDevice,
                                  Activity::PageableToHost}) {
    copying += seconds(activity);
    copies += timeline.sum(activity).count;
  }
  // One copy each way is the least that a program needs.
  if (copies >= 8 && copying > 2 * kernels && !timeline.overlaps())
    add("transfers", copying * (1 - 2.0 / copies),
        formatv("{0} copies take {1:F0} times as long as the kernels; keep the data on the device "
                "between launches",
                copies, copying / kernels));
  return advice;
}

} // namespace vgpu::rt
