#include "runtime/elf_file.h"

#include "runtime/status.h"

#include <algorithm>

namespace vgpu::rt {
namespace {

/// A record in `.nv.info`. Only a sized one has more bytes behind it.
struct Attribute {
  static constexpr uint8_t kSized = 4;
  static constexpr uint8_t kFrameSize = 0x11, kRegisterCount = 0x2F;

  uint8_t format, kind;
  uint16_t size;
};

struct SymbolValue {
  uint32_t symbol, value;
};

} // namespace

void failMalformed(const std::string& why) {
  throw Failure(Status::InvalidImage, "the module's image is malformed: " + why);
}

std::string_view slice(std::string_view image, uint64_t offset, uint64_t size) {
  if (offset > image.size() || size > image.size() - offset)
    failMalformed("a part of it lies past its end");
  return image.substr(offset, size);
}

uint64_t ElfFile::sizeAt(const char* image) {
  const Elf64_Ehdr header = ElfFile({image, sizeof(Elf64_Ehdr)}).header_;
  return std::max({header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                   header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr), sizeof header});
}

ElfFile::ElfFile(std::string_view image) : image_(image), header_(recordAt<Elf64_Ehdr>(image)) {
  if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB)
    failMalformed("it is not a 64-bit, little-endian ELF file");
}

unsigned ElfFile::architecture() const {
  // CUDA 13 brought version 8 of the format, which moved the number.
  return (header_.e_ident[EI_ABIVERSION] >= 8 ? header_.e_flags >> 8 : header_.e_flags) & 0xFF;
}

Elf64_Shdr ElfFile::section(uint64_t index) const {
  return recordAt<Elf64_Shdr>(slice(image_, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr)),
                              index * sizeof(Elf64_Shdr));
}

std::string_view ElfFile::contents(const Elf64_Shdr& section) const {
  return slice(image_, section.sh_offset, section.sh_size);
}

std::string_view ElfFile::string(uint64_t table, uint64_t offset) const {
  constexpr size_t kLongestName = 64 * size_t{1024};
  const std::string_view all = contents(section(table));
  const std::string_view rest = all.substr(std::min(offset, all.size()), kLongestName);
  return rest.substr(0, rest.find('\0'));
}

std::vector<std::string_view> ElfFile::sections(std::string_view name) const {
  std::vector<std::string_view> found;
  for (const auto& named : namedSections(name))
    found.push_back(named.second);
  return found;
}

std::vector<std::pair<std::string_view, std::string_view>>
ElfFile::namedSections(std::string_view name) const {
  std::vector<std::pair<std::string_view, std::string_view>> found;
  uint64_t total = 0;
  for (unsigned index = 0; index < header_.e_shnum; ++index) {
    const Elf64_Shdr each = section(index);
    const std::string_view title = string(header_.e_shstrndx, each.sh_name);
    if (!title.starts_with(name) ||
        title.find_first_not_of(".0123456789", name.size()) != std::string_view::npos)
      continue;
    total += found.emplace_back(title, contents(each)).second.size();
    if (total > image_.size())
      failMalformed("its sections overlap");
  }
  return found;
}

KernelUsages ElfFile::kernels() const {
  unsigned table = 0;
  while (table < header_.e_shnum && section(table).sh_type != SHT_SYMTAB)
    ++table;
  std::map<uint32_t, KernelUsage> bySymbol;
  for (const std::string_view records : sections(".nv.info"))
    for (uint64_t at = 0; at < records.size();) {
      const auto attribute = recordAt<Attribute>(records, at);
      at += sizeof attribute;
      if (attribute.format != Attribute::kSized)
        continue;
      if (attribute.kind == Attribute::kRegisterCount || attribute.kind == Attribute::kFrameSize) {
        const auto [symbol, value] = recordAt<SymbolValue>(records, at);
        KernelUsage& usage = bySymbol[symbol];
        (attribute.kind == Attribute::kFrameSize ? usage.localBytes : usage.registers) = value;
      }
      at += attribute.size;
    }

  KernelUsages usages;
  uint64_t nameBytes = 0;
  for (const auto& [symbol, usage] : bySymbol) {
    const Elf64_Shdr symbols = section(table);
    const auto entry = recordAt<Elf64_Sym>(contents(symbols), symbol * sizeof(Elf64_Sym));
    const std::string_view name = string(symbols.sh_link, entry.st_name);
    nameBytes += name.size();
    if (nameBytes > image_.size())
      failMalformed("its names overlap");
    if (usage.registers != 0)
      usages.emplace(name, usage);
  }
  return usages;
}

} // namespace vgpu::rt
