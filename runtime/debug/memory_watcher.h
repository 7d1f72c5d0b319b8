// Notices the accesses and changes that watchpoints ask for.
#pragma once

#include "runtime/debug/breakpoints.h"

namespace vgpu::debug {

class MemoryWatcher final : public vm::Observer {
public:
  struct Hit {
    Breakpoint* watchpoint;
    std::optional<Thread> thread; ///< None for an asynchronous copy.
    std::string message;
  };

  /// Starts from what memory holds now. The watchpoints must last until the next call.
  void reset(const Symbols& symbols, Breakpoints& breakpoints);
  bool idle() const { return watches_.empty(); }
  /// What has happened since the last call.
  std::vector<Hit> takeHits();

  void memory(const vm::MemoryEvent& event) override;
  void range(const vm::RangeEvent& event) override;

private:
  /// An address in a form that is the same whichever thread uses it.
  struct Cell {
    ptx::Space space;
    uint64_t address;
    Thread owner; ///< As much of it as the space depends on.
  };
  struct Touch {
    Thread thread;
    const ptx::Instruction* instruction;
    vm::Access access;
    uint64_t offset;
  };
  struct Watch {
    Breakpoint* watchpoint;
    Cell cell;
    std::vector<std::byte> bytes; ///< Empty while the memory is not there.
    std::optional<Touch> touch;
  };

  Cell cellOf(vm::Place place, const Thread& thread) const;
  void note(const vm::Dispatch& dispatch, unsigned warp, unsigned lane, vm::Place place,
            uint64_t size, vm::Access access);
  std::vector<std::byte> contents(const Watch& watch) const;
  std::string describe(const Watch& watch, std::span<const std::byte> before) const;

  const Symbols* symbols_ = nullptr;
  std::vector<Watch> watches_;
  bool copying_ = false;
};

} // namespace vgpu::debug
