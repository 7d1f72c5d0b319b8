#include "runtime/memory.h"
#include "runtime/model.h"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <random>

using namespace vgpu::rt;

namespace {

using Counts = std::vector<uint32_t>;

Counts blocksBySize(const char* model, uint32_t registers, uint64_t sharedBytes) {
  Counts blocks;
  for (const uint32_t threads : {32, 96, 256, 640, 1024})
    blocks.push_back(modelNamed(model).residentBlocks({threads, registers, sharedBytes}));
  return blocks;
}

} // namespace

TEST_CASE("occupancy is what an H100 reports", "[model]") {
  CHECK(blocksBySize("h100", 32, 0) == Counts{32, 21, 8, 3, 2});
  CHECK(blocksBySize("h100", 33, 0) == Counts{32, 16, 6, 2, 1});
  CHECK(blocksBySize("h100", 72, 0) == Counts{28, 9, 3, 1, 0});
  CHECK(blocksBySize("h100", 255, 0) == Counts{8, 2, 1, 0, 0});
  CHECK(blocksBySize("h100", 32, 6272) == Counts{32, 21, 8, 3, 2});
  CHECK(blocksBySize("h100", 32, 6273) == Counts{31, 21, 8, 3, 2});
  CHECK(blocksBySize("h100", 32, 115713) == Counts{1, 1, 1, 1, 1});
}

TEST_CASE("older cards have their own occupancy", "[model]") {
  CHECK(blocksBySize("t4", 32, 0) == Counts{16, 10, 4, 1, 1});
  CHECK(blocksBySize("rtx3090", 32, 0) == Counts{16, 16, 6, 2, 1});
  CHECK(blocksBySize("p100", 32, 16384) == Counts{4, 4, 4, 3, 2});
}

TEST_CASE("free spans merge again, in whatever order they come back", "[memory]") {
  constexpr Span kWhole{kMB, 64 * kMB};
  FreeList list;
  list.add(kWhole);
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::vector<Span> taken;
  while (const auto span = list.take(1 + random() % 100'000, uint64_t{1} << random() % 14))
    taken.push_back(*span);
  std::ranges::sort(taken, {}, &Span::start);
  CHECK(std::ranges::adjacent_find(taken, [](Span a, Span b) { return a.end() > b.start; }) ==
        taken.end());
  std::ranges::shuffle(taken, random);
  for (const Span span : taken)
    list.add(span);
  CHECK(list.take(kWhole.size, 1).value().start == kWhole.start);
}

TEST_CASE("allocations have gaps between them, and exact bounds", "[memory]") {
  Memory memory(1, kGB);
  for (const MemoryKind kind : {MemoryKind::Device, MemoryKind::Pinned}) {
    const Lease first = memory.allocate({512, kind}), second = memory.allocate({512, kind});
    CHECK(memory.find(first->end() - 1).has_value());
    CHECK_FALSE(memory.find(first->end()).has_value());
    CHECK_FALSE(memory.find(second->address - 1).has_value());
  }
  CHECK(memory.usedBytes(0) == 0);
}

TEST_CASE("memory that is used again can be had as zeros", "[memory]") {
  Memory memory(1, kGB);
  for (const uint64_t size : {100U, 300 * kKB + 1, 3 * kMB}) {
    std::fill_n(memory.allocate({size})->host, size, std::byte{1});
    const Lease again = memory.allocate({.size = size, .zeroed = true});
    CHECK(std::count(again->host, again->host + size, std::byte{0}) == static_cast<long>(size));
  }
}

TEST_CASE("freeing gives addresses back, however large the allocations", "[memory]") {
  Memory memory(1, kGB);
  for (int round = 0; round < 50; ++round)
    CHECK(memory.allocate({kGB})->size == kGB);
  CHECK_THROWS(memory.allocate({kGB + 1}));
}
