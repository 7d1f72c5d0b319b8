// Reads cubins and host object files. Whatever is malformed throws Failure with InvalidImage.
#pragma once

#include "runtime/containers.h"

#include <cstring>
#include <elf.h>

namespace vgpu::rt {

[[noreturn]] void failMalformed(const std::string& why);

/// The part of an image, which must lie inside it.
std::string_view slice(std::string_view image, uint64_t offset, uint64_t size);

template <class Record> Record recordAt(std::string_view image, uint64_t offset = 0) {
  Record record;
  slice(image, offset, sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

class ElfFile {
public:
  static bool startsAs(std::string_view image) { return image.starts_with(ELFMAG); }
  /// From its header alone: a cubin ends with its tables.
  static uint64_t sizeAt(const char* image);

  explicit ElfFile(std::string_view image);

  bool isCubin() const { return header_.e_machine == EM_CUDA; }
  /// Of a cubin, such as 90.
  unsigned architecture() const;
  /// The contents of the sections called `name`, or `name` and a dot and a number.
  std::vector<std::string_view> sections(std::string_view name) const;
  /// The same, each after its full name.
  std::vector<std::pair<std::string_view, std::string_view>>
  namedSections(std::string_view name) const;
  KernelUsages kernels() const;

private:
  Elf64_Shdr section(uint64_t index) const;
  std::string_view contents(const Elf64_Shdr& section) const;
  std::string_view string(uint64_t table, uint64_t offset) const;

  std::string_view image_;
  Elf64_Ehdr header_;
};

} // namespace vgpu::rt
