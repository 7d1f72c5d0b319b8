#include "runtime/containers.h"

#include "frontend/input_limits.h"
#include "runtime/cubin_ptx.h"
#include "runtime/status.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>

namespace vgpu::rt {
namespace {

constexpr uint64_t kLargestImage = uint64_t{2} << 30;
constexpr const char* kWrapperMagic = "\xB1\x43\x62\x46";
constexpr const char* kFatbinMagic = "\x50\xED\x55\xBA";
constexpr size_t kMagicBytes = 4;

/// What nvcc's generated code registers.
struct Wrapper {
  uint32_t magic, version;
  const char* fatbin;
  /// In version 2, for relocatable code: the fatbin of each object file, then null.
  const char* const* parts;
};

struct FatbinHeader {
  uint32_t magic;
  uint16_t version, headerBytes;
  uint64_t entryBytes;
};

struct EntryHeader {
  static constexpr uint16_t kPtx = 1, kCubin = 2;
  static constexpr uint64_t kLz4 = 0x2000, kZstd = 0x8000, kArchitectureSpecific = 0x100000;

  uint16_t kind, version;
  uint32_t headerBytes;
  uint64_t payloadBytes;
  uint32_t compressedBytes, optionsOffset, codeVersion, architecture;
  uint64_t name, flags, reserved, plainBytes;
};

struct Entry {
  EntryHeader header;
  std::string_view payload;
};

using Fatbin = std::vector<Entry>;

uint64_t checkedSize(uint64_t size, uint64_t most) {
  if (size > most)
    failMalformed(text("it claims ", size, " bytes, and the limit is ", most >> 20, " MiB"));
  return size;
}

uint64_t fatbinSize(std::string_view image) {
  const auto header = recordAt<FatbinHeader>(image);
  if (!image.starts_with(kFatbinMagic) || header.headerBytes < sizeof header)
    failMalformed("a fatbin lacks its header");
  return header.headerBytes + checkedSize(header.entryBytes, kLargestImage);
}

Fatbin entriesOf(std::string_view fatbin) {
  Fatbin entries;
  for (uint64_t at = recordAt<FatbinHeader>(fatbin).headerBytes; at < fatbin.size();) {
    const auto header = recordAt<EntryHeader>(fatbin, at);
    if (header.headerBytes < sizeof header)
      failMalformed("a fatbin's entry lacks its header");
    at += header.headerBytes;
    entries.push_back({header, slice(fatbin, at, header.payloadBytes)});
    at += header.payloadBytes;
  }
  return entries;
}

std::string_view fatbinAt(const char* start) {
  if (!start)
    failMalformed("its wrapper leads to no fatbin");
  const std::string_view fatbin(start, fatbinSize({start, sizeof(FatbinHeader)}));
  // Only its entries can show that the size is false, before we copy that much.
  entriesOf(fatbin);
  return fatbin;
}

/// Reads fatbins that lie end to end, as in a program's section.
void readFatbins(std::string_view image, std::vector<Fatbin>& fatbins) {
  for (size_t at = 0; (at = image.find_first_not_of('\0', at)) != std::string_view::npos;) {
    const std::string_view fatbin = slice(image, at, fatbinSize(image.substr(at)));
    fatbins.push_back(entriesOf(fatbin));
    at += fatbin.size();
  }
}

/// The entry of that kind for the latest architecture that is no later than the one given.
const Entry* best(const Fatbin& fatbin, uint16_t kind, unsigned architecture) {
  const auto rank = [](const Entry& entry) {
    return std::pair(entry.header.architecture,
                     entry.header.flags & EntryHeader::kArchitectureSpecific);
  };
  const Entry* found = nullptr;
  for (const Entry& entry : fatbin)
    if (entry.header.kind == kind && entry.header.architecture <= architecture &&
        (!found || rank(entry) > rank(*found)))
      found = &entry;
  return found;
}

class Unpacker {
public:
  Unpacker(const std::string& name, unsigned architecture)
      : name_(name), architecture_(architecture) {}

  Unpacked run(std::string_view image) && {
    std::vector<Fatbin> fatbins;
    if (!ElfFile::startsAs(image)) {
      readFatbins(image, fatbins);
    } else if (const ElfFile file(image); file.isCubin()) {
      addCubin(file);
    } else {
      for (const char* section : {"__nv_relfatbin", ".nv_fatbin"})
        for (const std::string_view contents : file.sections(section))
          readFatbins(contents, fatbins);
      if (fatbins.empty())
        throw Failure(Status::InvalidImage, name_ + " is a host file with no device code in it");
    }
    for (const Fatbin& fatbin : fatbins)
      addPtx(fatbin);
    // Of relocatable code, the linked cubin comes first, and it has all the kernels.
    if (!fatbins.empty())
      addCubin(fatbins[0]);
    if (result_.sources.empty())
      failNoPtx();
    result_.checking = ptx::Module::Checking::OnFirstUse;
    return std::move(result_);
  }

private:
  std::string contentsOf(const Entry& entry) {
    const EntryHeader& header = entry.header;
    if ((header.flags & (EntryHeader::kZstd | EntryHeader::kLz4)) == 0)
      return std::string(entry.payload);
    const std::string_view packed = slice(entry.payload, 0, header.compressedBytes);
    const uint64_t size = checkedSize(header.plainBytes, ptx::limits::kTextBytes);
    decompressed_ = checkedSize(decompressed_ + size, 2 * ptx::limits::kTextBytes);
    // Left untouched, so that a false size costs no memory.
    const auto plain = std::make_unique_for_overwrite<char[]>(size);
    const uint64_t written =
        header.flags & EntryHeader::kZstd
            ? ZSTD_decompress(plain.get(), size, packed.data(), packed.size())
            : LZ4_decompress_safe(packed.data(), plain.get(), static_cast<int>(packed.size()),
                                  static_cast<int>(size));
    // Both libraries' error codes are huge as unsigned numbers.
    if (written > size)
      failMalformed("its compressed data is damaged");
    return {plain.get(), written};
  }

  void addSource(std::string code) {
    const size_t count = result_.sources.size();
    result_.sources.push_back(
        {count == 0 ? name_ : text(name_, " (part ", count + 1, ")"), std::move(code)});
  }

  /// A part with only later PTX is left out: that is how NVIDIA's device runtime comes.
  void addPtx(const Fatbin& fatbin) {
    if (const Entry* entry = best(fatbin, EntryHeader::kPtx, architecture_)) {
      std::string code = contentsOf(*entry);
      code.resize(std::strlen(code.c_str()));
      addSource(std::move(code));
    }
  }

  void addCubin(const Fatbin& fatbin) {
    for (const Entry& entry : fatbin)
      if (entry.header.kind == EntryHeader::kPtx && entry.header.architecture > architecture_)
        laterArchitecture_ = entry.header.architecture;
    const Entry* cubin = best(fatbin, EntryHeader::kCubin, architecture_);
    if (cubin && (cubin->header.architecture == architecture_ || result_.sources.empty()))
      addCubin(ElfFile(contentsOf(*cubin)));
  }

  void addCubin(const ElfFile& cubin) {
    if (cubin.architecture() > architecture_) {
      laterArchitecture_ = cubin.architecture();
      return;
    }
    if (cubin.architecture() == architecture_)
      result_.kernels = cubin.kernels();
    if (!result_.sources.empty())
      return;
    for (std::string& code : embeddedPtx(cubin))
      addSource(std::move(code));
  }

  [[noreturn]] void failNoPtx() const {
    const std::string found = laterArchitecture_ != 0
                                  ? text("was built for sm_", laterArchitecture_, ", a later GPU")
                                  : "holds only machine code, and vgpu runs PTX";
    throw Failure(Status::NoBinaryForGpu,
                  text(name_, " ", found, ". Build it under 'vgpu exec', or with nvcc's option ",
                       "'-gencode arch=compute_", architecture_, ",code=compute_", architecture_,
                       "'; a cubin keeps its PTX when it is built with '-lineinfo'"));
  }

  const std::string& name_;
  unsigned architecture_;
  unsigned laterArchitecture_ = 0;
  uint64_t decompressed_ = 0;
  Unpacked result_;
};

} // namespace

std::string copyImage(const void* image) {
  const auto* start = static_cast<const char*>(image);
  // A text may end before a magic number would.
  const std::string_view magic(start, strnlen(start, kMagicBytes));
  if (magic == kFatbinMagic)
    return std::string(fatbinAt(start));
  if (ElfFile::startsAs(magic))
    return {start, checkedSize(ElfFile::sizeAt(start), kLargestImage)};
  if (magic != kWrapperMagic)
    return start;

  const auto wrapper = recordAt<Wrapper>({start, sizeof(Wrapper)});
  std::string copy(fatbinAt(wrapper.fatbin));
  if (wrapper.version == 2 && wrapper.parts)
    for (const char* const* part = wrapper.parts; *part; ++part)
      copy += fatbinAt(*part);
  return copy;
}

void checkImageSize(uint64_t size, const std::string& name) {
  if (size > kLargestImage)
    throw Failure(Status::InvalidImage, text("'", name, "' has ", size, " bytes, and the limit is ",
                                             kLargestImage >> 20, " MiB"));
}

Unpacked unpack(std::string_view image, const std::string& name, unsigned architecture) {
  checkImageSize(image.size(), name);
  if (image.starts_with(kWrapperMagic))
    failMalformed("a fatbin's wrapper holds pointers, so it cannot come from a file");
  if (image.starts_with(kFatbinMagic) || ElfFile::startsAs(image))
    return Unpacker(name, architecture).run(image);
  return {{{name, std::string(image)}}};
}

} // namespace vgpu::rt
