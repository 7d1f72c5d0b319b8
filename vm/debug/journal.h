// What global memory held before a launch wrote to it, so that the writes can be undone.
#pragma once

#include "vm/observer.h"

#include <set>

namespace vgpu::vm {

/// For one stretch of time. Only bytes that were written are put back, since the host may be using
/// their neighbours.
class UndoLog {
public:
  /// To be called before the bytes are written. Those in no region are passed over.
  void note(const AddressMap& memory, uint64_t address, uint64_t size);
  /// Takes in the stretch that follows this one.
  void extend(UndoLog later);
  void undo(const AddressMap& memory) const;

private:
  static constexpr uint64_t kPageBytes = 4096;

  /// The part of an aligned page that lies in one region.
  struct Page {
    uint64_t address;
    std::vector<std::byte> before;
    std::array<uint64_t, kPageBytes / 64> written{}; ///< A bit for each byte.

    bool holds(uint64_t byte) const { return byte - address < before.size(); }
  };

  Page* pageAt(const AddressMap& memory, uint64_t address);

  std::map<uint64_t, Page> pages_; // By their ends.
  Page* latest_ = nullptr;
};

/// Fills an UndoLog from a launch.
class Journal final : public Observer {
public:
  struct Range {
    uint64_t address, size;
    auto operator<=>(const Range&) const = default;
  };
  /// Asynchronous copies write long after their instructions, so each new log starts with these.
  using Promises = std::set<Range>;

  explicit Journal(const AddressMap& memory) : memory_(memory) {}

  /// Gives the log so far, and starts another.
  UndoLog turnPage(Promises promises);
  const Promises& promises() const { return promises_; }
  void dropPromises() { promises_.clear(); }

  Needs needs() const override {
    return {.steps = true, .registers = true, .oneWarpAtATime = true};
  }
  void beforeStep(const Dispatch& dispatch) override;
  void range(const RangeEvent& event) override;

private:
  const AddressMap& memory_;
  UndoLog log_;
  Promises promises_;
};

} // namespace vgpu::vm
