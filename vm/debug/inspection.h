// Reads the state of threads that are between two instructions of a Build::Inspectable.
#pragma once

#include "vm/engine/executor.h"
#include "vm/observer.h"

namespace vgpu::vm {

const ptx::Function& functionOf(const Program& program, const ptx::Instruction& instruction);

/// One lane of a slot, cut to the bits of `type`.
uint64_t laneOf(const Register& held, ptx::Type type, unsigned warp, unsigned lane);

/// The lanes of a warp that are at one instruction.
struct Position {
  LaneMask lanes;
  const ptx::Instruction* instruction;
  bool waiting; ///< In that instruction. Otherwise they are before it.
};

/// One call on a thread's stack.
struct Frame {
  const ptx::Function* function;
  const ptx::Instruction* instruction;
  uint64_t base;     ///< Its local address, which rises with the depth.
  bool hasRegisters; ///< Under recursion only the innermost call of a function has them.
};

class WarpView;

/// Memory as one thread sees it.
class MemoryView {
public:
  /// With no warp there is no shared or local memory.
  MemoryView(const Executor& executor, const WarpView* warp, unsigned lane)
      : executor_(executor), warp_(warp), lane_(lane) {}

  /// Both are false if any of the bytes is not there.
  bool read(Place place, std::span<std::byte> into) const;
  bool write(Place place, std::span<const std::byte> from) const;

private:
  /// As much as is contiguous on the host.
  std::span<std::byte> bytesAt(Place place) const;
  std::span<std::byte> sharedAt(Place place) const;

  const Executor& executor_;
  const WarpView* warp_;
  unsigned lane_;
};

/// It is valid until the launch moves.
class WarpView {
public:
  /// `next` is the op that the executor's current path is at, or null if it has none.
  WarpView(const Executor& executor, const Op* next, Team& team, Team::Seat seat)
      : executor_(&executor), next_(next), team_(&team), bundle_(&seat.bundle), warp_(seat.warp) {}
  /// For a warp of the executor's bundle, while an op runs.
  WarpView(const Executor& executor, unsigned warp)
      : WarpView(executor, nullptr, *executor.team, {*executor.bundle, warp}) {}

  const Bundle& bundle() const { return *bundle_; }
  const Block& block() const { return team_->blockOf(*bundle_, warp_); }
  ptx::Extent blockIndex() const { return team_->indexOf(block()); }
  unsigned index() const { return team_->warpInBlock(*bundle_, warp_); }

  /// All but those that fill up a block's last warp.
  LaneMask lanes() const { return bundle_->threads[warp_]; }
  LaneMask live() const { return bundle_->live[warp_]; }
  LaneMask blocked() const { return bundle_->blocked[warp_]; }
  LaneMask awaitingCluster() const { return bundle_->awaitingCluster[warp_]; }
  /// The lanes that are in the executor's current path.
  LaneMask current() const;
  /// In the order in which they will run.
  std::vector<Position> positions() const;

  /// The innermost is first. A thread that has exited has none.
  std::vector<Frame> callStack(unsigned lane) const;
  uint64_t frameBase(const ptx::Function& function, unsigned lane) const;
  /// `part` 1 is the upper half of a `.b128`. A register that no instruction uses is 0.
  uint64_t registerOf(const ptx::Function& function, uint32_t index, unsigned lane,
                      unsigned part = 0) const;
  /// For one of the frame's own variables that is not shared.
  Place placeOfVariable(const Frame& frame, uint32_t index, unsigned lane) const;
  MemoryView memory(unsigned lane) const { return {*executor_, this, lane}; }

private:
  friend class MemoryView;

  const Program& program() const { return *team_->shape.program; }
  const ptx::Instruction* instructionAt(const Op* op) const;
  const ptx::Instruction* callerOf(const Frame& frame, unsigned lane) const;

  const Executor* executor_;
  const Op* next_;
  Team* team_;
  Bundle* bundle_;
  unsigned warp_; // In its bundle.
};

} // namespace vgpu::vm
