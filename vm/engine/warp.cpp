#include "vm/warp.h"

#include "vm/engine/executor.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

/// Calls `copy` with each contiguous piece of a range, and its offset in the range.
template <class Copy>
void forEachPiece(Executor& x, unsigned warp, unsigned lane, ptx::Space space, uint64_t address,
                  uint64_t size, Access access, Copy copy) {
  if (size == 0)
    return;
  const Window window = x.windowAt(x.warpOp, warp, lane, space, address, size, 1, access);
  x.observeRange(warp, lane, space, address, size, access);
  const uint64_t offset = address - window.begin;
  if (window.kind != Window::Kind::Local) {
    copy(window.host + window.bias[warp] + offset, 0, size);
    return;
  }
  for (uint64_t done = 0; done < size; ++done)
    copy(x.bundle->localAt(offset + done, warp, lane), done, 1);
}

} // namespace

unsigned Warp::index() const { return executor_->team->warpInBlock(*executor_->bundle, warp_); }

ptx::Extent Warp::threadIndex(unsigned lane) const {
  return executor_->team->shape.indexOf(index() * kWarpSize + lane);
}

ptx::Extent Warp::blockIndex() const { return executor_->team->indexOf(block()); }
unsigned Warp::blockRank() const { return block().rank; }
const Launch& Warp::launch() const { return executor_->launch; }
const Image& Warp::image() const { return *launch().kernel->image; }
Target Warp::target() const { return executor_->machine.options().target; }
Block& Warp::block() const { return executor_->team->blockOf(*executor_->bundle, warp_); }
void Warp::polled() { executor_->polled(); }

std::span<std::byte> Warp::shared() const {
  return {block().shared, kSharedBase + executor_->team->shape.sharedBytes};
}

std::byte* Warp::access(unsigned lane, ptx::Space space, uint64_t address, uint64_t size,
                        uint64_t alignment, Access access) {
  Executor& x = *executor_;
  // An op remembers one window for each space that it reads or writes.
  const bool shared = space == ptx::Space::Shared || space == ptx::Space::SharedCluster;
  WarpWindow& last = x.warpWindows[(shared ? 2 : 0) + (access == Access::Read ? 1 : 0)];
  Window& window = last.window;
  if (last.space != space || !window.holds(address, size) || (address & (alignment - 1)) != 0) {
    last = {x.windowAt(x.warpOp, warp_, lane, space, address, size, alignment, access), space};
    if (window.kind == Window::Kind::Local)
      fault(lane, FaultKind::IllegalInstruction, "this instruction cannot reach local memory");
  }
  if (!x.launch.observers.empty())
    x.observeRange(warp_, lane, space, address, size, access);
  return window.host + window.bias[warp_] + (address - window.begin);
}

void Warp::read(unsigned lane, ptx::Space space, uint64_t address, std::span<std::byte> into) {
  forEachPiece(*executor_, warp_, lane, space, address, into.size(), Access::Read,
               [&](const std::byte* piece, uint64_t offset, uint64_t size) {
                 std::memcpy(&into[offset], piece, size);
               });
}

void Warp::write(unsigned lane, ptx::Space space, uint64_t address,
                 std::span<const std::byte> from) {
  forEachPiece(*executor_, warp_, lane, space, address, from.size(), Access::Write,
               [&](std::byte* piece, uint64_t offset, uint64_t size) {
                 std::memcpy(piece, &from[offset], size);
               });
}

BlockExtension& Warp::extension(const void* key, BlockExtension* (*make)()) {
  auto& extensions = block().extensions;
  for (const auto& [known, extension] : extensions)
    if (known == key)
      return *extension;
  executor_->team->blocksChanged = true;
  return *extensions.emplace_back(key, std::unique_ptr<BlockExtension>(make())).second;
}

void Warp::fault(unsigned lane, FaultKind kind, const std::string& message) const {
  executor_->fault(executor_->warpOp, warp_, lane, kind, message);
}

} // namespace vgpu::vm
