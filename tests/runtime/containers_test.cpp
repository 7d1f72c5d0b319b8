// The images are built here, byte by byte, in the layout that nvcc 13 writes.
#include "runtime/containers.h"
#include "runtime/status.h"

#include <catch2/catch_test_macros.hpp>
#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>
#include <random>

namespace vgpu::rt {
namespace {

using namespace std::string_literals;

constexpr uint16_t kPtx = 1, kCubin = 2;
constexpr uint64_t kLz4 = 0x2000, kZstd = 0x8000, kSpecific = 0x100000;

template <class... Fields> std::string bytes(const Fields&... fields) {
  return (std::string(reinterpret_cast<const char*>(&fields), sizeof fields) + ...);
}

std::string entry(uint16_t kind, uint32_t architecture, const std::string& plain,
                  uint64_t flags = 0) {
  std::string payload = plain;
  if (flags & (kLz4 | kZstd)) {
    payload.resize(plain.size() + 100);
    payload.resize(
        flags & kZstd
            ? ZSTD_compress(payload.data(), payload.size(), plain.data(), plain.size(), 1)
            : LZ4_compress_default(plain.data(), payload.data(), plain.size(), payload.size()));
  }
  const uint32_t compressed = payload.size();
  payload.resize((payload.size() / 8 + 1) * 8);
  return bytes(kind, uint16_t{0x101}, 64U, payload.size(), compressed, 0U, 0x90000U, architecture,
               0UL, flags, 0UL, plain.size()) +
         payload;
}

std::string fatbin(const std::string& entries) {
  return bytes(0xBA55ED50U, uint16_t{1}, uint16_t{16}, entries.size()) + entries;
}

/// Its kernel `k` has 40 registers and a frame of 112 bytes.
std::string cubin(unsigned architecture, const std::string& lines) {
  const std::string names = "\0k\0.nv.info\0.nv_debug_ptx_txt.77\0"s;
  const std::string symbols = bytes(Elf64_Sym{}, Elf64_Sym{.st_name = 1});
  const std::string info = bytes(0x00082F04U, 1U, 40U, 0x00000102U, 0x00081104U, 1U, 112U);
  std::string body;
  std::string table;
  const auto add = [&](uint32_t name, uint32_t type, const std::string& contents) {
    table += bytes(Elf64_Shdr{.sh_name = name,
                              .sh_type = type,
                              .sh_offset = sizeof(Elf64_Ehdr) + body.size(),
                              .sh_size = contents.size()});
    body += contents;
  };
  add(0, SHT_STRTAB, names);
  add(0, SHT_SYMTAB, symbols);
  add(3, SHT_LOPROC, info);
  add(lines.empty() ? 0 : 12, SHT_PROGBITS, lines);
  return bytes(Elf64_Ehdr{.e_ident = {0x7F, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1, 0x41, 8},
                          .e_machine = EM_CUDA,
                          .e_shoff = sizeof(Elf64_Ehdr) + body.size(),
                          .e_flags = architecture << 8,
                          .e_shnum = 4}) +
         body + table;
}

Status statusOf(const std::string& image) {
  try {
    unpack(image, "app");
    return Status::Success;
  } catch (const Failure& failure) {
    return failure.status;
  }
}

} // namespace

TEST_CASE("a fatbin gives its latest PTX that an H100 can run") {
  const Unpacked unpacked =
      unpack(fatbin(entry(kPtx, 75, "old") + entry(kPtx, 90, "specific", kSpecific) +
                    entry(kPtx, 90, "plain") + entry(kPtx, 120, "later")),
             "app");
  REQUIRE(unpacked.sources.size() == 1);
  CHECK(unpacked.sources[0].text == "specific");
  CHECK(unpacked.checking == ptx::Module::Checking::OnFirstUse);
}

TEST_CASE("a fatbin's entries may be compressed") {
  const std::string code(1000, 'x');
  for (const uint64_t flags : {kLz4, kZstd}) {
    const Unpacked unpacked = unpack(
        fatbin(entry(kCubin, 90, cubin(90, ""), flags) + entry(kPtx, 90, code + '\0', flags)),
        "app");
    CHECK(unpacked.sources.at(0).text == code);
    CHECK(unpacked.kernels.at("k").registers == 40);
    CHECK(unpacked.kernels.at("k").localBytes == 112);
  }
}

TEST_CASE("register counts for another architecture are not taken") {
  CHECK(unpack(fatbin(entry(kCubin, 75, cubin(75, "")) + entry(kPtx, 75, "code")), "app")
            .kernels.empty());
}

TEST_CASE("a cubin with line information holds its PTX") {
  const std::string image = cubin(90, "one\0two\0"s);
  CHECK(copyImage(image.data()) == image);
  CHECK(unpack(image, "app").sources.at(0).text == "one\ntwo\n");
  CHECK(unpack(fatbin(entry(kCubin, 90, image)), "app").sources.at(0).text == "one\ntwo\n");
}

TEST_CASE("the wrapper of relocatable code leads to each object's PTX") {
  const std::string linked = fatbin(entry(kCubin, 90, cubin(90, "again")));
  const std::string first = fatbin(entry(kPtx, 90, "first"));
  const std::string library = fatbin(entry(kPtx, 121, "device runtime"));
  const std::string second = fatbin(entry(kPtx, 90, "second"));
  const std::array<const char*, 4> parts = {first.data(), library.data(), second.data()};
  const std::string wrapper = bytes(0x466243B1U, 2U, linked.data(), parts.data());

  const Unpacked unpacked = unpack(copyImage(wrapper.data()), "app");
  REQUIRE(unpacked.sources.size() == 2);
  CHECK(unpacked.sources[1].text == "second");
  CHECK(unpacked.kernels.contains("k"));
  // Pointers in a file must never be followed.
  CHECK(statusOf(wrapper) == Status::InvalidImage);
}

TEST_CASE("an image with no PTX for an H100 is told from a malformed one") {
  CHECK(statusOf(cubin(90, "")) == Status::NoBinaryForGpu);
  CHECK(statusOf(cubin(100, "code")) == Status::NoBinaryForGpu);
  CHECK(statusOf(fatbin(entry(kPtx, 120, "later"))) == Status::NoBinaryForGpu);
  CHECK(statusOf(cubin(90, "code").substr(0, 100)) == Status::InvalidImage);
}

TEST_CASE("a size of 100 GB is refused") {
  const std::string huge = bytes(uint64_t{100} << 30);
  const std::string image = fatbin(entry(kPtx, 90, "code", kZstd));
  CHECK(statusOf(std::string(image).replace(16 + 56, 8, huge)) == Status::InvalidImage);
  CHECK_THROWS_AS(copyImage(std::string(image).replace(8, 8, huge).data()), Failure);
}

TEST_CASE("a damaged image is read or refused, and nothing else") {
  const std::string image =
      fatbin(entry(kCubin, 90, cubin(90, "lines")) + entry(kPtx, 90, "code", kLz4));
  std::mt19937 random(1);
  unsigned refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = image;
    for (int count = 0; count < 3; ++count)
      damaged[random() % damaged.size()] = static_cast<char>(random());
    refused += statusOf(damaged) == Status::InvalidImage ? 1 : 0;
  }
  CHECK(refused > 500);
}

} // namespace vgpu::rt
