#include "vm/check/buffers.h"

#include <llvm/ADT/StringExtras.h>

#include <bit>
#include <ranges>

namespace vgpu::vm::check {
namespace {

constexpr unsigned kWordShift = 2;
/// A larger buffer gets a cell for each word even if it is written bytewise. The cell then keeps
/// one of the bytes' writers, which still shows any race that is not confined to a few bytes.
constexpr uint64_t kMostFinelyShadowed = 64 * 1024;
constexpr size_t kFreedRemembered = 4096;

} // namespace

Buffer::Buffer(Facts facts, bool written)
    : facts(std::move(facts)), unwrittenBytes_(written ? 0 : this->facts.size),
      writtenBits_(written ? nullptr : zeroedArray<uint64_t>(this->facts.size / 64)) {}

bool Buffer::isWritten(uint64_t offset) const {
  const std::atomic_ref word(writtenBits_[offset / 64]);
  return (word.load(std::memory_order_relaxed) >> offset % 64 & 1) != 0;
}

void Buffer::markWritten(uint64_t offset, uint64_t size) {
  if (size >= facts.size)
    unwrittenBytes_ = 0;
  if (allWritten())
    return;
  int64_t fresh = 0;
  for (const uint64_t end = std::min(offset + size, facts.size); offset < end;) {
    const uint64_t count = std::min(end - offset, 64 - offset % 64);
    const uint64_t bits = ~uint64_t{0} >> (64 - count) << offset % 64;
    const std::atomic_ref word(writtenBits_[offset / 64]);
    if ((bits & ~word.load(std::memory_order_relaxed)) != 0)
      fresh += std::popcount(bits & ~word.fetch_or(bits, std::memory_order_relaxed));
    offset += count;
  }
  if (fresh != 0)
    unwrittenBytes_ -= fresh;
}

std::unique_ptr<Cells> Buffer::borrowCells(unsigned shift, Time start) {
  if (facts.size > kMostFinelyShadowed)
    shift = kWordShift;
  const std::scoped_lock lock(mutex_);
  if (cells_ && cells_->shift == shift && cells_->latest < start)
    return std::move(cells_);
  cells_.reset();
  return std::make_unique<Cells>(facts.size, shift);
}

void Buffer::returnCells(std::unique_ptr<Cells> cells) {
  const std::scoped_lock lock(mutex_);
  cells_ = std::move(cells);
}

void DeviceState::add(Buffer::Facts facts, bool written) {
  if (facts.name.empty())
    facts.name = "the allocation at 0x" + llvm::utohexstr(facts.address, /*LowerCase=*/true);
  const auto buffer = std::make_shared<Buffer>(std::move(facts), written);
  const std::scoped_lock lock(mutex_);
  buffers_[buffer->facts.address] = buffer;
}

void DeviceState::remove(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto node = buffers_.extract(address);
  if (!node)
    return;
  node.mapped()->freed = true;
  if (freed_.size() == kFreedRemembered)
    freed_.pop_front();
  freed_.push_back(node.mapped()->facts);
}

std::shared_ptr<Buffer> DeviceState::find(uint64_t address) const {
  const std::scoped_lock lock(mutex_);
  const auto above = buffers_.upper_bound(address);
  if (above == buffers_.begin())
    return nullptr;
  const auto& [start, buffer] = *std::prev(above);
  return address - start < buffer->facts.size ? buffer : nullptr;
}

std::optional<Buffer::Facts> DeviceState::findFreed(uint64_t address) const {
  const std::scoped_lock lock(mutex_);
  for (const Buffer::Facts& facts : std::views::reverse(freed_))
    if (address - facts.address < facts.size)
      return facts;
  return std::nullopt;
}

void DeviceState::assumeAllWritten() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [address, buffer] : buffers_)
    buffer->markWritten(0, buffer->facts.size);
}

Time DeviceState::firstTime() {
  const std::scoped_lock lock(mutex_);
  // Starting over makes all cells too new to borrow, so they are replaced.
  if (time_ > UINT32_MAX / 4)
    time_ = 1;
  return time_;
}

void DeviceState::noteTime(Time reached) {
  const std::scoped_lock lock(mutex_);
  time_ = std::max(time_, reached + 1);
}

} // namespace vgpu::vm::check
