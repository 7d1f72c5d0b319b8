#include "runtime/check/checker.h"

#include "runtime/check/findings.h"
#include "runtime/check/stream_races.h"
#include "runtime/check/suppressions.h"
#include "runtime/context.h"
#include "runtime/report.h"
#include "runtime/status.h"
#include "vm/check/checker.h"

#include <cstdio>

namespace vgpu::rt {
namespace {

namespace check = vm::check;
using namespace std::chrono_literals;

/// Calls `use(offset, size)` for each row of a copy's side, which is in an allocation.
template <class Use> void forEachRow(const TransferEvent::Side& side, const Box& box, Use use) {
  const uint64_t first = side.rows.first - side.allocation->host;
  for (uint64_t slice = 0; slice < box.depth; ++slice)
    for (uint64_t row = 0; row < box.height; ++row)
      use(first + slice * side.rows.slicePitch + row * side.rows.pitch, box.width);
}

class Checker final : public Instrument {
public:
  explicit Checker(Instruments& instruments)
      : instruments_(instruments), suppressions_(instruments.options().suppressions) {}

  std::unique_ptr<Probe> probe(const LaunchEvent& event) override;

  void allocated(const Allocation& allocation, const std::string& name, bool zeroed) override {
    // Only the program's own allocations have no name, and those of a kernel's `malloc`.
    const bool fromHost = allocation.kind == MemoryKind::Device && name.empty() && !zeroed;
    device_.add(
        {allocation.address, allocation.size, name, !allocation.onDevice(),
         allocation.kind != MemoryKind::Mapped && allocation.kind != MemoryKind::Registered},
        !fromHost && name != DeviceHeap::kBlockName);
    const std::lock_guard lock(liveMutex_);
    if (fromHost)
      live_[allocation.address] = allocation.size;
  }

  void freed(const Allocation& allocation) override {
    device_.remove(allocation.address);
    streams_.forget(allocation.address);
    const std::lock_guard lock(liveMutex_);
    live_.erase(allocation.address);
  }

  void freeRefused(uint64_t address) override {
    const std::optional<check::Buffer::Facts> freed = device_.findFreed(address);
    if (!freed || freed->address != address || !freed->whole)
      return;
    Finding finding{.kind = "double-free",
                    .space = "global",
                    .message =
                        text(freed->name, " (", freed->size, " bytes) is freed a second time"),
                    .variable = freed->name,
                    .advice = "free it once, and then set the pointer to null"};
    finding.site.description = "a call of the host frees it";
    addPlainText(finding);
    publish(finding);
  }

  void writtenOutside(uint64_t address) override {
    if (const auto buffer = device_.find(address))
      buffer->markWritten(0, buffer->facts.size);
    ++device_.activity;
  }

  void transferred(const TransferEvent& event) override {
    ++device_.activity;
    std::vector<StreamRaces::Use> uses;
    const auto note = [&](const TransferEvent::Side& side, bool writes, const char* what) {
      const auto buffer = side.allocation ? device_.find(side.allocation->address) : nullptr;
      if (!buffer)
        return;
      StreamRaces::Use use{buffer->facts.address, buffer->facts.name, {}, writes};
      use.site.description = what;
      forEachRow(side, event.box, [&](uint64_t offset, uint64_t size) {
        if (writes)
          buffer->markWritten(offset, size);
        use.bytes.add(offset, size);
      });
      use.bytes.close();
      uses.push_back(std::move(use));
    };
    note(event.to, true, event.from ? "write by a copy" : "write by a memset");
    if (event.from)
      note(*event.from, false, "read by a copy");
    if (watchesStreams(event.moment))
      compareStreams(event.moment, std::move(uses));
  }

  void describe(Json& report) const override {
    const auto [count, bytes] = leaks();
    report.update({{"leaked_allocations", count}, {"leaked_bytes", bytes}});
  }

  void finish() override {
    if (const auto [count, bytes] = leaks(); count != 0 && !instruments_.options().onFinding)
      std::fputs(text("note: ", count, count == 1 ? " allocation" : " allocations",
                      " of device memory (", bytes, " bytes) had not been freed at exit\n")
                     .c_str(),
                 stderr);
  }

private:
  class LaunchProbe;

  std::pair<size_t, uint64_t> leaks() const {
    const std::lock_guard lock(liveMutex_);
    uint64_t bytes = 0;
    for (const auto& [address, size] : live_)
      bytes += size;
    return {live_.size(), bytes};
  }

  bool watchesStreams(const MomentPtr& moment) const {
    return moment && instruments_.order().tracks() > 1 && instruments_.order().complete;
  }

  void compareStreams(const MomentPtr& moment, std::vector<StreamRaces::Use> uses) {
    for (const Finding& finding : streams_.add(moment, std::move(uses)))
      publish(finding);
  }

  /// False if it is suppressed. A fatal one is printed by whoever catches the fault.
  bool publish(const Finding& finding, bool fatal = false) {
    if (suppressions_.silence(finding))
      return false;
    const std::lock_guard lock(publishMutex_);
    if (!instruments_.report().addFinding(finding))
      return true;
    if (const auto& onFinding = instruments_.options().onFinding)
      onFinding(finding);
    else if (!fatal)
      std::fputs(finding.text.c_str(), stderr);
    // The program may well crash before its end.
    instruments_.saveReport();
    return true;
  }

  Instruments& instruments_;
  const Suppressions suppressions_;
  check::DeviceState device_;
  StreamRaces streams_;
  std::mutex publishMutex_;
  mutable std::mutex liveMutex_;
  std::map<uint64_t, uint64_t> live_; // The sizes of the program's allocations.
};

class Checker::LaunchProbe final : public Probe {
public:
  LaunchProbe(Checker& checker, const LaunchEvent& event) : checker_(checker), event_(event) {
    check::DeviceState& device = checker.device_;
    ++device.running;
    if (!event.selected || !event.blocks.all())
      device.assumeAllWritten();
    if (event.selected)
      observer_ = check::makeChecker(device, options());
  }
  LaunchProbe(const LaunchProbe&) = delete;

  ~LaunchProbe() override {
    ++checker_.device_.activity;
    --checker_.device_.running;
  }

  vm::Observer* observer() override { return observer_.get(); }

  void explain(vm::Fault& fault) override {
    if (!lastWords_.empty())
      static_cast<std::runtime_error&>(fault) = std::runtime_error(lastWords_);
  }

  void finish(Json& entry) override {
    entry["checked"] = event_.selected;
    // What its threads allocated has been written unseen, too.
    if (!event_.selected || !event_.blocks.all())
      checker_.device_.assumeAllWritten();
  }

private:
  const vm::Kernel& kernel() const { return event_.launch.kernel.compiled(); }

  check::CheckOptions options() {
    // A program's host runs beside its kernels, and may take a while to release one.
    check::CheckOptions options{.sink = std::bind_front(&LaunchProbe::report, this),
                                .patience = event_.moment ? 5s : 1s};
    if (!event_.blocks.all())
      options.selectsBlock = std::bind_front(&NumberSet::contains, &event_.blocks);
    if (checker_.watchesStreams(event_.moment))
      options.takeUses = std::bind_front(&LaunchProbe::takeUses, this);
    return options;
  }

  bool report(const check::Problem& problem) {
    const Finding finding = findingOf(kernel(), problem);
    if (problem.fatal)
      lastWords_ = finding.text;
    return checker_.publish(finding, problem.fatal);
  }

  void takeUses(std::vector<check::BufferUse> touched, bool communicates) {
    std::vector<StreamRaces::Use> uses;
    for (check::BufferUse& use : touched)
      if (!use.buffer->freed)
        uses.push_back({use.buffer->facts.address, use.buffer->facts.name,
                        siteOf(kernel(), use.witness), use.writes, use.strong, communicates,
                        std::move(use.bytes)});
    checker_.compareStreams(event_.moment, std::move(uses));
  }

  Checker& checker_;
  const LaunchEvent& event_;
  std::unique_ptr<vm::Observer> observer_;
  std::string lastWords_;
};

std::unique_ptr<Probe> Checker::probe(const LaunchEvent& event) {
  return std::make_unique<LaunchProbe>(*this, event);
}

class Shuffler final : public Instrument {
public:
  explicit Shuffler(uint64_t seed) : seed_(seed) {}

  std::unique_ptr<Probe> probe(const LaunchEvent& event) override {
    return event.selected ? std::make_unique<Seeded>(seed_ + (event.number << 32)) : nullptr;
  }
  void describe(Json& report) const override { report["schedule"] = std::to_string(seed_); }

private:
  struct Seeded final : Probe, vm::Observer {
    explicit Seeded(uint64_t seed) : seed(seed) {}

    vm::Observer* observer() override { return this; }
    Needs needs() const override { return {.seed = seed}; }

    uint64_t seed;
  };

  uint64_t seed_;
};

} // namespace

std::shared_ptr<Instrument> makeChecker(Instruments& instruments) {
  return std::make_shared<Checker>(instruments);
}

std::shared_ptr<Instrument> makeShuffler(uint64_t seed) { return std::make_shared<Shuffler>(seed); }

} // namespace vgpu::rt
