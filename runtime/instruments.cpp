#include "runtime/instruments.h"

#include "runtime/context.h"
#include "runtime/report.h"
#include "runtime/status.h"
#include "vm/machine.h"

#include <llvm/ADT/ScopeExit.h>

#include <cstdio>

namespace vgpu::rt {
namespace {

Json listOf(Dim3 size) { return {size.x, size.y, size.z}; }

Json entryFor(const LaunchEvent& event) {
  const Launch& launch = event.launch;
  Json entry = {{"kernel", launch.kernel.name()},
                {"name", plainName(launch.kernel.name())},
                {"number", event.number},
                {"device", event.device},
                {"stream", event.moment ? event.moment->stream : 0},
                {"grid", listOf(launch.shape.grid)},
                {"block", listOf(launch.shape.block)},
                {"dynamic_shared_bytes", launch.shape.sharedBytes}};
  if (launch.shape.cluster)
    entry["cluster"] = listOf(*launch.shape.cluster);
  return entry;
}

} // namespace

Instruments::Instruments(Hardware& hardware, AnalysisOptions options)
    : hardware_(hardware), options_(std::move(options)), selection_(options_),
      report_(std::make_unique<Report>(options_.report)) {
  hardware_.memory().listen(*this);
}

Instruments::~Instruments() { finish(); }

void Instruments::add(std::shared_ptr<Instrument> instrument) {
  instruments_.push_back(std::move(instrument));
}

void Instruments::remove(const Instrument& instrument) {
  std::erase_if(instruments_, [&](const auto& each) { return each.get() == &instrument; });
}

void Instruments::run(const Launch& launch, unsigned device, vm::Launch grid) {
  vm::Machine& machine = hardware_.machine(device);
  if (instruments_.empty() && options_.report.empty() && !launch.conductor) {
    machine.run(grid);
    return;
  }
  const bool selected = selection_.hasKernel(launch.kernel.name()) &&
                        selection_.launches.contains(launchesOfSelectedKernels_++);
  const LaunchEvent event{
      launch, device, launches_++, selected, selection_.blocks, MomentScope::current()};
  std::vector<std::unique_ptr<Probe>> probes;
  std::vector<vm::Observer*> observers;
  Conductor* conductor = launch.conductor;
  for (const auto& instrument : instruments_) {
    std::unique_ptr<Probe> probe = instrument->probe(event);
    if (!probe)
      continue;
    if (vm::Observer* observer = probe->observer())
      observers.push_back(observer);
    conductor = conductor ? conductor : probe->conductor();
    probes.push_back(std::move(probe));
  }
  const llvm::scope_exit record([&] {
    Json entry = entryFor(event);
    for (const auto& probe : probes)
      probe->finish(entry);
    if (selected)
      report_->addLaunch(std::move(entry));
  });
  grid.observers = observers;
  try {
    if (conductor)
      conductor->conduct(machine, grid);
    else
      machine.run(grid);
  } catch (vm::Fault& fault) {
    for (const auto& probe : probes)
      probe->explain(fault);
    throw;
  }
}

void Instruments::copy(const Rows& to, const Rows& from, const Box& box) {
  rt::copy(to, from, box);
  announce(to, &from, box);
}

void Instruments::fill(const Rows& to, const Box& box, uint32_t value, unsigned valueBytes) {
  rt::fill(to, box, value, valueBytes);
  announce(to, nullptr, box);
}

void Instruments::announce(const Rows& to, const Rows* from, const Box& box) const {
  if (instruments_.empty() || box.empty())
    return;
  const auto sideOf = [&](const Rows& rows) {
    return TransferEvent::Side{rows, hardware_.memory().findByHost(rows.first)};
  };
  const TransferEvent event{sideOf(to), from ? std::optional(sideOf(*from)) : std::nullopt, box,
                            MomentScope::current()};
  for (const auto& instrument : instruments_)
    instrument->transferred(event);
}

void Instruments::hostWaited(const StreamClock& finished) {
  if (instruments_.empty())
    return;
  order_.hostLearns(finished);
  for (const auto& instrument : instruments_)
    instrument->hostWaited(finished);
}

std::string Instruments::reportText() const {
  Json report = report_->json();
  for (const auto& instrument : instruments_)
    instrument->describe(report);
  return textOf(report);
}

void Instruments::saveReport() const {
  if (options_.report.empty())
    return;
  try {
    report_->save(reportText());
  } catch (const Error& error) {
    std::fprintf(stderr, "vgpu: %s\n", error.what());
  }
}

void Instruments::finish() {
  if (finished_.exchange(true))
    return;
  for (const auto& instrument : instruments_)
    instrument->finish();
  saveReport();
}

} // namespace vgpu::rt
