// Instruments, such as the checker and the profiler, hear of all that a group of devices does, put
// observers on its launches, and write into its report.
#pragma once

#include "runtime/memory.h"
#include "runtime/selection.h"
#include "runtime/stream_order.h"
#include "runtime/transfer.h"

#include <nlohmann/json_fwd.hpp>

#include <atomic>
#include <span>

namespace vgpu {
class Device;
}

namespace vgpu::vm {
class Fault;
class Machine;
class Observer;
struct Launch;
} // namespace vgpu::vm

namespace vgpu::rt {

class Hardware;
class Report;
struct Launch;
using Json = nlohmann::ordered_json;

struct LaunchEvent {
  const Launch& launch;
  unsigned device;
  uint64_t number; ///< It counts all launches, from 0.
  bool selected;   ///< The user's choice of kernels and launches includes it.
  const NumberSet& blocks;
  MomentPtr moment;
};

/// A copy or a fill that has been done.
struct TransferEvent {
  struct Side {
    Rows rows;
    std::optional<Allocation> allocation; ///< None for pageable memory and for arrays.
  };
  Side to;
  std::optional<Side> from; ///< None for a fill.
  Box box;
  MomentPtr moment;
};

/// Runs a launch in the machine's place, as a debugger does. It throws what Machine::run would.
class Conductor {
public:
  virtual ~Conductor() = default;
  virtual void conduct(const vm::Machine& machine, const vm::Launch& launch) = 0;
};

/// An instrument's part in one launch.
class Probe {
public:
  virtual ~Probe() = default;

  /// Null leaves the launch at its full speed.
  virtual vm::Observer* observer() = 0;
  virtual Conductor* conductor() { return nullptr; }
  /// May put a better diagnostic in the place of the fault that ended the launch.
  virtual void explain(vm::Fault&) {}
  /// The launch is over, perhaps by a fault. `entry` is its place in the report.
  virtual void finish(Json& /*entry*/) {}
};

/// Calls come from any thread, also side by side.
class Instrument {
public:
  virtual ~Instrument() = default;

  /// May be null. The event lasts as long as the probe.
  virtual std::unique_ptr<Probe> probe(const LaunchEvent& event) = 0;
  /// These two are called under the lock of the Memory.
  virtual void allocated(const Allocation&, const std::string& /*name*/, bool /*zeroed*/) {}
  virtual void freed(const Allocation&) {}
  /// The host asked to free an address at which no allocation starts.
  virtual void freeRefused(uint64_t /*address*/) {}
  /// The allocation may change by other means than kernels, copies and fills of this process.
  virtual void writtenOutside(uint64_t /*address*/) {}
  virtual void transferred(const TransferEvent&) {}
  /// The host has waited for these operations, or has seen that they are done.
  virtual void hostWaited(const StreamClock&) {}
  /// Adds to the top level of the report, each time that is written.
  virtual void describe(Json& /*report*/) const {}
  /// Called once, when the program or the device ends.
  virtual void finish() {}
};

class Instruments {
public:
  Instruments(Hardware& hardware, AnalysisOptions options);
  ~Instruments();

  /// Not while the device is at work.
  void add(std::shared_ptr<Instrument> instrument);
  void remove(const Instrument& instrument);
  std::span<const std::shared_ptr<Instrument>> all() const { return instruments_; }
  /// The first of that class, or null.
  template <class Kind> Kind* find() const {
    for (const auto& instrument : instruments_)
      if (auto* found = dynamic_cast<Kind*>(instrument.get()))
        return found;
    return nullptr;
  }

  const AnalysisOptions& options() const { return options_; }
  StreamOrder& order() { return order_; }
  Report& report() { return *report_; }
  uint64_t nextLaunchNumber() const { return launches_; }

  /// These do the work, with the instruments looking on.
  void run(const Launch& launch, unsigned device, vm::Launch grid);
  void copy(const Rows& to, const Rows& from, const Box& box);
  void fill(const Rows& to, const Box& box, uint32_t value, unsigned valueBytes);
  void hostWaited(const StreamClock& finished);

  /// The whole report.
  std::string reportText() const;
  /// Writes it where the options say, if they do. A failure is told on standard error.
  void saveReport() const;
  /// Only the first call counts.
  void finish();

private:
  void announce(const Rows& to, const Rows* from, const Box& box) const;

  Hardware& hardware_;
  const AnalysisOptions options_;
  const Selection selection_;
  StreamOrder order_;
  std::unique_ptr<Report> report_;
  std::vector<std::shared_ptr<Instrument>> instruments_;
  std::atomic<uint64_t> launches_ = 0, launchesOfSelectedKernels_ = 0;
  std::atomic<bool> finished_ = false;
};

/// For the project's own tools, which may add instruments to a device of the C++ API.
Instruments& instrumentsOf(const Device& device);

} // namespace vgpu::rt
