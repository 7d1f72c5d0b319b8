#include "vm/debug/inspection.h"

#include <algorithm>
#include <set>

namespace vgpu::vm {
namespace {

using ptx::Space;

std::span<std::byte> tail(std::byte* bytes, uint64_t size, uint64_t offset) {
  return offset < size ? std::span(bytes, size).subspan(offset) : std::span<std::byte>();
}

/// A call has become a jump that still has the number of its site.
bool isCall(const Step& step) { return step.kind == StepKind::Jump && !step.keys.empty(); }

} // namespace

const ptx::Function& functionOf(const Program& program, const ptx::Instruction& instruction) {
  return *std::ranges::find_if(program.frames, [&](const auto& entry) {
            const std::vector<ptx::Instruction>& body = entry.first->body;
            return !std::less()(&instruction, body.data()) &&
                   std::less()(&instruction, body.data() + body.size());
          })->first;
}

uint64_t laneOf(const Register& held, ptx::Type type, unsigned warp, unsigned lane) {
  if (held.width == Width::Predicate)
    return held.bits(warp) >> lane & 1;
  const unsigned bits = std::min(bitsOf(type), 64U);
  return held.at(warp, lane) & ~uint64_t{0} >> (64 - bits);
}

std::span<std::byte> MemoryView::sharedAt(Place place) const {
  const Team& team = *warp_->team_;
  const uint64_t rank = place.address >> kSharedRankShift;
  if (rank >= team.blocks.size())
    return {};
  const Block& block = place.space == Space::Shared ? warp_->block() : team.blocks[rank];
  return tail(block.shared + kSharedBase, team.shape.sharedBytes,
              (place.address & kSharedOffsetMask) - kSharedBase);
}

std::span<std::byte> MemoryView::bytesAt(Place place) const {
  const Launch& launch = executor_.launch;
  const Image& image = *launch.kernel->image;
  switch (place.space) {
  case Space::Shared:
  case Space::SharedCluster:
    return warp_ ? sharedAt(place) : std::span<std::byte>();
  case Space::Local:
    if (!warp_ || place.address < kLocalBase || place.address >= warp_->bundle_->localBytes)
      return {};
    return {warp_->bundle_->localAt(place.address, warp_->warp_, lane_), 1};
  case Space::Const:
    return tail(image.constants().host, image.constantBytes(), place.address);
  case Space::Param:
    return tail(const_cast<std::byte*>(launch.parameters.data()), launch.parameters.size(),
                place.address - kKernelParamBase);
  default:
    const std::optional<Region> region = executor_.machine.memory().find(place.address);
    return region ? tail(region->host, region->size, place.address - region->address)
                  : std::span<std::byte>();
  }
}

bool MemoryView::read(Place place, std::span<std::byte> into) const {
  for (size_t count = 0; !into.empty(); into = into.subspan(count), place.address += count) {
    const std::span<const std::byte> piece = bytesAt(place);
    if (piece.empty())
      return false;
    count = std::min(piece.size(), into.size());
    std::copy_n(piece.begin(), count, into.begin());
  }
  return true;
}

bool MemoryView::write(Place place, std::span<const std::byte> from) const {
  for (const std::byte byte : from) {
    const std::span<std::byte> piece = bytesAt(place);
    if (piece.empty())
      return false;
    piece[0] = byte;
    ++place.address;
  }
  return true;
}

LaneMask WarpView::current() const {
  const Path& path = executor_->path;
  return next_ && executor_->bundle == bundle_ && (path.warps >> warp_ & 1) != 0 ? path.lanes[warp_]
                                                                                 : 0;
}

/// A parked path may be among the last steps of an instruction, and then counts as past it.
const ptx::Instruction* WarpView::instructionAt(const Op* op) const {
  while (true) {
    const Step& step = *op->step;
    if (step.kind == StepKind::Jump && !step.guard && !isCall(step))
      op = &team_->code.ops[step.targets[0]];
    else if (step.kind == StepKind::Mark || step.kind >= StepKind::Jump)
      return step.origin;
    else
      ++op;
  }
}

std::vector<Position> WarpView::positions() const {
  std::vector<Position> found;
  const auto add = [&](Position position) {
    if (position.lanes == 0 || !position.instruction)
      return;
    const auto same = std::ranges::find_if(found, [&](const Position& other) {
      return other.instruction == position.instruction && other.waiting == position.waiting;
    });
    if (same == found.end())
      found.push_back(position);
    else
      same->lanes |= position.lanes;
  };
  if (current() != 0)
    add({current(), next_->step->origin, false});
  std::vector<Path> paths = bundle_->paths;
  std::erase_if(paths, [&](const Path& path) { return (path.warps >> warp_ & 1) == 0; });
  std::ranges::sort(paths, {}, &Path::op);
  for (const Path& path : paths)
    add({path.lanes[warp_] & ~blocked(), instructionAt(path.op), false});
  // A blocked thread has already moved past the op that blocks it.
  for (const Path& path : paths)
    add({path.lanes[warp_] & blocked(), (path.op - 1)->step->origin, true});
  return found;
}

uint64_t WarpView::frameBase(const ptx::Function& function, unsigned lane) const {
  return bundle_->registers[program().frames.at(&function).base.id].at(warp_, lane);
}

/// A frame starts with the number of the call's site. Null if the thread has overwritten that.
const ptx::Instruction* WarpView::callerOf(const Frame& frame, unsigned lane) const {
  uint32_t site = 0;
  if (!memory(lane).read({Space::Local, frame.base}, std::as_writable_bytes(std::span(&site, 1))))
    return nullptr;
  const auto call = std::ranges::find_if(
      program().steps, [&](const Step& step) { return isCall(step) && step.keys[0] == site; });
  return call == program().steps.end() ? nullptr : call->origin;
}

std::vector<Frame> WarpView::callStack(unsigned lane) const {
  const ptx::Instruction* instruction = nullptr;
  for (const Position& position : positions())
    if ((position.lanes >> lane & 1) != 0)
      instruction = position.instruction;

  std::vector<Frame> stack;
  std::set<const ptx::Function*> seen;
  while (instruction) {
    const ptx::Function& function = functionOf(program(), *instruction);
    const bool innermost = seen.insert(&function).second;
    const uint64_t base = innermost ? frameBase(function, lane)
                                    : stack.back().base - program().frames.at(&function).stride;
    if (!stack.empty() && base >= stack.back().base && !function.kernel)
      break;
    stack.push_back({&function, instruction, base, innermost});
    instruction = function.kernel ? nullptr : callerOf(stack.back(), lane);
  }
  return stack;
}

uint64_t WarpView::registerOf(const ptx::Function& function, uint32_t index, unsigned lane,
                              unsigned part) const {
  const Values& slots = program().registerSlots.at(&function)[index];
  return part < slots.size() ? laneOf(bundle_->registers[slots[part].id],
                                      function.registers[index].type, warp_, lane)
                             : 0;
}

Place WarpView::placeOfVariable(const Frame& frame, uint32_t index, unsigned lane) const {
  const FrameLayout& layout = program().frames.at(frame.function);
  const auto& [space, base, offset] = layout.variables[index];
  const bool inFrame = space == Space::Local && base == layout.base;
  return {space, (inFrame ? frame.base : bundle_->registers[base.id].at(warp_, lane)) + offset};
}

} // namespace vgpu::vm
