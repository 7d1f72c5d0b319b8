// Shows a student where one warp of collatz.cu diverges, and what its accesses cost.
#include <vgpu/events.h>

#include <bit>
#include <iostream>
#include <set>

constexpr unsigned kLanes = 32, kSectorBytes = 32;

void show(const vgpu::Event& event, uint32_t mask, const std::string& remark) {
  std::cout << "line " << event.location.sourceLine << "  ";
  for (unsigned lane = 0; lane < kLanes; ++lane)
    std::cout << (mask >> lane & 1 ? '#' : '.');
  std::cout << "  " << remark << '\n';
}

void onBranch(const vgpu::BranchEvent& event) {
  if (event.divergent())
    show(event, event.taken, "jump; the others do not");
}

void onMemory(const vgpu::MemoryEvent& event) {
  if (event.space != "global")
    return;
  std::set<uint64_t> sectors;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    if (event.mask >> lane & 1)
      sectors.insert(event.addresses[lane] / kSectorBytes);
  const std::string access = event.access == vgpu::AccessKind::Load ? "load" : "store";
  show(event, event.mask, access + " touches " + std::to_string(sectors.size()) + " sectors");
}

int main() try {
  const vgpu::Device device;
  const vgpu::Kernel kernel = device.loadFile("collatz.cu").kernel("collatz");
  std::vector<int> numbers(kLanes);
  for (unsigned lane = 0; lane < kLanes; ++lane)
    numbers[lane] = 1 << lane % 4;
  const vgpu::Buffer input = device.upload(numbers), steps = device.allocate(sizeof(int) * 256);

  unsigned instructions = 0, lanes = 0;
  const auto onInstruction = [&](const vgpu::InstructionEvent& event) {
    instructions += 1;
    lanes += std::popcount(event.mask);
  };
  const vgpu::Subscription subscription(
      device, {.instruction = onInstruction, .branch = onBranch, .memory = onMemory});
  kernel.launch({.block = {kLanes}}, {input, steps});
  std::cout << lanes / instructions << " of 32 lanes were active on average\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
