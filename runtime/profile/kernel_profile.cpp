#include "runtime/profile/kernel_profile.h"

#include "runtime/module.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <numeric>

namespace vgpu::rt {
namespace {

using prof::Kind;
using prof::Load;
using prof::Resource;

constexpr prof::Table<Kind, std::string_view> kKindNames{
    {"shared load", "shared store", "shared atomic", "shared matrix load", "shared matrix store",
     "shared store of cp.async", "global load", "global store", "global atomic", "global reduction",
     "local load", "local store", "constant load"}};

std::string_view unitOf(Kind kind) {
  return isShared(kind) ? "wavefronts" : kind == Kind::ConstantLoad ? "addresses" : "sectors";
}

Json jsonOf(const prof::Table<Kind, prof::Traffic>& table) {
  Json list = Json::array();
  for (const Kind kind : table.keys())
    if (const prof::Traffic& traffic = table[kind]; traffic.requests != 0)
      list.push_back({{"kind", kKindNames[kind]},
                      {"unit", unitOf(kind)},
                      {"requests", traffic.requests},
                      {"cost", traffic.units},
                      {"ideal", traffic.ideal}});
  return list;
}

Json jsonOf(const prof::Example& example) {
  // Offsets keep their bank and their place in a line.
  const uint64_t origin = example.variableStart / prof::kLineBytes * prof::kLineBytes;
  const prof::Request request = example.kind == Kind::LocalLoad || example.kind == Kind::LocalStore
                                    ? prof::interleaved(example.request)
                                    : example.request;
  Json offsets(vm::kWarpSize, nullptr);
  for (const unsigned lane : vm::Lanes{request.lanes})
    offsets[lane] = static_cast<int64_t>(request.addresses[lane] - origin);
  return {{"kind", kKindNames[example.kind]},
          {"unit", unitOf(example.kind)},
          {"cost", example.cost.units},
          {"ideal", example.cost.ideal},
          {"variable", variableOf(example)},
          {"block", example.block},
          {"warp", example.warp},
          {"size", request.size},
          {"offsets", std::move(offsets)}};
}

Json jsonOf(const Occupancy& occupancy) {
  const uint64_t wave = uint64_t{occupancy.sms} * occupancy.residentBlocks;
  return {{"theoretical", occupancy.theoretical},
          {"achieved", occupancy.achieved},
          {"limiter", occupancy.limiter()},
          {"blocks_per_sm", occupancy.residentBlocks},
          {"limits",
           {{"warps", occupancy.limits.warps},
            {"blocks", occupancy.limits.blocks},
            {"registers", occupancy.limits.registers},
            {"shared memory", occupancy.limits.shared}}},
          {"waves", occupancy.waves},
          {"blocks_in_last_wave", (occupancy.grid.count() - 1) % wave + 1}};
}

/// The entries of a table that are not 0, by name.
template <class Table, class Names> Json named(const Table& table, const Names& names) {
  Json object = Json::object();
  for (const auto key : table.keys())
    if (table[key] != 0)
      object[names[key]] = table[key];
  return object;
}

/// The resources that take longest count most, as they do in the estimate.
double weigh(const Load& part, const Load& whole) {
  return std::inner_product(part.begin(), &part[Resource::Blocks], whole.begin(), 0.0);
}

/// Adds up the instructions of each line of source.
Json linesOf(const Json& instructions) {
  std::map<std::pair<uint32_t, uint32_t>, Json> lines;
  for (const Json& instruction : instructions) {
    if (!instruction.contains("line"))
      continue;
    Json& line = lines[{instruction.at("file"), instruction.at("line")}];
    if (line.is_null())
      line = {{"file", instruction.at("file")}, {"line", instruction.at("line")}, {"share", 0.0}};
    line["share"] = line["share"].get<double>() + instruction.at("share").get<double>();
    const auto add = [](Json& sum, const Json& part, const char* key) {
      sum[key] = sum.value(key, uint64_t{0}) + part.value(key, uint64_t{0});
    };
    for (const char* key : {"warps", "threads", "divergent"})
      add(line, instruction, key);
    for (const Json& traffic : instruction.value("traffic", Json::array())) {
      Json& list = line["traffic"];
      const auto same = std::find_if(list.begin(), list.end(), [&](const Json& each) {
        return each.at("kind") == traffic.at("kind");
      });
      if (same == list.end()) {
        list.push_back(traffic);
        continue;
      }
      for (const char* key : {"requests", "cost", "ideal"})
        add(*same, traffic, key);
    }
  }
  Json list = Json::array();
  for (auto& [place, line] : lines)
    list.push_back(std::move(line));
  return list;
}

} // namespace

std::string variableOf(const prof::Example& example) {
  if (!isShared(example.kind) || example.variable.empty())
    return example.variable;
  const std::string name = plainName(example.variable);
  return "`" + name.substr(name.find_last_of(':') + 1) + "`";
}

KernelProfile::KernelProfile(const vm::Kernel& kernel, Dim3 block)
    : symbol(kernel.function->name), name(plainName(symbol)), block(block), listing(kernel),
      sum{prof::Counts(listing)}, program_(kernel.program) {}

void KernelProfile::add(const Measurement& launch) {
  ++launches;
  blocks += launch.occupancy.grid.count();
  sum.counts.add(launch.counts);
  sum.seconds += launch.seconds;
  sum.estimate += launch.estimate;
  if (launch.estimate > longest_) {
    longest_ = launch.estimate;
    sum.occupancy = launch.occupancy;
  }
}

Load KernelProfile::secondsOf(uint32_t site, const prof::Totals& totals) const {
  Load seconds = sum.counts.cyclesOf(listing, site);
  for (const Resource resource : Load::keys())
    if (seconds[resource] != 0)
      seconds[resource] *= sum.seconds[resource] / totals.cycles[resource];
  return seconds;
}

Json KernelProfile::instructionsJson(const prof::Totals& totals) const {
  std::vector<double> weights(listing.sites.size());
  for (uint32_t index = 0; index < listing.sites.size(); ++index)
    weights[index] = weigh(secondsOf(index, totals), sum.seconds);
  const double allWeights = std::reduce(weights.begin(), weights.end());

  Json list = Json::array();
  for (uint32_t index = 0; index < listing.sites.size(); ++index) {
    const prof::Site& site = listing.sites[index];
    const auto [warps, threads] = sum.counts.stretches[site.stretch];
    if (warps == 0)
      continue;
    Json entry = {
        {"ptx_line", site.ptxLine},
        {"text", site.text},
        {"warps", warps},
        {"threads", threads - sum.counts.guards[index].threadsOff},
        {"share", allWeights == 0 ? 0 : std::round(1e6 * weights[index] / allWeights) / 1e6}};
    if (site.file != prof::kNone)
      entry.update({{"file", site.file}, {"line", site.line}});
    if (site.branches && site.guarded)
      entry["divergent"] = sum.counts.guards[index].splitWarps;
    if (site.access != prof::kNone) {
      const prof::AccessCounts& access = sum.counts.accesses[site.access];
      for (const prof::Example& example : access.examples)
        if (example.cost.units != 0)
          entry["examples"].push_back(jsonOf(example));
      if (entry.contains("examples"))
        entry["traffic"] = jsonOf(access.traffic);
    }
    list.push_back(std::move(entry));
  }
  return list;
}

Json KernelProfile::masksJson() const {
  const prof::MaskHistory& history = sum.counts.masks;
  Json steps = Json::array();
  for (const auto& [index, lanes] : history.steps) {
    const prof::Stretch& stretch = listing.stretches[index];
    const prof::Site& site = listing.sites[stretch.first];
    steps.push_back({{"lanes", lanes},
                     {"ptx_line", site.ptxLine},
                     {"line", site.line},
                     {"instructions", stretch.end - stretch.first}});
  }
  return {{"block", history.block}, {"warp", history.warp}, {"steps", std::move(steps)}};
}

Json KernelProfile::json() const {
  const prof::Totals totals = sum.counts.totals(listing);
  uint64_t sectors = 0;
  for (const Kind kind : totals.traffic.keys())
    sectors += isGlobal(kind) ? totals.traffic[kind].units : 0;
  const double flops = std::reduce(totals.flops.begin(), totals.flops.end());
  const Dim3 grid = sum.occupancy.grid;
  Json instructions = instructionsJson(totals);
  return {{"name", name},
          {"kernel", symbol},
          {"grid", {grid.x, grid.y, grid.z}},
          {"block", {block.x, block.y, block.z}},
          {"launches", launches},
          {"blocks", blocks},
          {"profiled_blocks", sum.counts.blocks},
          {"estimated_seconds", sum.estimate},
          {"bound", prof::kResourceNames[prof::slowest(sum.seconds)]},
          {"resource_seconds", named(sum.seconds, prof::kResourceNames)},
          {"occupancy", jsonOf(sum.occupancy)},
          {"counters", countersJson(totals)},
          {"metrics", metricsJson(sum, totals)},
          {"traffic", jsonOf(totals.traffic)},
          {"instruction_mix", named(totals.instructions, prof::kCategoryNames)},
          {"flops", named(totals.flops, prof::kCategoryNames)},
          {"bytes",
           {{"L1", sectors * prof::kSectorBytes},
            {"L2", sum.counts.l2Sectors * prof::kSectorBytes},
            {"DRAM", sum.counts.dramSectors * prof::kSectorBytes}}},
          {"arithmetic_intensity", sectors == 0 ? 0 : flops / (sectors * prof::kSectorBytes)},
          {"files", listing.files},
          {"lines", linesOf(instructions)},
          {"instructions", std::move(instructions)},
          {"masks", masksJson()}};
}

} // namespace vgpu::rt
