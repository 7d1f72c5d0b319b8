// A cubin has two DWARF line tables: one from machine code to the source, and one from machine
// code to the PTX. Joined by address, they lead from the PTX to the source.

#include "runtime/cubin_ptx.h"

#include "runtime/status.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Support/DataExtractor.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <climits>

namespace vgpu::rt {
namespace {

namespace dwarf = llvm::dwarf;
using llvm::StringRef;

/// Both lie in the cubin.
struct File {
  StringRef folder, name;
};

struct Place {
  File file;
  uint64_t line = 1;
};

/// By function's symbol and address in it.
using LineTable = std::map<std::pair<uint64_t, uint64_t>, Place>;

/// Stops quietly at whatever is malformed: the code runs as well without lines.
class LineReader {
public:
  LineReader(const ElfFile& cubin, const std::string& section)
      : data_(StringRef(first(cubin, section)), true, sizeof(uint64_t)) {
    const std::string_view relocations = first(cubin, ".rela" + section);
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= relocations.size(); at += sizeof(Elf64_Rela)) {
      const auto relocation = recordAt<Elf64_Rela>(relocations, at);
      symbolAt_[relocation.r_offset] = ELF64_R_SYM(relocation.r_info);
    }
  }

  LineTable read() && {
    while (at_ && !data_.eof(at_)) {
      const uint64_t length = data_.getU32(at_), end = at_.tell() + length;
      if (!readHeader())
        break;
      while (at_ && at_.tell() < end)
        step();
    }
    llvm::consumeError(at_.takeError());
    return std::move(table_);
  }

private:
  /// NVIDIA's own. Its operand counts the rows up to that of the call, or is 0.
  static constexpr uint8_t kInlinedCall = 0x90;

  struct Sequence {
    uint64_t symbol = 0, address = 0, file = 1, line = 1, call = 0;
    std::vector<Place> rows;
  };

  static std::string_view first(const ElfFile& cubin, const std::string& name) {
    const std::vector<std::string_view> found = cubin.sections(name);
    return found.empty() ? std::string_view() : found[0];
  }

  bool readHeader() {
    const uint16_t version = data_.getU16(at_);
    const uint64_t length = data_.getU32(at_), end = at_.tell() + length;
    data_.skip(at_, 2);
    lineBase_ = llvm::SignExtend32<8>(data_.getU8(at_));
    lineRange_ = data_.getU8(at_);
    opcodeBase_ = data_.getU8(at_);
    if (version > 3 || lineRange_ == 0 || opcodeBase_ == 0)
      return false;
    data_.skip(at_, opcodeBase_ - 1);

    std::vector<StringRef> folders(1);
    for (StringRef folder; !(folder = data_.getCStrRef(at_)).empty();)
      folders.push_back(folder);
    files_.assign(1, {});
    for (StringRef name; !(name = data_.getCStrRef(at_)).empty();) {
      const uint64_t folder = data_.getULEB128(at_);
      files_.push_back({folder < folders.size() ? folders[folder] : "", name});
      data_.getULEB128(at_); // Its date
      data_.getULEB128(at_); // and its size.
    }
    return skipTo(end);
  }

  bool skipTo(uint64_t offset) {
    const bool isAhead = offset >= at_.tell();
    if (isAhead)
      data_.skip(at_, offset - at_.tell());
    return isAhead;
  }

  void step() {
    const uint8_t opcode = data_.getU8(at_);
    if (opcode >= opcodeBase_) {
      sequence_.address += (opcode - opcodeBase_) / lineRange_;
      sequence_.line += lineBase_ + (opcode - opcodeBase_) % lineRange_;
      addRow();
      return;
    }
    switch (opcode) {
    case dwarf::DW_LNS_extended_op:
      stepExtended();
      break;
    case dwarf::DW_LNS_copy:
      addRow();
      break;
    case dwarf::DW_LNS_advance_pc:
      sequence_.address += data_.getULEB128(at_);
      break;
    case dwarf::DW_LNS_advance_line:
      sequence_.line += data_.getSLEB128(at_);
      break;
    case dwarf::DW_LNS_set_file:
      sequence_.file = data_.getULEB128(at_);
      break;
    case dwarf::DW_LNS_set_isa:
    case dwarf::DW_LNS_set_column:
      data_.getULEB128(at_);
      break;
    case dwarf::DW_LNS_const_add_pc:
      sequence_.address += (255 - opcodeBase_) / lineRange_;
      break;
    case dwarf::DW_LNS_fixed_advance_pc:
      sequence_.address += data_.getU16(at_);
      break;
    default:
      break;
    }
  }

  void stepExtended() {
    const uint64_t length = data_.getULEB128(at_), end = at_.tell() + length;
    const uint8_t opcode = data_.getU8(at_);
    if (opcode == dwarf::DW_LNE_end_sequence) {
      sequence_ = {};
    } else if (opcode == dwarf::DW_LNE_set_address) {
      sequence_.symbol = symbolAt_[at_.tell()];
      sequence_.address = data_.getU64(at_);
    } else if (opcode == kInlinedCall) {
      sequence_.call = data_.getULEB128(at_);
    }
    skipTo(end);
  }

  /// Code from a library's header counts as the line that called it.
  void addRow() {
    Place place{sequence_.file < files_.size() ? files_[sequence_.file] : File{}, sequence_.line};
    const bool inHeader = place.file.name.ends_with(".h") || place.file.name.ends_with(".hpp");
    if (inHeader && sequence_.call - 1 < sequence_.rows.size())
      place = sequence_.rows[sequence_.call - 1];
    sequence_.rows.push_back(place);
    if (sequence_.symbol != 0)
      table_[{sequence_.symbol, sequence_.address}] = place;
  }

  llvm::DataExtractor data_;
  llvm::DataExtractor::Cursor at_{0};
  std::map<uint64_t, uint64_t> symbolAt_;
  int lineBase_ = 0, lineRange_ = 1, opcodeBase_ = 1;
  std::vector<File> files_;
  Sequence sequence_;
  LineTable table_;
};

/// The source of each line of one text of PTX.
using Origins = std::map<uint64_t, Place>;

/// By the name of the section that holds the text. A cubin with one text does not name it.
std::map<StringRef, Origins> originsOf(const ElfFile& cubin) {
  const LineTable sources = LineReader(cubin, ".debug_line").read();
  std::map<StringRef, Origins> origins;
  for (const auto& [code, ptx] : LineReader(cubin, ".nv_debug_line_sass").read()) {
    const auto above = sources.upper_bound(code);
    if (above == sources.begin())
      continue;
    if (const auto source = std::prev(above);
        source->first.first == code.first && !source->second.file.name.empty())
      origins[ptx.file.name].emplace(ptx.line, source->second);
  }
  return origins;
}

std::string declare(const File& file, size_t number) {
  std::string path = file.folder.empty() ? "" : file.folder.take_front(PATH_MAX).str() + "/";
  path += file.name;
  std::ranges::replace_if(
      path, [](char each) { return StringRef("\"\\\r\n").contains(each); }, '?');
  return text("\n.file ", number, " \"", path, "\"");
}

/// Fills the blank line above each run of instructions, so that no line changes its number.
std::string withLocations(StringRef section, const Origins& origins) {
  std::string ptx, declarations;
  std::map<const char*, size_t> numbers;
  llvm::SmallVector<StringRef> lines;
  section.split(lines, '\0');
  std::map<size_t, std::string> directives;
  std::optional<size_t> blank;
  bool betweenStatements = false;
  for (size_t index = 0; index < lines.size(); ++index) {
    const StringRef line = lines[index].trim();
    if (line.empty()) {
      blank = betweenStatements ? std::optional(index) : std::nullopt;
      continue;
    }
    betweenStatements = StringRef(";:{}").contains(line.back());
    if (line.contains(".entry") || line.contains(".func"))
      blank.reset();
    const auto origin = origins.find(index + 1);
    if (!blank || origin == origins.end() || origin->second.line > INT32_MAX)
      continue;
    const auto& [file, sourceLine] = origin->second;
    const auto [number, isNew] = numbers.emplace(file.name.data(), numbers.size() + 1);
    if (isNew)
      declarations += declare(file, number->second);
    directives[*std::exchange(blank, std::nullopt)] =
        text(".loc ", number->second, " ", sourceLine, " 0");
  }
  for (size_t index = 0; index < lines.size(); ++index)
    ptx += (directives.contains(index) ? directives[index] : lines[index].str()) + "\n";
  ptx.pop_back();
  return ptx + declarations;
}

} // namespace

std::vector<std::string> embeddedPtx(const ElfFile& cubin) {
  std::map<StringRef, Origins> origins = originsOf(cubin);
  std::vector<std::string> texts;
  for (const auto& [name, contents] : cubin.namedSections(".nv_debug_ptx_txt"))
    texts.push_back(withLocations(contents, origins[origins.contains(name) ? name : ""]));
  return texts;
}

} // namespace vgpu::rt
