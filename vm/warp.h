// One warp's view of an instruction whose lanes work together, or reach outside their registers.
#pragma once

#include "frontend/ir.h"
#include "vm/fault.h"
#include "vm/lanes.h"

#include <span>
#include <string>

namespace vgpu::vm {

struct Block;
class Image;
struct Launch;
class Executor;

enum class Access : uint8_t { Read, Write, Update };

/// The lanes of a mask, lowest first: `for (unsigned lane : Lanes{mask})`.
template <class Mask> struct SetBits {
  Mask bits;

  SetBits begin() const { return *this; }
  static SetBits end() { return {0}; }
  unsigned operator*() const { return __builtin_ctzll(bits); }
  void operator++() { bits &= bits - 1; }
  bool operator!=(const SetBits& other) const { return bits != other.bits; }
};
using Lanes = SetBits<LaneMask>;
using Warps = SetBits<WarpMask>;

/// State that a family of instructions keeps for each block, such as queued copies.
class BlockExtension {
public:
  virtual ~BlockExtension() = default;
  /// Time has passed: the block has nothing else to do, polls in vain, or has ended.
  virtual void settle() {}
};

class Warp {
public:
  /// The lanes that run the instruction. Results in other lanes are dropped.
  LaneMask mask() const { return mask_; }
  Lanes lanes() const { return {mask_}; }

  /// Operands, in the order that was given to Emitter::warps. `T` is a type of 4 or 8 bytes that
  /// suits the operand's width. Results never overlap sources, and start with any contents.
  template <class T = uint32_t> std::span<const T, kWarpSize> in(unsigned index) const {
    return std::span<const T, kWarpSize>(reinterpret_cast<const T*>(sources_[index]), kWarpSize);
  }
  template <class T = uint32_t> std::span<T, kWarpSize> out(unsigned index) const {
    return std::span<T, kWarpSize>(reinterpret_cast<T*>(results_[index]), kWarpSize);
  }
  LaneMask inPredicate(unsigned index) const {
    return *reinterpret_cast<const LaneMask*>(sources_[index]);
  }
  LaneMask& outPredicate(unsigned index) const {
    return *reinterpret_cast<LaneMask*>(results_[index]);
  }

  /// The warp's number in its block.
  unsigned index() const;
  ptx::Extent threadIndex(unsigned lane) const;
  ptx::Extent blockIndex() const;
  unsigned blockRank() const; ///< In its cluster.
  const Launch& launch() const;
  const Image& image() const;
  Target target() const;

  /// The host's address of `size` bytes, after checking their bounds and their alignment (a power
  /// of two); faults for `lane` otherwise. Local memory is not contiguous: use `read` and `write`.
  std::byte* access(unsigned lane, ptx::Space space, uint64_t address, uint64_t size,
                    uint64_t alignment, Access access);
  /// Checked copies, in any space and at any alignment.
  void read(unsigned lane, ptx::Space space, uint64_t address, std::span<std::byte> into);
  void write(unsigned lane, ptx::Space space, uint64_t address, std::span<const std::byte> from);
  /// The whole of the block's own shared memory, indexed by address; the first kSharedBase bytes
  /// are not the kernel's. For instructions that check a range once.
  std::span<std::byte> shared() const;

  /// The block's state of this type, made on first use and dropped when the block ends.
  template <class Extension> Extension& extension() {
    static const char key = 0;
    return static_cast<Extension&>(
        extension(&key, []() -> BlockExtension* { return new Extension; }));
  }

  /// Says that the warp looked for something that has not happened yet, so that a loop around
  /// this instruction gives way to other threads.
  void polled();

  [[noreturn]] void fault(unsigned lane, FaultKind kind, const std::string& message) const;

private:
  friend class WarpRunner;
  Block& block() const;
  BlockExtension& extension(const void* key, BlockExtension* (*make)());

  Executor* executor_ = nullptr;
  unsigned warp_ = 0; // in its bundle
  LaneMask mask_ = 0;
  const std::byte* const* sources_ = nullptr;
  std::byte* const* results_ = nullptr;
};

} // namespace vgpu::vm
