// Memory that several mappings, or several processes, can share: a file that lives in memory.
#pragma once

#include "runtime/driver/entry.h"

#include <memory>

namespace vgpu::driver {

/// The only kind of shareable handle that vgpu has.
void requireFileDescriptors(CUmemAllocationHandleType type);

/// Exporting an allocation moves its bytes, and a graph may still point at their first place. This
/// gives where such a byte is now, and leaves other pointers as they are. It needs no lock.
std::byte* followExport(std::byte* host);

class SharedFile {
public:
  /// It starts as zeros.
  static std::shared_ptr<SharedFile> create(size_t size);
  /// From a descriptor that stays the program's, which the API passes in place of a pointer.
  static std::shared_ptr<SharedFile> import(void* descriptor);
  /// Takes over the descriptor. Throws if the call that gave it failed.
  explicit SharedFile(int descriptor);
  SharedFile(const SharedFile&) = delete;
  ~SharedFile();

  int descriptor() const { return descriptor_; }
  size_t size() const { return size_; }
  uint64_t inode() const { return inode_; }
  /// A descriptor for the program to own.
  int duplicate() const;
  /// Lays the file over whole pages of an arena. Fresh pages take its place when the result goes.
  std::shared_ptr<void> mapAt(std::byte* host) const;

private:
  int descriptor_;
  size_t size_ = 0;
  uint64_t inode_ = 0;
};

} // namespace vgpu::driver
