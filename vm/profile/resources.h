// The parts of a card that a kernel can keep busy, and what an H100's parts take for their work.
//
// Costs are in cycles. Each comment names the lines of tools/fit/timing/h100.txt that give one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace vgpu::vm::profile {

// clang-format off
enum class Resource : uint8_t {
  Issue, Fp32, Integer, Fp64, Special, Tensor, ///< An SM's schedulers and its arithmetic pipes.
  L1, Constant, Texture,                       ///< The rest of an SM. Shared memory is part of L1.
  L2, Dram, Atomics, Pcie,                     ///< All SMs share these.
  Latency,                                     ///< Waits that no other warp fills.
  Blocks, Launch,                              ///< Starting blocks, and starting the grid.
  kCount,
};
// clang-format on

/// An array with an element for each value of an enumeration.
template <class Key, class Value>
struct Table : std::array<Value, static_cast<size_t>(Key::kCount)> {
  Value& operator[](Key key) { return this->data()[static_cast<size_t>(key)]; }
  const Value& operator[](Key key) const { return this->data()[static_cast<size_t>(key)]; }

  static constexpr auto keys() {
    std::array<Key, static_cast<size_t>(Key::kCount)> all{};
    for (size_t index = 0; index < all.size(); ++index)
      all[index] = static_cast<Key>(index);
    return all;
  }

  Table& operator+=(const Table& other) {
    for (const Key key : keys())
      (*this)[key] += other[key];
    return *this;
  }
};

using Load = Table<Resource, double>;

constexpr Table<Resource, std::string_view> kResourceNames{
    {"instruction issue", "FP32 pipe", "integer pipe", "FP64 pipe", "special function unit",
     "tensor cores", "L1 and shared memory", "constant cache", "texture unit", "L2", "DRAM",
     "atomics", "PCIe", "latency", "block scheduling", "launch overhead"}};

namespace h100 {

constexpr unsigned kSchedulers = 4;

constexpr double kL1Request = 1.8;      // rate/l1/stride/1
constexpr double kL1Line = 0.25;        // rate/l1/stride/33
constexpr double kConstantAddress = 2;  // rate/constant
constexpr double kSharedFloatTries = 7; // atomic/shared/f32: a loop round a compare-and-swap.

// With all SMs at work, and in the cycles of one of them: sweep/*/MB/8.
constexpr double kL2ReadSector = 1.05, kL2ReadLine = 1.9;
constexpr double kL2WriteSector = 2.1, kL2WriteLine = 4;
/// Of the L2's size, since its two halves hold copies of each other's lines: read16/MB/{32,40}.
constexpr double kL2Usable = 0.68;
/// Of the pins' rate: copy16/MB/512.
constexpr double kDramEfficiency = 0.91;

// One slice of the L2 serves 512 bytes of neighbouring addresses: atomic/global/*/adjacent.
constexpr unsigned kAtomicSliceBytes = 512;
constexpr double kAtomicSector = 1.35, kAtomicFloatChain = 3.5;

constexpr uint32_t kL1Latency = 40, kL2Latency = 283, kDramLatency = 685; // latency/global
constexpr uint32_t kSharedLatency = 26;                                   // latency/shared
constexpr uint32_t kBarrierLatency = 12, kBarrierLatencyPerWarp = 2;      // latency/bar
constexpr uint32_t kBlockInterval = 157;                                  // block/threads

/// launch/graph/alone, and a little more: the trials show that a copy leaves the device colder.
constexpr double kIdleLaunchSeconds = 4.2e-6;
constexpr double kQueuedLaunchSeconds = 0.8e-6; // launch/graph
constexpr double kMappedBytesPerSecond = 40e9;  // mapped/16MB

} // namespace h100

} // namespace vgpu::vm::profile
