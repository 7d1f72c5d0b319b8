// Addresses and host memory, handed out from a few large mappings: Linux allows a process only
// about 65,000 of them. None of these classes locks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace vgpu::rt {

struct Span {
  uint64_t start = 0, size = 0;

  uint64_t end() const { return start + size; }
  bool contains(uint64_t address) const { return address - start < size; }
};

/// Brings in the pages of the program's own memory. False if it could not use them all that way.
bool pin(Span span, bool forWriting);

/// Free spans, which merge with their neighbours and are taken by best fit.
class FreeList {
public:
  /// Every start and size is a multiple of this.
  static constexpr uint64_t kGranule = 512;

  void add(Span span);
  std::optional<Span> take(uint64_t size, uint64_t alignment);

private:
  void insert(Span span);
  void erase(Span span);

  std::map<uint64_t, uint64_t> sizeByStart_;
  std::set<std::pair<uint64_t, uint64_t>> bySize_;
};

/// One range of addresses that the host cannot touch.
class AddressSpace {
public:
  /// Settles for less where the process may not have that much.
  explicit AddressSpace(uint64_t size);
  AddressSpace(const AddressSpace&) = delete;
  ~AddressSpace();

  Span whole() const { return whole_; }
  /// The span has room for `size` bytes and a gap behind them.
  Span take(uint64_t size, uint64_t alignment);
  void giveBack(Span span);

private:
  Span whole_;
  FreeList free_;
  /// The latest spans to come back rest here, so that a use after free finds nothing.
  std::deque<Span> resting_;
};

/// Host memory that stays mapped as long as the arena lives, so that a kernel or a copy that races
/// with a free can harm nothing but device memory.
class Arena {
public:
  explicit Arena(bool hugePages) : hugePages_(hugePages) {}
  Arena(const Arena&) = delete;
  ~Arena();

  Span take(uint64_t size, uint64_t alignment);
  void giveBack(Span span);
  /// Fills the span with zeros. A large one is not touched, and its pages return to the system.
  static void clear(Span span);

private:
  void grow(uint64_t atLeast);

  bool hugePages_;
  std::vector<Span> mappings_;
  FreeList free_;
};

} // namespace vgpu::rt
