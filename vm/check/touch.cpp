#include "vm/check/touch.h"

#include "vm/engine/team.h"

#include <algorithm>

namespace vgpu::vm::check {

using ptx::Space;

std::string Spot::text() const {
  const auto size = static_cast<int64_t>(elementBytes);
  std::string place = "offset " + std::to_string(offset);
  if (offset % size == 0)
    place = "element " + std::to_string(offset / size) + " (" + place + ")";
  return place + " of " + variable + " (" + std::to_string(variableBytes) + " bytes)";
}

std::string describeAccess(const Site& site, Space space, Access access) {
  if (!site.step->accessesMemory())
    return (access == Access::Read ? "read by '" : "write by '") + site.instruction()->name + "'";
  const StepKind kind = site.step->kind;
  return std::to_string(site.step->transfer.size()) + "-byte " +
         (site.isVolatile ? "volatile " : "") + std::string(nameOf(space)) +
         (kind == StepKind::Load    ? " load"
          : kind == StepKind::Store ? " store"
                                    : " atomic");
}

Scene::Scene(const Launch& launch, DeviceState& device, ProblemSink sink)
    : launch(launch), device(device), pointers(launch, device),
      sites(*launch.kernel->program, pointers), timeline(device.firstTime()),
      sink_(std::move(sink)) {}

uint64_t Scene::numberOf(const ptx::Extent& block) const {
  return block[0] + launch.grid[0] * (block[1] + uint64_t{launch.grid[1]} * block[2]);
}

ThreadName Scene::nameOf(uint64_t block, unsigned thread) const {
  const auto indexIn = [](const ptx::Extent& size, uint64_t number) {
    return ptx::Extent{static_cast<uint32_t>(number % size[0]),
                       static_cast<uint32_t>(number / size[0] % size[1]),
                       static_cast<uint32_t>(number / size[0] / size[1])};
  };
  return {indexIn(launch.grid, block), indexIn(launch.block, thread)};
}

bool Scene::inOneCluster(uint64_t a, uint64_t b) const {
  const ptx::Extent first = nameOf(a, 0).block, second = nameOf(b, 0).block;
  return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
    return first[axis] / launch.cluster[axis] == second[axis] / launch.cluster[axis];
  });
}

bool Scene::hasClusters() const { return volumeOf(launch.cluster) > 1; }

Witness Scene::witness(const Dispatch& dispatch, unsigned seat, unsigned lane,
                       std::string description) {
  return {dispatch.instruction(), std::move(description),
          ThreadName{dispatch.blockIndex(), dispatch.threadIndex(seat, lane)}};
}

Witness Scene::witness(const Touch& touch, unsigned lane) {
  return witness(touch.dispatch, touch.seat, lane,
                 describeAccess(touch.site, touch.area.space, touch.access));
}

Spot Scene::spotOf(const Site& site, const Area& area, uint64_t offset) const {
  const uint64_t address = area.address + offset;
  Array array{area.space, area.address, area.size, "the thread's local memory"};
  if (site.array && site.array->space == area.space) {
    array = *site.array;
  } else if (area.buffer) {
    array.name = area.buffer->facts.name;
  } else if (area.space == Space::Shared) {
    for (Array& each : sharedArraysOf(launch))
      if (each.begin <= address)
        array = std::move(each);
  }
  const Step& step = *site.step;
  return {area.space, array.name, static_cast<int64_t>(address - array.begin), array.size,
          step.accessesMemory() ? step.transfer.bytes : 1U};
}

bool Scene::isNews(std::string_view kind, const ptx::Instruction* a, const ptx::Instruction* b) {
  return !reported_.contains({kind, a}) && !(b && reported_.contains({kind, b})) &&
         asked_.emplace(kind, a, b).second;
}

void Scene::report(const Problem& problem) {
  if (sink_(problem))
    for (const Witness& witness : problem.witnesses)
      reported_.emplace(problem.kind, witness.instruction);
}

} // namespace vgpu::vm::check
