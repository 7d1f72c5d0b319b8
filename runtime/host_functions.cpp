#include "runtime/host_functions.h"

#include "runtime/device_printf.h"
#include "runtime/status.h"
#include "vm/machine.h"

#include <llvm/ADT/StringExtras.h>

#include <cstring>

namespace vgpu::rt {
namespace {

using vm::HostCall;

/// What a block takes from the heap: the card aligns blocks to 16 bytes, and gives each a header.
uint64_t footprint(uint64_t size) { return llvm::alignTo(size, 16) + 16; }

uint64_t readBits(const HostCall& call, uint64_t address, unsigned size) {
  uint64_t bits = 0;
  call.warp.read(call.lane, ptx::Space::Generic, address,
                 std::as_writable_bytes(std::span(&bits, 1)).first(size));
  return bits;
}

/// A byte at a time, as the string may end with its allocation.
std::string readString(const HostCall& call, uint64_t address,
                       size_t longest = kPrintBytesPerCall) {
  std::string string;
  while (string.size() < longest) {
    const auto next = static_cast<char>(readBits(call, address + string.size(), 1));
    if (next == 0)
      break;
    string += next;
  }
  return string;
}

/// Counts what the latest launches have printed.
class PrintBudget {
public:
  /// Returns how much the launch had printed before.
  uint64_t spend(uint64_t launch, uint64_t bytes) {
    constexpr size_t kLaunchesKept = 1024;
    const std::scoped_lock lock(mutex_);
    if (printed_.size() > kLaunchesKept && !printed_.contains(launch))
      printed_.erase(printed_.begin());
    uint64_t& total = printed_[launch];
    return std::exchange(total, total + bytes);
  }

private:
  std::mutex mutex_;
  std::map<uint64_t, uint64_t> printed_;
};

struct Printf {
  TextSink output, errors;
  std::shared_ptr<PrintBudget> budget = std::make_shared<PrintBudget>();

  uint64_t operator()(const HostCall& call) const {
    const uint64_t format = argumentOf(call, 0);
    const uint64_t arguments = argumentOf(call, 1);
    if (format == 0)
      return UINT32_MAX;
    const Printed printed = formatPrintf(
        readString(call, format),
        {[&](uint64_t offset, unsigned size) { return readBits(call, arguments + offset, size); },
         [&](uint64_t address, size_t longest) { return readString(call, address, longest); }});
    const uint64_t before = budget->spend(call.warp.launch().id, printed.text.size());
    if (before + printed.text.size() <= kPrintBytesPerLaunch)
      output(printed.text);
    else if (before <= kPrintBytesPerLaunch)
      errors(text("vgpu: this launch has printed ", kPrintBytesPerLaunch >> 20,
                  " MiB; the rest of its output is dropped\n"));
    return printed.arguments;
  }
};

std::string bracketed(const ptx::Extent& index) {
  return text("[", index[0], ",", index[1], ",", index[2], "]");
}

[[noreturn]] void failAssertion(const HostCall& call, const TextSink& errors) {
  const auto string = [&](unsigned position) {
    const uint64_t address = argumentOf(call, position);
    return address ? readString(call, address) : "";
  };
  const std::string condition = string(0);
  errors(text(string(1), ":", static_cast<uint32_t>(argumentOf(call, 2)), ": ", string(3),
              ": block: ", bracketed(call.warp.blockIndex()),
              ", thread: ", bracketed(call.warp.threadIndex(call.lane)), " Assertion `", condition,
              "` failed.\n"));
  call.warp.fault(call.lane, vm::FaultKind::Assertion, "assertion '" + condition + "' failed");
}

void freeBlock(const HostCall& call, DeviceHeap& heap) {
  const uint64_t address = argumentOf(call, 0);
  if (address != 0 && !heap.free(address))
    call.warp.fault(call.lane, vm::FaultKind::OutOfBounds,
                    "'free' was given 0x" + llvm::utohexstr(address, /*LowerCase=*/true) +
                        ", which no kernel's 'malloc' returned, or which is already freed");
}

} // namespace

uint64_t DeviceHeap::capacity() const {
  const std::scoped_lock lock(mutex_);
  return capacity_;
}

bool DeviceHeap::setCapacity(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (!used_)
    capacity_ = bytes;
  return !used_;
}

uint64_t DeviceHeap::allocate(uint64_t size) {
  const std::scoped_lock lock(mutex_);
  used_ = true;
  size = std::max<uint64_t>(size, 1);
  if (size > capacity_ || footprint(size) > capacity_ - usedBytes_)
    return 0;
  Lease block;
  try {
    block = memory_.allocate({.size = size, .device = device_, .name = kBlockName});
  } catch (const Failure&) {
    return 0;
  }
  usedBytes_ += footprint(size);
  return blocks_.emplace(block->address, block).first->first;
}

bool DeviceHeap::free(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto block = blocks_.extract(address);
  if (block)
    usedBytes_ -= footprint(block.mapped()->size);
  return !block.empty();
}

uint64_t argumentOf(const HostCall& call, unsigned position) {
  uint64_t value = 0;
  if (position >= call.arguments.size() || call.arguments[position].size() > sizeof value)
    call.warp.fault(call.lane, vm::FaultKind::BadCall,
                    "this function is declared with other parameters than CUDA gives it");
  std::ranges::copy(call.arguments[position], reinterpret_cast<std::byte*>(&value));
  return value;
}

vm::HostFunctions standardHostFunctions(TextSink output, TextSink errors, DeviceHeap& heap) {
  vm::HostFunctions functions;
  functions["vprintf"] = Printf{std::move(output), errors};
  functions["__assertfail"] = [errors = std::move(errors)](const HostCall& call) -> uint64_t {
    failAssertion(call, errors);
  };
  functions["malloc"] = [&heap](const HostCall& call) {
    return heap.allocate(argumentOf(call, 0));
  };
  functions["free"] = [&heap](const HostCall& call) {
    freeBlock(call, heap);
    return uint64_t{0};
  };
  return functions;
}

} // namespace vgpu::rt
