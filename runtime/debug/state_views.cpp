// Values, masks and barriers.
#include "runtime/debug/views.h"

#include "runtime/launch_file/input.h"
#include "runtime/status.h"

namespace vgpu::debug {
namespace {

using launch::counted;
using llvm::formatv;
using rt::text;
using vm::kWarpSize;

constexpr size_t kLineWidth = 100;

std::string maskText(vm::LaneMask mask) { return formatv("{0:x8}", mask); }

/// Lane 0 is on the left.
std::string pictureOf(vm::LaneMask mask) {
  std::string picture;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    picture += text(lane % 8 == 0 && lane > 0 ? " " : "", (mask >> lane & 1) != 0 ? "#" : ".");
  return picture;
}

std::string warpsIn(uint32_t mask) {
  return text(std::has_single_bit(mask) ? "warp " : "warps ", rangesOf(mask));
}

/// In rows of equal length, each of which starts with a heading for its first cell.
std::string tableOf(const std::vector<std::string>& cells,
                    const std::function<std::string(size_t)>& heading) {
  size_t width = 1;
  for (const std::string& cell : cells)
    width = std::max(width, cell.size());
  const size_t columns = std::bit_floor(std::clamp<size_t>(kLineWidth / (width + 3), 1, 8));
  std::string table;
  for (size_t index = 0; index < cells.size(); ++index) {
    table += index % columns == 0 ? heading(index) : "";
    table += text(std::string(width + 2 - cells[index].size(), ' '), cells[index]);
    table += (index + 1) % columns == 0 || index + 1 == cells.size() ? "\n" : "";
  }
  return table;
}

} // namespace

std::string Views::value(std::string_view expression, char letter) const {
  const Scope here = scope();
  return text(expression, " = ", here.textOf(parseExpression(expression)(here), letter), "\n");
}

std::string Views::acrossWarp(std::string_view expression, char letter) const {
  const Expression parsed = parseExpression(expression);
  const vm::WarpView warp = session_.view(focus_.warp);
  std::vector<std::string> cells(std::bit_width(warp.lanes()), "-");
  std::optional<Error> failure;
  vm::LaneMask shown = 0;
  for (const unsigned lane : vm::Lanes{warp.live()}) {
    try {
      const Scope here(symbols_, {focus_.warp, lane}, focus_.frame);
      cells[lane] = here.textOf(parsed(here), letter);
      shown |= 1U << lane;
    } catch (const Error& error) {
      failure = failure.value_or(error);
      cells[lane] = "?";
    }
  }
  if (shown == 0)
    throw failure.value_or(launch::badInput("the warp has exited"));
  const std::string& first = cells[*vm::Lanes{shown}];
  if (!failure && std::ranges::count(cells, first) == std::popcount(shown))
    return text(expression, " = ", first, std::has_single_bit(shown) ? " in lane " : " in lanes ",
                rangesOf(shown), "\n");
  return text(expression, " =\n",
              tableOf(cells, [](size_t lane) { return formatv("  lane {0,2}:", lane).str(); }));
}

std::string Views::memory(vm::Place place, uint64_t count, const TypePtr& unit, char letter) const {
  const Scope here = scope();
  const auto at = [&](size_t index) { return place.address + index * unit->size; };
  std::vector<std::string> cells;
  cells.reserve(count);
  for (uint64_t index = 0; index < count; ++index)
    cells.push_back(here.textOf({unit, vm::Place{place.space, at(index)}}, letter));
  return tableOf(cells, [&](size_t index) { return hex(at(index)) + ":"; });
}

std::string Views::registers() const {
  const ptx::Function& function = *frame().function;
  const Scope here = scope();
  std::vector<std::string> names;
  names.reserve(function.registers.size());
  for (const ptx::Register& each : function.registers)
    names.push_back(each.name);
  const auto inOrder = [](llvm::StringRef a, llvm::StringRef b) {
    return a.compare_numeric(b) < 0;
  };
  std::ranges::sort(names, inOrder);
  names.erase(std::ranges::unique(names).begin(), names.end());
  std::string listing;
  for (const std::string& name : names) {
    const Value held = here.registerValue(name);
    listing += formatv("{0,-8} {1,-18} {2}\n", name, hex(held.bits), here.textOf(held));
  }
  return listing;
}

std::string Views::variables(SourceVariable::Role role) const {
  const Scope here = scope();
  const ptx::Function& function = *frame().function;
  std::string listing;
  const auto add = [&](const std::string& name, const auto& find) {
    try {
      listing += text(name, " = ", here.textOf(find()), "\n");
    } catch (const Error& error) {
      listing += text(name, ": ", error.what(), "\n");
    }
  };
  for (const SourceVariable* variable : here.variables())
    if (variable->role == role)
      add(variable->name, [&] { return here.valueOf(*variable); });
  if (!listing.empty() || function.debug)
    return listing.empty() ? "None.\n" : listing;
  if (role == SourceVariable::Role::Parameter && function.kernel)
    for (const NamedMemory& each : symbols_.namedMemory())
      if (each.value.place->space == ptx::Space::Param)
        add(each.name, [&] { return each.value; });
  return listing.empty() ? "The source's variables need nvcc -G; see 'info registers'.\n" : listing;
}

std::string Views::namedMemory() const {
  std::string listing;
  for (const auto& [name, symbol, held] : symbols_.namedMemory())
    listing += formatv("{0,-7} {1,-16} {2,-14} {3}\n", nameOf(held.place->space), name,
                       held.type->name, hex(held.place->address));
  return listing.empty() ? "None.\n" : listing;
}

std::string Views::describe(const vm::Position& position) const {
  const Location location = symbols_.locate(*position.instruction);
  return text(position.waiting ? "waiting at " : "at ", fileAndLine(location), ": ", location.text,
              "\n");
}

std::string Views::masks() const {
  const vm::WarpView warp = session_.view(focus_.warp);
  std::string listing;
  for (const vm::Position& position : warp.positions())
    listing +=
        text((position.lanes >> focus_.lane & 1) != 0 ? "* " : "  ", maskText(position.lanes), "  ",
             pictureOf(position.lanes), "  ", describe(position));
  if (const vm::LaneMask exited = warp.lanes() & ~warp.live(); exited != 0)
    listing += text("  ", maskText(exited), "  ", pictureOf(exited), "  exited\n");
  return listing;
}

std::string Views::warps() const {
  std::string listing = "  Warp  Lanes\n";
  for (uint32_t index = 0; index < session_.stepper().shape().blockWarps(); ++index) {
    const std::vector<vm::Position> positions =
        session_.view({focus_.warp.block, index}).positions();
    const std::string heading =
        formatv("{0} {1,4}  ", index == focus_.warp.warp ? "*" : " ", index);
    if (positions.empty())
      listing += heading + "exited\n";
    for (const vm::Position& position : positions)
      listing += text(heading, maskText(position.lanes), "  ", describe(position));
  }
  return listing;
}

std::string Views::blocks() const {
  const std::vector<ptx::Extent> running = session_.stepper().blocks();
  const uint64_t finished = session_.stepper().finishedBlocks();
  std::string listing =
      text("Ended: ", finished,
           ". Not started: ", vm::volumeOf(symbols_.launch().grid) - finished - running.size(),
           ". Under way:", running.empty() ? " none" : "");
  for (const ptx::Extent& block : running)
    listing += " " + textOf(block);
  return listing + ".\n";
}

std::string Views::barriers() const {
  const vm::Block& block = session_.view(focus_.warp).block();
  uint32_t live = 0;
  uint32_t awaitingCluster = 0;
  for (uint32_t index = 0; index < session_.stepper().shape().blockWarps(); ++index) {
    const vm::WarpView warp = session_.view({focus_.warp.block, index});
    live |= uint32_t{warp.live() != 0} << index;
    awaitingCluster |= uint32_t{warp.awaitingCluster() != 0} << index;
  }
  std::string listing;
  for (const unsigned number : vm::Lanes{block.usedBarriers}) {
    const vm::Barrier& barrier = (*block.barriers)[number];
    std::string partial;
    for (const unsigned warp : vm::Lanes{live})
      if (barrier.arrived[warp] != 0)
        partial += text("  of warp ", warp, ", only lanes ", rangesOf(barrier.arrived[warp]),
                        " have arrived\n");
    if (barrier.arrivals == 0 && partial.empty())
      continue;
    const uint32_t missing = live & ~barrier.counted;
    listing += text("Barrier ", number, " has ", barrier.arrivals, " of ",
                    counted(barrier.expected != 0 ? barrier.expected : std::popcount(live), "warp"),
                    barrier.counted != 0 ? "; arrived: " + warpsIn(barrier.counted) : "",
                    missing != 0 ? "; elsewhere: " + warpsIn(missing) : "", "\n", partial);
  }
  if (awaitingCluster != 0)
    listing += text("The cluster's barrier holds ", warpsIn(awaitingCluster), "\n");
  return listing.empty() ? "No warp of the block is at a barrier.\n" : listing;
}

} // namespace vgpu::debug
