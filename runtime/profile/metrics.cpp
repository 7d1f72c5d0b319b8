// Occupancy, and a launch's figures under the names that Nsight Compute gives them.
#include "runtime/context.h"
#include "runtime/profile/kernel_profile.h"
#include "runtime/status.h"
#include "vm/image.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace vgpu::rt {
namespace {

using prof::Kind;
using prof::Traffic;

double ratio(double part, double whole) { return whole == 0 ? 0 : part / whole; }

/// The card counts the wavefronts of `ldmatrix` with those of loads, but not its requests.
Traffic sharedTraffic(const prof::Totals& totals, Kind plain, Kind matrix) {
  Traffic sum = totals.traffic[matrix];
  sum.requests = 0;
  return sum += totals.traffic[plain];
}

Traffic sharedLoads(const prof::Totals& totals) {
  return sharedTraffic(totals, Kind::SharedLoad, Kind::MatrixLoad);
}

Traffic sharedStores(const prof::Totals& totals) {
  return sharedTraffic(totals, Kind::SharedStore, Kind::MatrixStore);
}

void addMemoryMetrics(Json& metrics, const prof::Totals& totals) {
  const auto conflicts = [&](const char* operation, const Traffic& traffic) {
    metrics[text("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_", operation, ".sum")] =
        traffic.units - traffic.ideal;
  };
  for (const auto& [operation, traffic] : {std::pair{"ld", sharedLoads(totals)},
                                           {"st", sharedStores(totals)},
                                           {"atom", totals.traffic[Kind::SharedAtomic]}}) {
    metrics[text("smsp__sass_inst_executed_op_shared_", operation, ".sum")] = traffic.requests;
    metrics[text("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_", operation, ".sum")] =
        traffic.units;
    conflicts(operation, traffic);
  }
  conflicts("ldgsts", totals.traffic[Kind::AsyncStore]);
  metrics["smsp__inst_executed_op_ldsm.sum"] = totals.traffic[Kind::MatrixLoad].requests;
  metrics["smsp__inst_executed_op_ldgsts.sum"] = totals.traffic[Kind::AsyncStore].requests;

  for (const auto& [operation, kind] : {std::pair{"global_op_ld", Kind::GlobalLoad},
                                        {"global_op_st", Kind::GlobalStore},
                                        {"global_op_atom", Kind::GlobalAtomic},
                                        {"global_op_red", Kind::GlobalReduction},
                                        {"local_op_ld", Kind::LocalLoad},
                                        {"local_op_st", Kind::LocalStore}}) {
    const Traffic& traffic = totals.traffic[kind];
    metrics[text("l1tex__t_requests_pipe_lsu_mem_", operation, ".sum")] = traffic.requests;
    metrics[text("l1tex__t_sectors_pipe_lsu_mem_", operation, ".sum")] = traffic.units;
    if (kind == Kind::GlobalLoad || kind == Kind::GlobalStore)
      metrics[text("l1tex__average_t_sectors_per_request_pipe_lsu_mem_", operation, ".ratio")] =
          ratio(traffic.units, traffic.requests);
  }
  metrics["idc__requests.sum"] = totals.traffic[Kind::ConstantLoad].units;
}

void addOccupancyMetrics(Json& metrics, const Occupancy& occupancy) {
  metrics.update({{"launch__grid_size", occupancy.grid.count()},
                  {"launch__block_size", occupancy.footprint.threads},
                  {"launch__registers_per_thread", occupancy.footprint.registers},
                  {"launch__shared_mem_per_block", occupancy.footprint.sharedBytes},
                  {"launch__occupancy_limit_blocks", occupancy.limits.blocks},
                  {"launch__occupancy_limit_warps", occupancy.limits.warps},
                  {"launch__occupancy_limit_registers", occupancy.limits.registers},
                  {"launch__occupancy_limit_shared_mem", occupancy.limits.shared},
                  {"launch__waves_per_multiprocessor", occupancy.waves},
                  {"sm__maximum_warps_per_active_cycle_pct", 100 * occupancy.theoretical},
                  {"sm__warps_active.avg.pct_of_peak_sustained_active", 100 * occupancy.achieved}});
}

} // namespace

Occupancy::Occupancy(const Model& model, const Launch& launch)
    : grid(launch.shape.grid),
      footprint{static_cast<uint32_t>(launch.shape.block.count()), launch.kernel.registers(),
                launch.kernel.compiled().staticSharedBytes + launch.shape.sharedBytes},
      limits(model.blockLimits(footprint)),
      residentBlocks(std::max(model.residentBlocks(footprint), 1U)), sms(model.multiprocessors) {
  const auto blocks = static_cast<double>(grid.count());
  theoretical =
      ratio(residentBlocks * roundUp(footprint.threads, kWarpThreads), model.threadsPerSm);
  waves = blocks / sms / residentBlocks;
  achieved = theoretical * std::max(blocks / sms, 1.0) / residentBlocks / std::ceil(waves);
}

std::string_view Occupancy::limiter() const {
  return limits.warps <= residentBlocks    ? "warps"
         : limits.blocks <= residentBlocks ? "blocks"
         : limits.shared <= residentBlocks ? "shared memory"
                                           : "registers";
}

Json countersJson(const prof::Totals& totals) {
  Json counters;
  const auto add = [&](const char* name, const char* unit, const Traffic& traffic) {
    counters[text(name, "_requests")] = traffic.requests;
    counters[text(name, unit)] = traffic.units;
  };
  add("shared_load", "_wavefronts", sharedLoads(totals));
  add("shared_store", "_wavefronts", sharedStores(totals));
  add("global_load", "_sectors", totals.traffic[Kind::GlobalLoad]);
  add("global_store", "_sectors", totals.traffic[Kind::GlobalStore]);
  return counters;
}

Json metricsJson(const Measurement& measurement, const prof::Totals& totals) {
  const prof::Counts& counts = measurement.counts;
  const double missed = ratio(counts.l1MissedSectors, totals.traffic[Kind::GlobalLoad].units);
  Json metrics = {{"gpu__time_duration.sum", measurement.estimate * 1e9},
                  {"smsp__inst_executed.sum", totals.warpInstructions},
                  {"smsp__thread_inst_executed_per_inst_executed.ratio",
                   ratio(totals.threadInstructions, totals.warpInstructions)},
                  {"smsp__thread_inst_executed_pred_on_per_inst_executed.ratio",
                   ratio(totals.threadInstructionsOn, totals.warpInstructions)},
                  {"smsp__inst_executed_op_branch.sum", totals.branches},
                  {"smsp__sass_branch_targets_threads_divergent.sum", totals.divergentBranches},
                  {"smsp__sass_average_branch_targets_threads_uniform.pct",
                   100 - 100 * ratio(totals.divergentBranches, totals.branches)},
                  {"l1tex__t_sector_pipe_lsu_mem_global_op_ld_hit_rate.pct",
                   missed == 0 ? 0 : 100 * std::max(1 - missed, 0.0)},
                  {"lts__t_sectors.sum", counts.l2Sectors},
                  {"dram__bytes.sum", counts.dramSectors * prof::kSectorBytes}};
  addMemoryMetrics(metrics, totals);
  addOccupancyMetrics(metrics, measurement.occupancy);
  return metrics;
}

} // namespace vgpu::rt
