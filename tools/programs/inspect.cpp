#include "tools/programs/inspect.h"

#include "runtime/elf_file.h"
#include "runtime/toolchain/locations.h"
#include "tools/support.h"

namespace vgpu::tools {
namespace {

/// NVIDIA ships these as machine code, or they need its private driver calls.
constexpr std::array kClosedLibraries = {"cudnn",    "cufft",    "cufile",   "curand",
                                         "cusolver", "cusparse", "cutensor", "nccl",
                                         "npp",      "nvinfer",  "nvjpeg"};

StringRef sectionOf(const rt::ElfFile& file, StringRef name) {
  const std::vector<std::string_view> sections = file.sections(name);
  return sections.empty() ? "" : sections.front();
}

std::vector<StringRef> neededLibraries(const rt::ElfFile& file) {
  const StringRef entries = sectionOf(file, ".dynamic"), strings = sectionOf(file, ".dynstr");
  std::vector<StringRef> names;
  for (size_t offset = 0; offset < entries.size(); offset += sizeof(Elf64_Dyn))
    if (const auto entry = rt::recordAt<Elf64_Dyn>(entries, offset); entry.d_tag == DT_NEEDED)
      names.push_back(strings.substr(entry.d_un.d_val).split('\0').first);
  return names;
}

std::optional<std::string> problemWith(StringRef library, const std::string& program) {
  if ((library.starts_with("libcudart.so.") || library.starts_with("libcublas")) &&
      !std::filesystem::exists(ownLibraryFolder() / library.str()))
    return formatv("'{0}' needs {1}, and vgpu's libraries are CUDA 13's; build it again with CUDA "
                   "13, as 'vgpu run' does, or get CUDA 12's runtime with scripts/cuda12",
                   program, library);
  for (const char* name : kClosedLibraries)
    if (library.starts_with(std::string("lib") + name))
      return formatv("'{0}' needs {1}, a closed library that cannot run on vgpu; replace its calls "
                     "with kernels from source, such as those of Thrust, CUB, CUTLASS or "
                     "curand_kernel.h",
                     program, library);
  return std::nullopt;
}

} // namespace

Inspection inspectLinking(const std::string& program) {
  const auto contents = readFile(program);
  if (!rt::ElfFile::startsAs(contents->getBuffer()))
    throw badInput("'{0}' is not an ELF program or library; for a script, name the program that "
                   "it starts",
                   program);
  const rt::ElfFile file(contents->getBuffer());
  Inspection found{!sectionOf(file, ".nv_fatbin").empty()};
  for (const StringRef library : neededLibraries(file))
    if (const auto problem = problemWith(library, program))
      found.problems.push_back(*problem);
  // nvcc's start-up code calls this, so a program that does not import it has it built in.
  if (found.hasKernels && !sectionOf(file, ".dynstr").contains("__cudaRegisterFatBinary"))
    found.staticRuntime = formatv("'{0}' is linked with the static CUDA runtime, which works only "
                                  "with NVIDIA's driver; link it again under 'vgpu exec', or with "
                                  "'nvcc -cudart shared'",
                                  program);
  return found;
}

std::optional<std::string> inspectDeviceCode(const std::string& program) {
  try {
    rt::unpack(readFile(program)->getBuffer(), "'" + program + "'");
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

} // namespace vgpu::tools
