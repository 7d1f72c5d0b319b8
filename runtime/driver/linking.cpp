// What the driver's compiler and linker do before a module is loaded.
#include "runtime/driver/modules.h"

#include <llvm/ADT/StringRef.h>

#include <cstdlib>
#include <set>

namespace vgpu::driver {
namespace {

/// A linked image is text: this line, then for each source a line with its size and name, and the
/// source. It stands alone, so programs may keep it for later runs.
constexpr std::string_view kLinkedMagic = "// linked by vgpu\n";

class Link final : public Object {
public:
  using Handle = CUlinkState;

  JitOptions options;
  std::vector<ptx::Source> sources;
  std::string image;
};

std::string pack(const std::vector<ptx::Source>& sources) {
  std::string image(kLinkedMagic);
  for (ptx::Source source : sources) {
    std::ranges::replace(source.name, '\n', ' ');
    image += text(source.text.size(), " ", source.name, "\n", source.text);
  }
  return image;
}

rt::Unpacked unpackLinked(std::string_view image) {
  rt::Unpacked unpacked{.checking = ptx::Module::Checking::OnFirstUse};
  image = image.substr(0, image.find('\0')).substr(kLinkedMagic.size());
  while (!image.empty()) {
    const std::string line(image.substr(0, image.find('\n')));
    const size_t size = std::strtoull(line.c_str(), nullptr, 10);
    require(line.size() < image.size() && size < image.size() - line.size(),
            CUDA_ERROR_INVALID_IMAGE);
    unpacked.sources.push_back(
        {line.substr(line.find(' ') + 1), std::string(image.substr(line.size() + 1, size))});
    image.remove_prefix(line.size() + 1 + size);
  }
  return unpacked;
}

/// What follows the first directive of that name outside a comment.
llvm::StringRef afterDirective(std::string_view source, std::string_view name) {
  for (size_t at = 0; (at = source.find_first_of("./", at)) != std::string_view::npos; ++at) {
    const std::string_view rest = source.substr(at);
    if (rest.starts_with(name))
      return llvm::StringRef(rest.substr(name.size())).ltrim();
    if (rest.starts_with("//") || rest.starts_with("/*"))
      at = std::min(source.find(rest[1] == '/' ? "\n" : "*/", at), source.size());
  }
  return {};
}

/// In tenths: 78 for PTX 7.8.
unsigned firstVersionWith(unsigned architecture) {
  constexpr std::pair<unsigned, unsigned> kIntroduced[] = {{89, 78}, {87, 74}, {86, 71}, {80, 70},
                                                           {75, 63}, {70, 60}, {60, 50}};
  for (const auto& [introduced, version] : kIntroduced) {
    if (architecture >= introduced)
      return version;
  }
  return 0;
}

/// The command and the C++ API also take snippets with no header. A card's driver does not.
void checkHeader(const ptx::Source& source) {
  constexpr unsigned kNewestMajorVersion = 9;
  const unsigned newest = rt::models().front().architecture;
  unsigned major = 0, minor = 0, architecture = 0;
  llvm::StringRef rest = afterDirective(source.text, ".version");
  if (rest.consumeInteger(10, major) || !rest.consume_front(".") || rest.consumeInteger(10, minor))
    fail(CUDA_ERROR_INVALID_IMAGE, text(source.name, " is not PTX: it has no '.version'"));
  const std::string version = text("PTX ", major, ".", minor);
  if (major > kNewestMajorVersion)
    fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
         text(source.name, " is in ", version, ", which is too new"));
  rest = afterDirective(source.text, ".target");
  if (!rest.consume_front("sm_") || rest.consumeInteger(10, architecture))
    return;
  if (architecture > newest) {
    fail(CUDA_ERROR_INVALID_PTX, text(source.name, " targets sm_", architecture,
                                      "; compile it for sm_", newest, " or older"));
  }
  if (major * 10 + minor < firstVersionWith(architecture))
    fail(CUDA_ERROR_INVALID_PTX, text(source.name, ": ", version, " has no sm_", architecture));
}

/// Follows calls from the kernels, looking for a name that nothing defines.
class DefinitionCheck {
public:
  explicit DefinitionCheck(const rt::Code& code) : module_(*code.ptx), toVisit_(code.kernels()) {}

  std::optional<std::string> firstMissing() {
    // Nearly always no name is missing at all, and then no function need be parsed.
    if (std::ranges::none_of(module_.functions(), isMissingFunction) &&
        std::ranges::none_of(module_.variables(), isMissingVariable))
      return std::nullopt;
    while (!toVisit_.empty() && !missing_) {
      const uint32_t function = toVisit_.back();
      toVisit_.pop_back();
      for (const ptx::Instruction& instruction : module_.function(function).body)
        visit(instruction.operands);
    }
    return missing_;
  }

private:
  /// A card's driver supplies these. Those that vgpu lacks fail only the kernels that call them.
  static bool isMissingFunction(const ptx::FunctionEntry& function) {
    const std::string& name = function.name;
    return !function.defined && name != "vprintf" && name != "malloc" && name != "free" &&
           !name.starts_with("__assertfail") && !name.starts_with("cuda") &&
           !name.starts_with("__cuda");
  }

  static bool isMissingVariable(const ptx::Variable& variable) {
    return variable.linkage == ptx::Linkage::Extern && variable.space != ptx::Space::Shared;
  }

  void visit(const std::vector<ptx::Operand>& operands) {
    for (const ptx::Operand& operand : operands) {
      visit(operand.elements);
      if (operand.kind == ptx::Operand::Kind::ModuleVariable &&
          isMissingVariable(module_.variables()[operand.index]))
        missing_ = module_.variables()[operand.index].name;
      if (operand.kind != ptx::Operand::Kind::Function || !seen_.insert(operand.index).second)
        continue;
      toVisit_.push_back(operand.index);
      if (isMissingFunction(module_.functions()[operand.index]))
        missing_ = module_.functions()[operand.index].name;
    }
  }

  const ptx::Module& module_;
  std::vector<uint32_t> toVisit_;
  std::set<uint32_t> seen_;
  std::optional<std::string> missing_;
};

void addInput(Link& link, CUjitInputType type, std::string_view image, const std::string& name) {
  if (type == CU_JIT_INPUT_LIBRARY && image.find("__cudaCDP2") != std::string_view::npos)
    return; // It is libcudadevrt, whose functions vgpu supplies.
  if (type == CU_JIT_INPUT_LIBRARY || type == CU_JIT_INPUT_NVVM)
    fail(CUDA_ERROR_NOT_SUPPORTED,
         text("cannot link ", name, ": archives and NVVM IR are not supported"));
  require(type < CU_JIT_NUM_INPUT_TYPES);
  if (type == CU_JIT_INPUT_PTX)
    image = image.substr(0, image.find('\0'));
  link.options.attempt([&] {
    for (ptx::Source& source : unpackImage(image, name).sources)
      link.sources.push_back(std::move(source));
  });
}

} // namespace

JitOptions::JitOptions(unsigned count, const CUjit_option* options, void** values) {
  require(count == 0 || (options && values));
  char* infoLog = nullptr;
  size_t infoLogBytes = 0;
  // A size is an `unsigned` in place of a pointer, and comes back as the number of bytes used.
  const auto takeSize = [](void*& value) {
    return static_cast<unsigned>(addressOf(std::exchange(value, nullptr)));
  };
  for (unsigned index = 0; index < count; ++index) {
    require(options[index] < CU_JIT_NUM_OPTIONS);
    if (options[index] == CU_JIT_ERROR_LOG_BUFFER) {
      errorLog_ = static_cast<char*>(values[index]);
    } else if (options[index] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
      errorLogBytes_ = takeSize(values[index]);
      errorLogUsed_ = &values[index];
    } else if (options[index] == CU_JIT_INFO_LOG_BUFFER) {
      infoLog = static_cast<char*>(values[index]);
    } else if (options[index] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) {
      infoLogBytes = takeSize(values[index]);
    }
  }
  if (infoLog && infoLogBytes != 0)
    *infoLog = '\0';
  if (errorLog_ && errorLogBytes_ != 0)
    *errorLog_ = '\0';
}

void JitOptions::attempt(const std::function<void()>& work) const {
  try {
    work();
  } catch (const rt::Failure& failure) {
    if (errorLog_ && errorLogBytes_ != 0) {
      const size_t used = std::string_view(failure.what()).copy(errorLog_, errorLogBytes_ - 1);
      errorLog_[used] = '\0';
      *errorLogUsed_ = pointerTo(used);
    }
    throw;
  }
}

rt::Unpacked unpackImage(std::string_view image, const std::string& name) {
  if (image.starts_with(kLinkedMagic))
    return unpackLinked(image);
  rt::Unpacked unpacked = rt::unpackFor(model(), image, name);
  if (unpacked.checking != ptx::Module::Checking::OnFirstUse)
    std::ranges::for_each(unpacked.sources, checkHeader);
  return unpacked;
}

void requireDefinitions(const rt::Code& code, CUresult status) {
  try {
    if (const auto missing = DefinitionCheck(code).firstMissing())
      fail(status, text("undefined reference to '", rt::plainName(*missing), "'"));
  } catch (const ptx::Error& error) {
    throw rt::Failure(error);
  }
}

void cuLinkCreate_v2(unsigned count, CUjit_option* options, void** values, CUlinkState* result) {
  currentContext();
  require(result != nullptr);
  const JitOptions read(count, options, values);
  Link& link = create<Link>();
  link.options = read;
  *result = handleOf(link);
}

void cuLinkAddData_v2(CUlinkState link, CUjitInputType type, void* data, size_t size,
                      const char* name, unsigned, CUjit_option*, void**) {
  require(data != nullptr && size != 0);
  addInput(find<Link>(link), type, {static_cast<const char*>(data), size},
           name && *name ? name : "<input>");
}

void cuLinkAddFile_v2(CUlinkState link, CUjitInputType type, const char* path, unsigned,
                      CUjit_option*, void**) {
  require(path != nullptr);
  addInput(find<Link>(link), type, rt::readImage(path), path);
}

void cuLinkComplete(CUlinkState handle, void** image, size_t* size) {
  Link& link = find<Link>(handle);
  link.options.attempt(
      [&] { requireDefinitions(rt::parse({link.sources}), CUDA_ERROR_INVALID_SOURCE); });
  link.image = pack(link.sources);
  setIfWanted(image, link.image.data());
  setIfWanted(size, link.image.size() + 1);
}

void cuLinkDestroy(CUlinkState link) { retire(find<Link>(link)); }

} // namespace vgpu::driver
