// Turns what went wrong into a diagnostic in the user's terms.
#include "frontend/names.h"
#include "vm/engine/executor.h"
#include "vm/observer.h"

#include <algorithm>
#include <map>

namespace vgpu::vm {
namespace {

std::string textOf(const ptx::Extent& index) {
  return "(" + std::to_string(index[0]) + "," + std::to_string(index[1]) + "," +
         std::to_string(index[2]) + ")";
}

/// Steps that the compiler added belong to the instruction after them, or else to none.
const ptx::Instruction* originOf(const Op* op, const Code& code) {
  for (; op < code.ops.data() + code.ops.size(); ++op)
    if (op->step->origin)
      return op->step->origin;
  return nullptr;
}

/// The threads of one block that are at one op.
struct Group {
  unsigned threads = 0;
  Bundle* bundle = nullptr; // These three are the first thread's.
  unsigned warp = 0, lane = 0;
  bool waiting = false;
};

} // namespace

std::string_view nameOf(FaultKind kind) {
  constexpr auto names = std::to_array<std::string_view>(
      {"out-of-bounds", "misaligned", "illegal-instruction", "bad-call", "stack-overflow", "trap",
       "assertion", "deadlock", "unsupported", "stopped"});
  return names.at(static_cast<size_t>(kind));
}

void Executor::fault(const Op* op, unsigned warp, unsigned lane, FaultKind kind,
                     const std::string& message, const std::vector<std::string>& notes,
                     ptx::Space space) {
  const ptx::Module& module = launch.kernel->image->module();
  const ptx::Function& kernel = *launch.kernel->function;
  const ptx::Instruction* origin = originOf(op, team->code);
  const TeamShape::Owner owner = team->shape.ownerOf(bundle->first + warp, lane);
  faultedBlock_ = owner.block;
  const ptx::Extent block = team->indexOf(team->blocks[faultedBlock_]);
  const ptx::Extent thread = team->shape.indexOf(owner.thread);

  ptx::Diagnostic diagnostic{std::string(nameOf(kind)),
                             message,
                             origin ? origin->range : kernel.range,
                             {"in kernel '" + ptx::plainName(kernel.name) + "', block " +
                              textOf(block) + ", thread " + textOf(thread)}};
  const ptx::SourceLine source = origin ? origin->source : ptx::SourceLine{};
  const std::string file(source.line != 0 ? module.sourceFile(source.file) : "");
  if (!file.empty())
    diagnostic.notes.push_back("compiled from " + file + ":" + std::to_string(source.line));
  diagnostic.notes.insert(diagnostic.notes.end(), notes.begin(), notes.end());

  Fault fault(kind, module.render(diagnostic));
  fault.space = space;
  fault.block = block;
  fault.thread = thread;
  fault.ptxLine = module.position(diagnostic.range).line;
  fault.sourceFile = file;
  fault.sourceLine = source.line;
  for (Observer* observer : launch.observers)
    observer->faulting({fault, origin, message, notes});
  throw fault; // NOLINT(misc-throw-by-value-catch-by-reference)
}

void Executor::reportWhereThreadsAre(FaultKind kind, const std::string& message) {
  constexpr size_t kMostPlaces = 8;
  std::map<std::pair<unsigned, const Op*>, Group> groups; // by block, then op
  for (const auto& each : team->bundles)
    for (const Path& parked : each->paths)
      for (const unsigned warp : Warps{parked.warps}) {
        // A blocked thread has already moved past the op that blocks it.
        const bool waiting = (parked.lanes[warp] & each->blocked[warp]) != 0;
        for (const unsigned lane : Lanes{parked.lanes[warp]}) {
          const unsigned block = team->shape.ownerOf(each->first + warp, lane).block;
          const Group first{0, each.get(), warp, lane, waiting};
          ++groups.try_emplace({block, parked.op - waiting}, first).first->second.threads;
        }
      }

  const ptx::Module& module = launch.kernel->image->module();
  const auto& [place, first] = *groups.begin();
  std::vector<std::string> notes;
  std::vector<ThreadGroup> listed;
  for (const auto& [at, group] : groups) {
    const ptx::Instruction* origin = originOf(at.second, team->code);
    if (!origin || (team->shape.gang > 1 && at.first != place.first) || notes.size() == kMostPlaces)
      continue;
    const unsigned thread =
        team->shape.ownerOf(group.bundle->first + group.warp, group.lane).thread;
    listed.push_back({origin, team->indexOf(team->blocks[at.first]), team->shape.indexOf(thread),
                      group.threads, group.waiting});
    const bool one = group.threads == 1;
    notes.push_back(std::to_string(group.threads) + (one ? " thread" : " threads") + " of block " +
                    textOf(team->indexOf(team->blocks[at.first])) +
                    (group.waiting ? (one ? " waits" : " wait") : (one ? " is" : " are")) +
                    " at line " + std::to_string(module.position(origin->range).line) + " (" +
                    origin->name + ")");
  }
  if (kind == FaultKind::Deadlock)
    for (Observer* observer : launch.observers)
      observer->deadlocked(*team, listed);
  bundle = first.bundle;
  fault(place.second, first.warp, first.lane, kind, message, notes);
}

} // namespace vgpu::vm
